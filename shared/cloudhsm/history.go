package cloudhsm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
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
	// After is the time of the newest backup at the last try to set the password, and Since at the first.
	// No backup up to Since has it.
	After time.Time `json:"after"`
	Since time.Time `json:"since,omitzero"`
	// Replaces is the current password, for as long as the HSMs are not known to have taken this one.
	Replaces string `json:"replaces,omitempty"`
}

func (e era) isPending() bool { return e.Replaces != "" }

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

// with adds a current password that is the first, or one that a person has stored.
func (h history) with(current string) history {
	var last era
	for _, e := range h {
		if !e.isPending() {
			last = e
		}
	}
	if last.Password == current {
		return h
	}
	return append(h, era{Password: current, After: last.After, Since: last.After})
}

// settled notes that the HSMs have taken a pending password.
func (h history) settled(taken func(era) bool) history {
	i := slices.IndexFunc(h, func(e era) bool { return e.isPending() && taken(e) })
	if i < 0 {
		return h
	}
	e := h[i]
	h, e.Replaces = slices.Concat(h[:i], h[i+1:]).with(e.Replaces), ""
	return append(h, e)
}

// at gives the password in a backup. One that was taken while a password was being changed may have the other.
func (h history) at(taken time.Time, current string) (likely, other string) {
	h = h.settled(func(e era) bool { return e.Password == current }).with(current)
	for _, e := range h {
		if !e.isPending() && (likely == "" || e.After.Before(taken)) {
			likely = e.Password
		}
	}
	for _, e := range h {
		if e.Password != likely && e.Since.Before(taken) {
			other = e.Password
		}
	}
	return likely, other
}

func (k system) editHistory(ctx context.Context, passwordName string, edit func(history) (history, error)) error {
	name := historyName(passwordName)
	return k.Secrets.Update(ctx, name, func(stored *string) (string, error) {
		h, err := readHistory(name, stored)
		if err == nil {
			h, err = edit(h)
		}
		for _, e := range h {
			k.Secrets.Conceal(e.Password)
		}
		return string(encode.JSON(h)), err
	})
}

// stage stores an errand's new password, first in the history, where a repeat finds it again.
func (k system) stage(ctx context.Context, c connection.Connection, e errand, name, current string) error {
	all, err := k.backups(ctx, c, &cloudhsmv2.DescribeBackupsInput{Filters: map[string][]string{"clusterIds": {e.User.ClusterID}}})
	if err != nil {
		return err
	}
	made := era{Password: rand.Text(), Version: e.Version}
	if len(all) > 0 {
		made.Since = all[0].Taken.UTC()
	}
	var password string
	err = k.editHistory(ctx, name, func(h history) (history, error) {
		i := slices.IndexFunc(h, func(old era) bool { return old.Version == e.Version })
		if i < 0 {
			i, h = len(h), append(h, made)
		}
		if h[i].After, h[i].Replaces, password = made.Since, current, h[i].Password; len(encode.JSON(h)) > historyLimit {
			return nil, failure.Finalf("secret %s is full; remove the passwords that no backup has any longer", historyName(name))
		}
		return h, nil
	})
	if err != nil {
		return err
	}
	return k.Secrets.Stage(ctx, name, e.Version, password)
}

var errNotInHistory = errors.New("no rotation made this version")

// commit makes the version that works the current one. The history comes first, as it takes over the old password.
func (k system) commit(ctx context.Context, name string, m *credential) error {
	isProven := func(e era) bool { return e.Version == m.Proven }
	err := k.editHistory(ctx, name, func(h history) (history, error) {
		switch {
		case slices.ContainsFunc(h, isProven):
			return h.settled(isProven), nil
		case m.Outcome != nil && m.Outcome.Task == taskSet:
			return nil, secrets.NotYet(historyName(name))
		}
		return nil, errNotInHistory
	})
	if err != nil && !errors.Is(err, errNotInHistory) {
		return err
	}
	if err = k.Secrets.Promote(ctx, name, m.Proven); err == nil {
		m.Proven = ""
	}
	return err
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
	likely, other := h.at(taken, current.Text)
	k.Secrets.Conceal(likely, other)
	own, err := k.getOrCreate(ctx, to, func() (string, error) { return likely, nil })
	if err == nil {
		err = k.Secrets.Tag(ctx, own.ARN, inheritedTag, from)
	}
	if err == nil && other != "" && strings.HasSuffix(to, "/"+PasswordSecret) {
		err = k.Secrets.Stage(ctx, to, uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, to, secrets.Pending)).String(), other)
	}
	return own.ARN, other != "", err
}
