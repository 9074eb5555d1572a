package cloudhsm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/google/uuid"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
)

// history is every password that a user has had, oldest first. It is a secret of its own,
// as Secrets Manager may drop a version that has no label, and a backup can be kept for ever.
type history []era

type era struct {
	Password string `json:"password"`
	Version  string `json:"version,omitempty"`
	// After is the time of the newest backup when the password was made. No backup up to then has it.
	After time.Time `json:"after"`
}

// historyLimit leaves room under a secret's 64 KB.
const historyLimit = 64_000

func historyName(passwordName string) string {
	return strings.TrimSuffix(passwordName, "password") + "history"
}

// The decoder's errors are dropped, as they can quote the secret.
func readHistory(name string, stored *string) (h history, err error) {
	if stored != nil && json.Unmarshal([]byte(*stored), &h) != nil {
		return nil, failure.Finalf("secret %s is not the list of passwords that Muster wrote; put its last such version back", name)
	}
	return h, nil
}

// with adds the current password if it is the first, or one that a person has stored.
func (h history) with(current string) history {
	if slices.ContainsFunc(h, func(e era) bool { return e.Password == current }) {
		return h
	}
	added := era{Password: current}
	if len(h) > 0 {
		added.After = h[len(h)-1].After
	}
	return append(h, added)
}

// at gives the password in a backup. If that was taken while the password was being
// changed, it has the one before, which is empty if there is none.
func (h history) at(taken time.Time) (likely, before string) {
	likely = h[0].Password
	for _, e := range h[1:] {
		if e.After.Before(taken) {
			likely, before = e.Password, likely
		}
	}
	return likely, before
}

// stage stores an errand's new password, first in the history, where a repeat finds it again.
func (k system) stage(ctx context.Context, c connection.Connection, e errand, name, current string) error {
	all, err := k.backups(ctx, c, &cloudhsmv2.DescribeBackupsInput{Filters: map[string][]string{"clusterIds": {e.User.ClusterID}}})
	if err != nil {
		return err
	}
	made := era{Password: rand.Text(), Version: e.Version}
	if len(all) > 0 {
		made.After = all[0].Taken.UTC()
	}
	var password string
	err = k.Secrets.Update(ctx, historyName(name), func(stored *string) (string, error) {
		h, err := readHistory(historyName(name), stored)
		if !slices.ContainsFunc(h, func(old era) bool { return old.Version == e.Version }) {
			h = append(h.with(current), made)
		}
		for _, old := range h {
			if k.Secrets.Conceal(old.Password); old.Version == e.Version {
				password = old.Password
			}
		}
		text := string(encode.JSON(h))
		if len(text) > historyLimit {
			err = failure.Finalf("secret %s is full; remove the passwords that no backup has any longer", historyName(name))
		}
		return text, err
	})
	if err != nil {
		return err
	}
	return k.Secrets.Stage(ctx, name, e.Version, password)
}

// ownPasswords has a restored cluster stop sharing its source's secrets, which rotate apart from it.
func (at situation) ownPasswords() *provider.Decision {
	if inheritedPassword(at.subject) == "" || at.Password != nil && !at.Password.Live() || at.pastUpkeep {
		return nil
	}
	return new(provider.Act(StepInheritPasswords, "storing the passwords that came with the backup"))
}

func (k kind) inheritPasswords(ctx context.Context, s *subject) error {
	c, err := k.reread(ctx, s)
	if err != nil {
		return err
	}
	source, err := k.sourceBackup(ctx, s, c)
	if err != nil {
		return err
	}
	// With its backup gone, the cluster is older than any rotation.
	taken, admin := cmp.Or(source, &backup{}).Taken, inheritedPassword(s)
	from, to := strings.TrimSuffix(admin, PasswordSecret), k.secretName(origin{k.account(s.Connection), c.ID}, "")
	stored, err := k.Secrets.List(ctx, from+usersFolder)
	if err != nil {
		return err
	}
	for name := range stored {
		if _, ok := userIn(name); ok {
			if _, _, err := k.inheritPassword(ctx, name, to+strings.TrimPrefix(name, from), taken); err != nil {
				return err
			}
		}
	}
	arn, doubtful, err := k.inheritPassword(ctx, admin, to+PasswordSecret, taken)
	if err == nil {
		s.Memory.Activation.Password, s.Memory.Activation.Doubtful = arn, doubtful
	}
	return err
}

// inheritPassword stores the likelier of two passwords as AWSCURRENT, and the other as AWSPENDING.
func (k kind) inheritPassword(ctx context.Context, from, to string, taken time.Time) (arn string, doubtful bool, err error) {
	current, err := k.mustGet(ctx, from)
	if err != nil {
		return "", false, err
	}
	var h history
	if stored, found, err := k.Secrets.Get(ctx, historyName(from)); err != nil {
		return "", false, err
	} else if found {
		if h, err = readHistory(historyName(from), &stored.Text); err != nil {
			return "", false, err
		}
	}
	likely, before := h.with(current.Text).at(taken)
	k.Secrets.Conceal(likely, before)
	own, err := k.getOrCreate(ctx, to, func() (string, error) { return likely, nil })
	if err == nil {
		err = k.Secrets.Tag(ctx, own.ARN, inheritedTag, from)
	}
	if err == nil && before != "" && strings.HasSuffix(to, "/"+PasswordSecret) {
		err = k.Secrets.Stage(ctx, to, uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, to, secrets.Pending)).String(), before)
	}
	return own.ARN, before != "", err
}
