package secrets

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/shared/failure"
)

// Secrets Manager is eventually consistent: a read may miss a write, even its own caller's.

// NotYet is the error for a secret that is known to have been written, and that a read has missed.
func NotYet(name string) error {
	return failure.NoEffect(fmt.Errorf("secret %s was stored, but Secrets Manager does not show it yet, or it has been deleted since", name))
}

// awaitVersion returns once a write shows, so that what comes next seldom misses it. The write has
// worked either way, and a later read may still lag: whoever would be harmed by that must check.
func (v *Vault) awaitVersion(ctx context.Context, name string, version *string) {
	wait := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 3, MaxInterval: time.Second}
	_, _ = backoff.Retry(ctx, func() (none struct{}, err error) {
		out, err := v.api.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: &name})
		if isMissing(err) || err == nil && out.VersionIdsToStages[aws.ToString(version)] == nil {
			return none, NotYet(name)
		}
		return none, nil
	}, backoff.WithBackOff(wait), backoff.WithMaxElapsedTime(5*time.Second))
}
