package secrets

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/muster/muster/shared/failure"
)

// The labels of the version in use, and of the one that is about to be.
const (
	Current = "AWSCURRENT"
	Pending = "AWSPENDING"
)

// Stage stores a version that is not current yet. The same text can be staged again.
func (v *Vault) Stage(ctx context.Context, name, version, text string) error {
	_, err := v.api.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: &text, ClientRequestToken: &version, VersionStages: []string{Pending}})
	if err != nil {
		return sortError("write", name, err)
	}
	return nil
}

// Promote makes a version current, and leaves none pending. AWS must be told which version
// loses a label, so after a stale read it refuses, and the call is to be repeated.
func (v *Vault) Promote(ctx context.Context, name, version string) error {
	out, err := v.api.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &name})
	if err != nil {
		return sortError("describe", name, err)
	}
	var moves []*secretsmanager.UpdateSecretVersionStageInput
	if was := currentVersion(out.VersionIdsToStages); was != version {
		moves = append(moves, &secretsmanager.UpdateSecretVersionStageInput{SecretId: &name, VersionStage: new(Current), MoveToVersionId: &version, RemoveFromVersionId: &was})
	}
	for id, labels := range out.VersionIdsToStages {
		if slices.Contains(labels, Pending) {
			moves = append(moves, &secretsmanager.UpdateSecretVersionStageInput{SecretId: &name, VersionStage: new(Pending), RemoveFromVersionId: &id})
		}
	}
	for _, move := range moves {
		if _, err := v.api.UpdateSecretVersionStage(ctx, move); failure.AWSCode(err) == "InvalidParameterException" {
			return fmt.Errorf("label a version of secret %s: %w", name, err)
		} else if err != nil {
			return sortError("label a version of", name, err)
		}
	}
	return nil
}
