// Package template is the kind fleet.Template: some documents, once for each cluster that matches.
package template

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

const (
	mostResources = 40
	// longestName leaves a member's name room for its cluster's.
	longestName = 60
)

type spec struct {
	MatchLabels resource.Selector   `json:"matchLabels,omitempty" selector:"true" doc:"The labels that a cluster must all have, each with a value or a list of alternatives. Default: every cluster matches."`
	Resources   []resource.Document `json:"resources" required:"true" doc:"Argo CD's and Rancher's documents, in which {fromCluster: PATTERN} stands for a value."`
	Rollout     *rollout            `json:"rollout,omitempty" doc:"The waves that a change goes out in. Default: one."`
	MaxRemovals *int                `json:"maxRemovals,omitempty" doc:"How many clusters that stop matching may lose their members in one sweep. Default: 10."`
}

type rollout struct {
	ByLabel string   `json:"byLabel" required:"true" doc:"The label whose value puts a cluster in a wave."`
	Order   []string `json:"order" required:"true" doc:"That label's values, a wave each. All other clusters come last."`
}

type outputs struct {
	ID       string `json:"id" doc:"The template's name."`
	Clusters int    `json:"clusters" doc:"How many clusters have members."`
	// Behind is never null, so that Fn::GetAtt finds it.
	Behind []string `json:"behind" doc:"The first 100 clusters that were passed over, as they are down or lack a value."`
}

type source struct{ fleet.Members }

type subject = fleet.Subject[spec]

// Kind describes fleet.Template, whose resources may be of the kinds given.
func Kind(kinds resource.Kinds) resource.Kind {
	specType := resource.TypeOf[spec]()
	resources, _ := specType.Field("resources")
	resources.Type.Elem.Kinds = kinds
	return resource.Kind{
		Name:             resource.Template,
		Doc:              "Some documents, once for each cluster that matches.",
		ConnectionSystem: connection.None,
		Spec:             specType,
		Outputs:          resource.TypeOf[outputs](),
		Members:          memberPrefixes(),
		Check:            check,
		Teams:            resource.TeamsWrite,
	}
}

func memberPrefixes() []string { return []string{"argocd.", "rancher."} }

// Driver runs it.
func Driver(members fleet.Members) provider.Driver {
	return provider.Bind(fleet.Kind[spec, seen]{Source: source{members}, Members: members})
}

func (t source) Describe() resource.Kind {
	kind, _ := t.Kinds.Kind(resource.Template)
	return kind
}

// CheckForTeam refuses the kinds that a team may not use. Each member's run checks the rest.
func CheckForTeam(kinds resource.Kinds) func(*team.Team, string, *provider.RawSubject) error {
	return func(t *team.Team, kindName string, s *provider.RawSubject) error {
		for _, doc := range (resource.Document{Kind: kindName, Spec: s.Spec}).Resources() {
			kind, _ := kinds.Kind(doc.Kind)
			if doc.Connection == "" {
				kind.ConnectionSystem = connection.None // it is that of the cluster
			}
			if err := t.CheckDocument(kind, doc, s.Mark.Deployment); err != nil {
				return err
			}
		}
		return nil
	}
}

