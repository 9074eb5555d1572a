// Package team holds what an administrator lets a team do. What is not listed is refused.
package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/principal"
	"github.com/muster/muster/shared/resource"
)

// Team is a named set of rules.
type Team struct {
	Name string `json:"name"`
	Rules
}

// Rules is the file of muster team set.
type Rules struct {
	Principals  []string `json:"principals" required:"true" oneOrMore:"true" doc:"ARN patterns of the team's roles and users; * matches any text."`
	Connections []string `json:"connections,omitempty" oneOrMore:"true" doc:"The connections that it may use, as NAME or SYSTEM/NAME."`
	Kinds       []string `json:"kinds,omitempty" oneOrMore:"true" doc:"The kinds that it may apply, import and look up."`
	// Clusters is nil for none, and empty for all.
	Clusters       resource.Selector `json:"clusters,omitzero" switch:"true" doc:"The labels of the clusters that it may use, each with its allowed values. {} is every cluster but Rancher's own."`
	RoleTemplates  []string          `json:"roleTemplates,omitempty" oneOrMore:"true" doc:"The ids of the roles that it may give in its projects."`
	ArgoCDProjects []string          `json:"argocdProjects,omitempty" oneOrMore:"true" doc:"The Argo CD projects that its Applications and Repositories may be in."`
}

// Normalize checks a team, and gives its kinds their own names.
func (t *Team) Normalize(reader resource.Reader) error {
	if err := resource.CheckName(t.Name); err != nil {
		return err
	}
	if len(t.Principals) == 0 {
		return errors.New("principals: give at least one")
	}
	if err := principal.Check(t.Principals); err != nil {
		return fmt.Errorf("principals: %w", err)
	}
	for i, name := range t.Kinds {
		kind, err := reader.FindKind(name)
		if err != nil {
			return fmt.Errorf("kinds: %w", err)
		}
		t.Kinds[i] = kind.Name
	}
	for _, name := range t.Connections {
		if err := resource.CheckName(name[strings.IndexByte(name, '/')+1:]); err != nil {
			return fmt.Errorf("connections: %w; list each by its name", err)
		}
	}
	for label, values := range t.Clusters {
		if len(values) == 0 {
			return fmt.Errorf("clusters: %q has no value, so no cluster could match", label)
		}
	}
	for rule, names := range map[string][]string{"clusters": t.DescribeClusters(), "roleTemplates": t.RoleTemplates, "argocdProjects": t.ArgoCDProjects} {
		if strings.Contains(strings.Join(names, ""), "*") {
			return fmt.Errorf("%s: * is a pattern only in principals; list each value", rule)
		}
	}
	return nil
}

// Of gives a caller's team, or nil. One who matches two is refused.
func Of(teams []Team, caller string) (*Team, error) {
	own := slices.DeleteFunc(slices.Clone(teams), func(t Team) bool { return !principal.Matches(t.Principals, caller) })
	switch len(own) {
	case 0:
		return nil, nil
	case 1:
		return &own[0], nil
	}
	return nil, Denyf("%s matches the principals of both team %s and team %s, and a caller can be of one team only; an administrator can narrow them with muster team set",
		principal.Of(caller), own[0].Name, own[1].Name)
}

// UsesConnection reports whether the rules list a connection.
func (t *Team) UsesConnection(key connection.Key) bool {
	_, name := key.Parts()
	return slices.Contains(t.Connections, name) || slices.Contains(t.Connections, string(key))
}

// UsesCluster reports whether a cluster's labels match the rules.
func (t *Team) UsesCluster(labels map[string]string) bool {
	return t.Clusters != nil && t.Clusters.Matches(labels)
}

// SecretPrefix starts the name of each of the team's secrets.
func (t *Team) SecretPrefix(deployment string) string {
	return resource.InputPrefix(deployment) + t.Name + "/"
}
