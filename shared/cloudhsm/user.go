package cloudhsm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
)

type userKind struct{ system }

type userSubject = provider.Subject[UserSpec, userMemory]

type userMemory struct {
	credential
	// User is fixed once a script may have made it, or it is adopted.
	User hsmUser `json:"user,omitzero"`
	// Listing is what the last script saw, at CheckedAt. No AWS API lists users.
	Listing   *listing  `json:"listing,omitempty"`
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	// Secret is the ARN of the password, once the HSMs are known to have had it.
	Secret string `json:"secret,omitempty"`
	// Known says that they have, also before a read shows the ARN.
	Known   bool `json:"known,omitempty"`
	Rereads int  `json:"doubts,omitempty"`
	// SecretRereads counts the reads that have missed the secret.
	SecretRereads int `json:"secretDoubts,omitempty"`
}

type userObservation struct {
	site
	Command *command
	// SecretName is that of Password, and Readers the roles that its policy names.
	SecretName string
	Password   secrets.State
	Readers    []string
	// Thorough says that a person asked for the sweep.
	Thorough bool
}

func (userKind) Describe() resource.Kind { return declared.User() }

// declaredUser is the user that the document names, and userOf the one that the resource has.
func declaredUser(s *userSubject) hsmUser {
	spec := s.Spec.Filled(cmp.Or(s.ID, s.Import), s.DefaultName)
	if s.Spec.Role == "" && s.Imported && s.ID != "" {
		spec.Role = s.Memory.User.Role
	}
	return hsmUser{spec.ClusterID, spec.Username, spec.Role}
}

func userOf(s *userSubject) hsmUser {
	if s.ID != "" || s.Memory.Touched || s.Memory.isUnderWay(s.Context) {
		return s.Memory.User
	}
	return declaredUser(s)
}

func (k userKind) Observe(ctx context.Context, s *userSubject) (userObservation, error) {
	return k.observe(ctx, s, k.sitesOf(s.Connection))
}

func (k userKind) List(ctx context.Context, c connection.Connection, subjects []*userSubject) ([]provider.Observation[userObservation], error) {
	all, observations := k.sitesOf(c), make([]provider.Observation[userObservation], len(subjects))
	for i, s := range subjects {
		found, err := k.observe(ctx, s, all)
		found.Thorough = provider.IsThorough(ctx)
		if err == nil && s.Purpose == provider.ForSweep && s.Settled && found.Cluster != nil && !found.isParked() {
			if d := found.obstacle(s.Context, taskCheck, new(int)); d != nil && d.Action == provider.ActionRefuse {
				err = fmt.Errorf("user %s is unchecked, as %s", userOf(s).Name, d.Message)
			}
		}
		observations[i] = provider.Observation[userObservation]{Seen: found, Err: err}
	}
	return observations, nil
}

func (k userKind) observe(ctx context.Context, s *userSubject, all sites) (found userObservation, err error) {
	user := userOf(s)
	if user.ClusterID == "" || declared.UsernameFault(user.Name) != "" {
		return found, nil
	}
	if found.site, err = all.get(ctx, user.ClusterID); err != nil {
		return found, err
	}
	if found.Command, err = k.commandOf(ctx, s.Context, &s.Memory.credential); err != nil {
		return found, err
	}
	found.SecretName = k.passwordName(k.account(s.Connection), user)
	found.Password, err = k.Secrets.State(ctx, found.SecretName)
	if err == nil && found.Password.Live() && user.Role == declared.RoleCryptoUser {
		found.Readers, err = k.Secrets.Readers(ctx, found.SecretName)
	}
	return found, err
}

func (k userKind) Do(ctx context.Context, step provider.Step, s *userSubject) error {
	if step.Name == StepSharePassword {
		return provider.WithArgs(step, func(roles []string) error {
			return k.Secrets.SetReaders(ctx, k.passwordName(k.account(s.Connection), s.Memory.User), roles)
		})
	}
	return k.doForUser(ctx, step, s.Context, &s.Memory.credential, s.Memory.User)
}

// Find gives the users whose passwords Muster has stored. Only a script could list the others.
func (k userKind) Find(ctx context.Context, c connection.Connection, q provider.Query) ([]provider.External, error) {
	var selector UserSpec
	if err := q.DecodeSpec(&selector); err != nil {
		return nil, err
	}
	want := selector.Filled(q.ID, q.Name)
	clusters, err := k.clusters(ctx, c, "")
	if err != nil {
		return nil, err
	}
	stored, err := k.Secrets.List(ctx, k.accountFolder(k.account(c)))
	if err != nil {
		return nil, err
	}
	is := func(want, actual string) bool { return want == "" || want == actual }
	var found []provider.External
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		user, ok := userIn(name)
		if !ok || clusters[user.ClusterID] == nil || !is(want.ClusterID, user.ClusterID) || !is(want.Username, user.Name) || !is(selector.Role, user.Role) {
			continue
		}
		spec := UserSpec{ClusterID: user.ClusterID, Username: user.Name, Role: user.Role}
		if user.Role == declared.RoleCryptoUser {
			if spec.Readers, err = k.Secrets.Readers(ctx, name); err != nil {
				return nil, err
			}
		}
		// A look-up gives no password, or any document could have any user's.
		outputs := user.outputs()
		found = append(found, provider.External{ID: user.id(), Name: user.Name, Spec: encode.JSON(spec), Outputs: encode.JSON(outputs)})
	}
	if len(found) == 0 && strings.Contains(q.ID, "/") {
		return nil, failure.Finalf("Muster has stored no password for %s, and no AWS API lists users; write its document with import: %[1]s and its role", q.ID)
	}
	return found, nil
}
