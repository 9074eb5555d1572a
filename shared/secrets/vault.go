// Package secrets reads and writes Secrets Manager, and keeps what it has read
// out of messages.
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

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
)

// Vault is one deployment's view of Secrets Manager. Nothing is cached, so a
// rotated secret is used at once.
type Vault struct {
	Scrubber
	api    *secretsmanager.Client
	prefix string
	key    *string
}

// New opens the vault. Secrets are made under encryptionKey, or under AWS's
// own key when that is empty.
func New(cfg aws.Config, prefix, encryptionKey string) *Vault {
	v := &Vault{api: secretsmanager.NewFromConfig(cfg), prefix: prefix}
	if encryptionKey != "" {
		v.key = &encryptionKey
	}
	return v
}

// Value is one version of a secret.
type Value struct {
	Text    string
	Version string
	ARN     string
}

// OutputName is the name of a secret output, such as
// OutputName("cloudhsm", clusterID, "admin").
func (v *Vault) OutputName(parts ...string) string {
	return v.prefix + "/outputs/" + strings.Join(parts, "/")
}

// Get reads any secret by name or ARN. The caller must Conceal what is secret
// in it.
func (v *Vault) Get(ctx context.Context, name string) (value Value, found bool, err error) {
	out, err := v.api.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &name})
	if isMissing(err) {
		return Value{}, false, nil
	}
	if err != nil {
		return Value{}, false, sortError("read", name, err)
	}
	text := string(out.SecretBinary)
	if out.SecretString != nil {
		text = *out.SecretString
	}
	return Value{Text: text, Version: aws.ToString(out.VersionId), ARN: aws.ToString(out.ARN)}, true, nil
}

// Read gives the value that a document's secret field refers to, and conceals it.
func (v *Vault) Read(ctx context.Context, ref resource.Secret) (Value, error) {
	if !strings.HasPrefix(ref.FromSecret, v.prefix+"/inputs/") && !strings.Contains(ref.FromSecret, ":secret:"+v.prefix+"/outputs/") {
		return Value{}, failure.Finalf("secret %s: documents may read only secrets under %s/inputs/", ref.FromSecret, v.prefix)
	}
	if err := CheckReferable(ref.FromSecret); err != nil {
		return Value{}, err
	}
	value, found, err := v.Get(ctx, ref.FromSecret)
	if err != nil {
		return Value{}, err
	}
	if !found && strings.HasPrefix(ref.FromSecret, "arn:") {
		return Value{}, NotYet(ref.FromSecret)
	}
	if !found {
		return Value{}, failure.Finalf("secret %s does not exist; store it with: %s", ref.FromSecret, ref.SetCommand())
	}
	if ref.Key != "" {
		if value.Text, err = pick(value.Text, ref); err != nil {
			return Value{}, err
		}
	}
	v.Conceal(value.Text)
	return value, nil
}

// The decoder's errors are dropped, as they can quote the secret.
func pick(text string, ref resource.Secret) (string, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return "", failure.Finalf("secret %s is not a JSON object, so it has no key %q", ref.FromSecret, ref.Key)
	}
	raw, ok := fields[ref.Key]
	if !ok {
		return "", failure.Finalf("secret %s has no key %q; store it with: %s", ref.FromSecret, ref.Key, ref.SetCommand())
	}
	picked := string(raw)
	_ = json.Unmarshal(raw, &picked) // a number or an object is taken as written
	return picked, nil
}

// Describe gives a secret's ARN and current version without reading its value.
func (v *Vault) Describe(ctx context.Context, name string) (value Value, found bool, err error) {
	out, err := v.api.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &name})
	if isMissing(err) || err == nil && out.DeletedDate != nil {
		return Value{}, false, nil
	}
	if err != nil {
		return Value{}, false, sortError("describe", name, err)
	}
	return Value{ARN: aws.ToString(out.ARN), Version: currentVersion(out.VersionIdsToStages)}, true, nil
}

// Versions lists the current version of every input and output, by name and by ARN.
func (v *Vault) Versions(ctx context.Context) (map[string]string, error) {
	versions := map[string]string{}
	pages := secretsmanager.NewListSecretsPaginator(v.api, &secretsmanager.ListSecretsInput{
		MaxResults: aws.Int32(100),
		Filters:    []types.Filter{{Key: types.FilterNameStringTypeName, Values: []string{v.prefix + "/inputs/", v.prefix + "/outputs/"}}},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list secrets: %w", err)
		}
		for _, s := range page.SecretList {
			version := currentVersion(s.SecretVersionsToStages)
			versions[aws.ToString(s.Name)], versions[aws.ToString(s.ARN)] = version, version
		}
	}
	return versions, nil
}

func currentVersion(stages map[string][]string) string {
	for version, labels := range stages {
		if slices.Contains(labels, "AWSCURRENT") {
			return version
		}
	}
	return ""
}

// Create stores a secret only if none has that name, and never overwrites one.
// When made is false the caller must Get the secret that is there.
func (v *Vault) Create(ctx context.Context, name, text string) (arn string, made bool, err error) {
	out, err := v.api.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &name, SecretString: &text, KmsKeyId: v.key})
	switch {
	case failure.AWSCode(err) == "ResourceExistsException":
		return "", false, nil
	case err != nil:
		// Not final: a name that was just deleted takes a moment to come free.
		return "", false, fmt.Errorf("create secret %s: %w", name, err)
	}
	v.awaitVersion(ctx, name, out.VersionId)
	return aws.ToString(out.ARN), true, nil
}

// Put stores a secret, as a new version if it exists.
func (v *Vault) Put(ctx context.Context, name, text string) (arn string, err error) {
	arn, made, err := v.Create(ctx, name, text)
	if err != nil || made {
		return arn, err
	}
	out, err := v.api.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: &text})
	if err != nil {
		return "", sortError("write", name, err)
	}
	v.awaitVersion(ctx, name, out.VersionId)
	return aws.ToString(out.ARN), nil
}

// Delete removes a secret for good, so that its name can be used again. It is
// for credentials that have been revoked; a missing secret is no error.
func (v *Vault) Delete(ctx context.Context, name string) error {
	_, err := v.api.DeleteSecret(ctx, &secretsmanager.DeleteSecretInput{SecretId: &name, ForceDeleteWithoutRecovery: aws.Bool(true)})
	if err != nil && !isMissing(err) {
		return sortError("delete", name, err)
	}
	return nil
}

func isMissing(err error) bool { return failure.AWSCode(err) == "ResourceNotFoundException" }

func sortError(verb, name string, err error) error {
	err = fmt.Errorf("%s secret %s: %w", verb, name, err)
	if IsMarkedForDeletion(err) {
		return failure.Finalf("%w First run: %s", err, RestoreCommand(name))
	}
	switch failure.AWSCode(err) {
	case "AccessDeniedException", "DecryptionFailure", "InvalidRequestException", "InvalidParameterException", "ValidationException":
		return failure.Final(err)
	}
	return err
}
