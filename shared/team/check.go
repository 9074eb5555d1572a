package team

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
)

// denial is a request that goes beyond what its owner may do.
type denial struct{ error }

// Denyf is a final error that IsDenial knows. Its text should name the rule, and who can change it.
func Denyf(format string, args ...any) error {
	return failure.Final(denial{fmt.Errorf(format, args...)})
}

// IsDenial reports whether err is one that Denyf made.
func IsDenial(err error) bool {
	_, is := errors.AsType[denial](err)
	return is
}

// NotListed refuses what one of the team's rules leaves out.
func (t *Team) NotListed(rule, what string, listed []string) error {
	return Denyf("team %s may not use %s: its rule %s allows %s; an administrator can change that with: muster team set %[1]s",
		t.Name, what, rule, cmp.Or(strings.Join(listed, ", "), "none"))
}

// Never refuses what no rule can allow a team.
func (t *Team) Never(what, why string) error {
	return Denyf("team %s may not %s: %s; that takes the applier policy", t.Name, what, why)
}

// RefuseCluster says the same of a cluster that does not exist and of one that is not the team's to use.
func (t *Team) RefuseCluster(id string) error {
	return t.NotListed("clusters", fmt.Sprintf("the cluster %q", id), t.DescribeClusters())
}

// DescribeClusters puts the rule clusters into words.
func (t *Team) DescribeClusters() (listed []string) {
	for _, label := range slices.Sorted(maps.Keys(t.Clusters)) {
		listed = append(listed, label+"="+strings.Join(t.Clusters[label], "|"))
	}
	if t.Clusters != nil && len(listed) == 0 {
		return []string{"every one but Rancher's own"}
	}
	return listed
}

// CheckKind refuses a use of a kind on a connection.
func (t *Team) CheckKind(kind resource.Kind, connectionName string, use resource.TeamUse) error {
	key := connection.KeyOf(kind.ConnectionSystem, connectionName)
	// Without seeing its clusters, a team could not name one.
	seesClusters := kind.ClusterLabels != nil && use == resource.TeamsLookUp
	switch {
	case kind.Teams < use:
		return t.Never("use "+kind.Name+" in this way, whatever its rule kinds says", "it reaches beyond the team's own projects")
	case !slices.Contains(t.Kinds, kind.Name) && !seesClusters:
		return t.NotListed("kinds", kind.Name, t.Kinds)
	case kind.ConnectionSystem != connection.None && !t.UsesConnection(key):
		return t.NotListed("connections", "the connection "+string(key), t.Connections)
	}
	return nil
}

// CheckDocument applies the rules that are the same for every kind.
func (t *Team) CheckDocument(kind resource.Kind, doc resource.Document, deployment string) error {
	use := resource.TeamsWrite
	if doc.ReadOnly {
		use = resource.TeamsLookUp
	}
	err := t.CheckKind(kind, doc.Connection, use)
	for _, secret := range resource.SecretsIn(kind, doc.Spec) {
		err = cmp.Or(err, t.CheckSecret(secret.FromSecret, deployment))
	}
	return err
}

// CheckSecret refuses a secret that is not the team's own.
func (t *Team) CheckSecret(name, deployment string) error {
	if own := t.SecretPrefix(deployment); !strings.HasPrefix(name, own) {
		return t.Never("use the secret "+name, "a team has only the secrets under "+own)
	}
	return nil
}
