package secrets

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/shell"
)

// State is what Secrets Manager tells of a secret without its value.
type State struct {
	// ARN is empty when there is no such secret.
	ARN string
	// Deleted says that the secret is marked for deletion, which Restore undoes.
	Deleted bool
	Tags    map[string]string
	// HasPending says that a version other than the current one is AWSPENDING.
	HasPending bool
	// Replicas is by region.
	Replicas map[string]Replica
}

// Live reports whether the secret can be read.
func (s State) Live() bool { return s.ARN != "" && !s.Deleted }

// NameOf gives the name in a secret's full ARN.
func NameOf(arn string) string {
	_, name, _ := strings.Cut(arn, ":secret:")
	return name[:max(len(name)-len("-AbCdEf"), 0)]
}

// State looks at a secret, also at one that is marked for deletion.
func (v *Vault) State(ctx context.Context, name string) (State, error) {
	out, err := v.api.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &name})
	if isMissing(err) {
		return State{}, nil
	}
	if err != nil {
		return State{}, sortError("describe", name, err)
	}
	state := State{ARN: aws.ToString(out.ARN), Deleted: out.DeletedDate != nil, Tags: map[string]string{}, Replicas: replicasOf(out.ReplicationStatus)}
	for _, labels := range out.VersionIdsToStages {
		state.HasPending = state.HasPending || slices.Contains(labels, Pending) && !slices.Contains(labels, Current)
	}
	for _, tag := range out.Tags {
		state.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return state, nil
}

// IsMarkedForDeletion reports whether that is why a call on a secret was refused.
func IsMarkedForDeletion(err error) bool {
	return failure.AWSCode(err) == "InvalidRequestException" && strings.Contains(err.Error(), "for deletion")
}

// RestoreCommand is what a person runs to do what Restore does.
func RestoreCommand(name string) string {
	return shell.Command("aws", "secretsmanager", "restore-secret", "--secret-id", name)
}

// Restore undoes the deletion of a secret within its recovery window.
func (v *Vault) Restore(ctx context.Context, name string) error {
	if _, err := v.api.RestoreSecret(ctx, &secretsmanager.RestoreSecretInput{SecretId: &name}); err != nil {
		return sortError("restore", name, err)
	}
	return nil
}

// Tag sets one tag of a secret.
func (v *Vault) Tag(ctx context.Context, name, key, value string) error {
	if _, err := v.api.TagResource(ctx, &secretsmanager.TagResourceInput{SecretId: &name, Tags: []types.Tag{{Key: &key, Value: &value}}}); err != nil {
		return sortError("tag", name, err)
	}
	return nil
}

// Untag removes one tag. A secret that is gone or going is no error.
func (v *Vault) Untag(ctx context.Context, name, key string) error {
	_, err := v.api.UntagResource(ctx, &secretsmanager.UntagResourceInput{SecretId: &name, TagKeys: []string{key}})
	if err != nil && !isMissing(err) && !IsMarkedForDeletion(err) {
		return sortError("untag", name, err)
	}
	return nil
}
