package secrets

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
)

// CryptoUserPassword ends the name of the one secret of an HSM cluster that a document may refer to.
const CryptoUserPassword = "crypto-user-password"

// CheckReferable refuses every other secret of an HSM cluster, by its ARN.
func CheckReferable(arn string) error {
	_, afterPrefix, _ := strings.Cut(NameOf(arn), "/")
	if strings.HasPrefix(afterPrefix, "outputs/cloudhsm/") && !strings.HasSuffix(afterPrefix, "/"+CryptoUserPassword) {
		return failure.Finalf("secret %s: no document may refer to an HSM admin's password, as it would leave Secrets Manager", arn)
	}
	return nil
}

// Readers gives, sorted, the principals that a secret's own policy allows anything.
func (v *Vault) Readers(ctx context.Context, name string) ([]string, error) {
	out, err := v.api.GetResourcePolicy(ctx, &secretsmanager.GetResourcePolicyInput{SecretId: &name})
	if isMissing(err) || err == nil && aws.ToString(out.ResourcePolicy) == "" {
		return nil, nil
	}
	if err != nil {
		return nil, sortError("read the policy of", name, err)
	}
	var policy struct{ Statement any }
	if err := json.Unmarshal([]byte(*out.ResourcePolicy), &policy); err != nil {
		return nil, fmt.Errorf("read the policy of secret %s: %w", name, err)
	}
	statements, many := policy.Statement.([]any)
	if !many {
		statements = []any{policy.Statement}
	}
	var all []string
	for _, item := range statements {
		if statement, _ := item.(map[string]any); statement["Effect"] == "Allow" {
			all = append(all, textsIn(statement["Principal"])...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// textsIn copes with IAM, which writes a list of one as its lone value.
func textsIn(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			all = append(all, textsIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			all = append(all, textsIn(item)...)
		}
	}
	return all
}

// SetReaders replaces a secret's policy with one that lets these roles read it.
func (v *Vault) SetReaders(ctx context.Context, name string, roles []string) (err error) {
	if len(roles) == 0 {
		_, err = v.api.DeleteResourcePolicy(ctx, &secretsmanager.DeleteResourcePolicyInput{SecretId: &name})
	} else {
		policy := encode.JSON(map[string]any{"Version": "2012-10-17", "Statement": []map[string]any{{
			"Effect": "Allow", "Principal": map[string][]string{"AWS": roles}, "Action": []string{"secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"}, "Resource": "*",
		}}})
		_, err = v.api.PutResourcePolicy(ctx, &secretsmanager.PutResourcePolicyInput{SecretId: &name, ResourcePolicy: new(string(policy)), BlockPublicPolicy: new(true)})
	}
	switch {
	case failure.AWSCode(err) == "MalformedPolicyDocumentException":
		// A role that is seconds old is refused like one that does not exist.
		return failure.NoEffect(fmt.Errorf("set the readers of secret %s: %w; check that each role exists", name, err))
	case err != nil:
		return sortError("set the readers of", name, err)
	}
	return nil
}

// Replica is a secret's copy in another region.
type Replica struct {
	Exists, Failed bool
	Message        string
}

func replicasOf(all []types.ReplicationStatusType) map[string]Replica {
	replicas := map[string]Replica{}
	for _, r := range all {
		replicas[aws.ToString(r.Region)] = Replica{true, r.Status == types.StatusTypeFailed, aws.ToString(r.StatusMessage)}
	}
	return replicas
}

// Replicate adds a region to a secret, under AWS's own key there. It overwrites no secret of that name.
func (v *Vault) Replicate(ctx context.Context, name, region string) error {
	_, err := v.api.ReplicateSecretToRegions(ctx, &secretsmanager.ReplicateSecretToRegionsInput{SecretId: &name, AddReplicaRegions: []types.ReplicaRegionType{{Region: &region}}})
	if failure.AWSCode(err) == "InvalidParameterException" {
		// AWS may say this of a region that a lost reply, or a stale read, has had added twice.
		return fmt.Errorf("replicate secret %s to %s: %w", name, region, err)
	} else if err != nil {
		return sortError("replicate", name, err)
	}
	return nil
}

// List gives, by name and without their replicas, the live secrets whose names start alike.
func (v *Vault) List(ctx context.Context, start string) (map[string]State, error) {
	all := map[string]State{}
	in := &secretsmanager.ListSecretsInput{MaxResults: aws.Int32(100), Filters: []types.Filter{{Key: types.FilterNameStringTypeName, Values: []string{start}}}}
	for pages := secretsmanager.NewListSecretsPaginator(v.api, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list secrets: %w", err)
		}
		for _, s := range page.SecretList {
			state := State{ARN: aws.ToString(s.ARN), Tags: map[string]string{}}
			for _, tag := range s.Tags {
				state.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			all[aws.ToString(s.Name)] = state
		}
	}
	return all, nil
}
