package secrets

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/shared/failure"
)

var errOvertaken = errors.New("others keep writing it; try again")

// staleReads is how often a read may give a version that has a successor before
// that is put down to a person who made it current again, and not to lag.
const staleReads = 10

// Update stores what change makes of a secret's value, which is nil if there is no
// such secret. If another Update comes between, change is called again.
//
// Secrets Manager has no conditional write, but it takes only one value for a
// version id. So each version's successor has an id that all writers work out alike.
func (v *Vault) Update(ctx context.Context, name string, change func(stored *string) (string, error)) error {
	reads := map[string]int{}
	attempt := func() error {
		stored, found, err := v.Get(ctx, name)
		if err != nil {
			return err
		}
		if !found {
			return v.createFirst(ctx, name, change)
		}
		text, err := change(&stored.Text)
		if err != nil {
			return err
		}
		successor := sha256.Sum256(fmt.Append(nil, stored.Version, reads[stored.Version]/staleReads))
		reads[stored.Version]++
		return v.putVersion(ctx, name, fmt.Sprintf("%x", successor[:16]), text)
	}
	wait := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = attempt(); err != nil && !errors.Is(err, errOvertaken) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(wait), backoff.WithMaxElapsedTime(2*time.Minute))
	return err
}

func (v *Vault) createFirst(ctx context.Context, name string, change func(*string) (string, error)) error {
	text, err := change(nil)
	if err != nil {
		return err
	}
	if _, made, err := v.Create(ctx, name, text); made || err != nil {
		return err
	}
	return fmt.Errorf("create secret %s: %w", name, errOvertaken)
}

func (v *Vault) putVersion(ctx context.Context, name, version, text string) error {
	out, err := v.api.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: &text, ClientRequestToken: aws.String(version)})
	switch {
	// A version that holds this very text is accepted again, but is not made current.
	case failure.AWSCode(err) == "ResourceExistsException", err == nil && !slices.Contains(out.VersionStages, "AWSCURRENT"):
		return fmt.Errorf("write secret %s: %w", name, errOvertaken)
	case err != nil:
		return sortError("write", name, err)
	}
	v.awaitVersion(ctx, name, out.VersionId)
	return nil
}