func check(doc resource.Document) error {
	var s spec
	if err := json.Unmarshal(doc.Spec, &s); err != nil {
		return err
	}
	problems := append(fleet.CheckEnvelope(doc, s.MaxRemovals), s.MatchLabels.Check("spec.matchLabels")...)
	refuse := func(when bool, field, format string, args ...any) {
		if when {
			problems = append(problems, resource.Problem{Field: field, Cause: fmt.Sprintf(format, args...)})
		}
	}
	refuse(doc.Connection != resource.DefaultConnection, "connection", "a template has none: a member takes that of its cluster, or the one in its own document")
	refuse(len(s.Resources) == 0 || len(s.Resources) > mostResources, "spec.resources", "give from 1 to %d documents", mostResources)
	if r := s.Rollout; r != nil {
		refuse(r.ByLabel == "", "spec.rollout.byLabel", "name a label")
		refuse(len(r.Order) == 0, "spec.rollout.order", "list the label's values, the first wave's first")
		for i, value := range r.Order {
			field := fmt.Sprintf("spec.rollout.order[%d]", i)
			refuse(slices.Contains(r.Order[:i], value), field, "%q is listed twice", value)
			// A misspelt first wave would be empty, and its clusters would come last.
			allowed, selected := s.MatchLabels[r.ByLabel]
			refuse(selected && !slices.Contains(allowed, value) && slices.ContainsFunc(allowed, func(other string) bool { return !slices.Contains(r.Order, other) }),
				field, "no cluster could be in this wave, as matchLabels takes only %s", strings.Join(allowed, ", "))
		}
	}
	for i, member := range s.Resources {
		field, address := fmt.Sprintf("spec.resources[%d]", i), member.Address()
		refuse(!slices.Contains(memberPrefixes(), address.System()+".") || address.IsParent() || slices.Contains(state.RegistrationKinds(), member.Kind) && !member.ReadOnly,
			field+".kind", "a template holds Argo CD's and Rancher's kinds, and no cluster or enrollment")
		refuse(len(member.Name) > longestName, field+".name", "may be %d characters at most, as the cluster's name is added to it", longestName)
		refuse(member.Import != "", field+".import",
			"names one object, and the document is for every cluster; import each by a document of its own, named %s.CLUSTER and applied without a set, and the template takes those over", member.Name)
		refuse(slices.ContainsFunc(s.Resources[:i], func(other resource.Document) bool { return other.Address() == address }), field+".name", "%s is already declared in this template", address)
		refuse(s.has(member.MovedFrom), field+".movedFrom", "%s is in the template too; take one of the two out", member.MovedFrom)
		if forgotten := forgottenPattern(member); forgotten != "" {
			refuse(true, field+".spec", "%q would be sent as it is; write {fromCluster: %[1]q}, or for that very text {fromCluster: %q}", forgotten, strings.ReplaceAll(forgotten, "{", `\{`))
		}
		for _, pattern := range member.Patterns() {
			_, err := fleet.Sample(pattern, fleet.Placeholders())
			refuse(err != nil, field+".spec", "fromCluster: %v", err)
		}
	}
	if _, err := resource.InOrder(s.Resources); err != nil {
		refuse(true, "spec.resources", "%s", resource.ProblemsOf(err)[0].Cause)
	}
	return problems.Err()
}

// forgottenPattern gives a value that is nothing but a placeholder, outside fromCluster. Any other text may be meant as it is.
func forgottenPattern(doc resource.Document) (forgotten string) {
	resource.Rewritten(doc.Spec, func(object map[string]any) any {
		for key, value := range object {
			text, _ := value.(string)
			if sample, err := fleet.Sample(text, fleet.Placeholders()); err == nil && key != resource.FromCluster && sample == "x" && text != "x" {
				forgotten = max(forgotten, text)
			}
		}
		return nil
	})
	return forgotten
}

func (s spec) has(address resource.Address) bool {
	return slices.ContainsFunc(s.Resources, func(doc resource.Document) bool { return doc.Address() == address })
}

// waves counts them. The last is for the clusters that the rollout does not name.
func (s spec) waves() int { return len(cmp.Or(s.Rollout, &rollout{}).Order) + 1 }

func (s spec) waveOf(labels map[string]string) int {
	if s.Rollout != nil {
		if value, has := labels[s.Rollout.ByLabel]; has && slices.Contains(s.Rollout.Order, value) {
			return slices.Index(s.Rollout.Order, value)
		}
	}
	return s.waves() - 1
}

func (s spec) describeWave(wave int) string {
	if wave == s.waves()-1 {
		return "the last wave"
	}
	return fmt.Sprintf("wave %d (%s=%s)", wave+1, s.Rollout.ByLabel, s.Rollout.Order[wave])
}
