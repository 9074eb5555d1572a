//go:build e2e

package argocd_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

var (
	seed    = flag.Uint64("seed", 1, "seeds the ApplicationSets and the changes")
	batches = flag.Int("batches", 4, "how many batches of ApplicationSets to try")
)

const setsInBatch, changesInBatch = 8, 10

// Each change is planned, and then made, so that the real controller shows what it does.
func TestMusterPredictsExactlyWhatTheControllerRemoves(t *testing.T) {
	r := newRig(t)
	u := r.newUser(t)
	repository, err := r.group.Repository(t.Context(), map[string]string{"apps/a/README": "", "apps/b/README": ""})
	check(t, err)
	d := dice{rand.New(rand.NewPCG(*seed, 0)), repository}
	fleet := []*cluster{u.newCluster("one"), u.newCluster("two"), u.newCluster("three")}
	for _, c := range fleet {
		c.labels["team"], c.labels["env"], c.annotations["zone"] = "web", "prod", "east"
		u.run(u.document(c), "apply", 0)
	}
	tally := map[string]int{}
	for batch := range *batches {
		var sets []string
		for i := range setsInBatch {
			sets = append(sets, d.set(fmt.Sprintf("s%d-%d", batch, i)))
			r.add(t, "ApplicationSet", sets[i])
		}
		r.settle(t)
		for range changesInBatch {
			c := fleet[d.IntN(len(fleet))]
			was := u.document(c)
			d.change(c)
			if u.compare(c, tally); t.Failed() {
				t.Fatalf("seed %d, from\n%s\nto\n%s\nunder\n%s", *seed, was, u.document(c), strings.Join(sets, "\n"))
			}
		}
		_, err := r.Hub.Call(t.Context(), http.MethodDelete, argoObjects+"/applicationsets", nil)
		check(t, err)
		u.Eventually("the batch's Applications are gone", func() bool { return len(list(t, r.Hub.API, argoObjects+"/applications")) == 0 })
	}
	t.Logf("seed %d: %d sets, %d changes: %v", *seed, *batches*setsInBatch, *batches*changesInBatch, tally)
	for _, outcome := range []string{destroyed, preserved, harmless} {
		if tally[outcome] == 0 {
			t.Errorf("the seed tried no case of: %s", outcome)
		}
	}
}

const (
	destroyed = "removed with resources"
	preserved = "removed, resources preserved"
	possible  = "at risk behind git"
	harmless  = "changes that removed nothing"
)

var named = regexp.MustCompile(`^Argo CD (would|may) delete [^:]*: ([^(]*)`)

func (u user) compare(c *cluster, tally map[string]int) {
	t, apps := u.t, argoObjects+"/applications"
	var plan []struct{ Consequences []events.Consequence }
	check(t, json.Unmarshal([]byte(u.run(u.document(c), "plan -o json", 0, 2)), &plan))
	predicted := map[string]string{}
	for _, consequence := range plan[0].Consequences {
		parts := named.FindStringSubmatch(consequence.Message)
		for name := range strings.SplitSeq(strings.TrimSpace(parts[2]), ", ") {
			switch {
			case parts[1] == "may" && strings.Contains(name, "-git-"):
				predicted[name] = possible
			case consequence.Held:
				predicted[name] = destroyed
			default:
				predicted[name] = preserved
			}
		}
	}

	before := list(t, u.rig.Hub.API, apps)
	u.run(u.document(c), "apply --allow deleteWorkloads", 0)
	// The controller's cache of Secrets may lag behind the first pass.
	u.rig.settle(t)
	u.rig.settle(t)
	after, removed := list(t, u.rig.Hub.API, apps), map[string]string{}
	for name, app := range before {
		switch {
		case after[name].UID == app.UID:
		case predicted[name] == possible:
			tally[possible+", and removed"]++
		case len(app.Finalizers) > 0:
			removed[name] = destroyed
		default:
			removed[name] = preserved
		}
	}
	for _, outcome := range predicted {
		tally[outcome]++
	}
	if len(predicted) == 0 {
		tally[harmless]++
	}
	if maps.DeleteFunc(predicted, func(_, outcome string) bool { return outcome == possible }); !maps.Equal(predicted, removed) {
		t.Errorf("Muster predicted %v, and the controller did %v", predicted, removed)
	}
}

// dice makes ApplicationSets and changes over a small vocabulary, so that they often meet.
type dice struct {
	*rand.Rand
	repository string
}

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// Every cluster keeps team and zone, in lower case, so that names made of them are valid.
func (d dice) change(c *cluster) {
	for range 1 + d.IntN(2) {
		switch d.IntN(7) {
		case 0, 1:
			c.labels["env"] = d.pick("prod", "Prod", "dev")
		case 2:
			c.labels["tier"] = d.pick("gold", "silver")
		case 3:
			delete(c.labels, d.pick("env", "tier"))
		case 4:
			c.labels["team"] = d.pick("web", "data")
		case 5:
			c.annotations["zone"] = d.pick("east", "west")
		default:
			c.name = c.address + d.pick("", "-new")
		}
	}
}

func (d dice) selector(prefix string) string {
	key, values := "env", []string{"prod", "Prod", "dev"}
	if d.IntN(2) == 0 {
		key, values = "tier", []string{"gold", "silver"}
	}
	expression := func(text string) string {
		return fmt.Sprintf("{matchExpressions: [{key: %s%s, operator: %s}]}", prefix, key, text)
	}
	return d.pick(
		fmt.Sprintf("{matchLabels: {%s%s: %s}}", prefix, key, d.pick(values...)),
		fmt.Sprintf("{matchLabels: {%steam: web}}", prefix),
		expression(fmt.Sprintf("In, values: [%s, %s]", d.pick(values...), d.pick(values...))),
		expression("NotIn, values: ["+d.pick(values...)+"]"),
		expression(d.pick("Exists", "DoesNotExist")),
	)
}

func (d dice) set(name string) string {
	goTemplate := d.IntN(2) == 0
	use := func(param string) string {
		if goTemplate {
			return "{{ ." + param + " }}"
		}
		return "{{" + param + "}}"
	}
	clusters := func(more string) string {
		if d.IntN(4) == 0 {
			return "{clusters: {selector: {matchExpressions: [{key: team, operator: Exists}]}" + more + "}, selector: " + d.selector("metadata.labels.") + "}"
		}
		return "{clusters: {selector: " + d.selector("") + more + "}}"
	}
	merge := func() string {
		return "{merge: {mergeKeys: [server], generators: [" + clusters(", values: {size: small}") + ", " + clusters(", values: {size: big}") + "]}}"
	}
	matrix := func(a, b string) string { return "{matrix: {generators: [" + a + ", " + b + "]}}" }
	const apps = "{list: {elements: [{app: web}, {app: data}]}}"

	var generator, suffix string
	switch d.IntN(8) {
	case 0, 1:
		generator = clusters("")
	case 2:
		generator, suffix = matrix(clusters(""), apps), "-"+use("app")
	case 3:
		generator, suffix = matrix(apps, `{clusters: {selector: {matchLabels: {team: "`+use("app")+`"}}}}`), d.pick("", "-"+use("app"))
	case 4:
		generator, suffix = merge(), d.pick("", "-"+use("values.size"))
	case 5:
		generator, suffix = matrix(merge(), apps), "-"+use("app")+d.pick("", "-"+use("values.size"))
	default:
		git := fmt.Sprintf(`{git: {repoURL: %q, revision: main, directories: [{path: "apps/*"}]}}`, d.repository)
		name, generator, suffix = name+"-git", matrix(git, clusters("")), "-"+use("path.basename")
	}
	parts := []string{"", "", "-" + use("metadata.labels.team"), "-" + use("metadata.annotations.zone")}
	if goTemplate {
		parts = append(parts, `-{{ index .metadata.labels "env" | default "none" | lower }}`)
	}
	policy := d.pick("{}", "{}", "{}", "{preserveResourcesOnDeletion: true}", "{preserveResourcesOnDeletion: true}", "{applicationsSync: create-update}")
	return fmt.Sprintf(`{metadata: {name: %s}, spec: {goTemplate: %t, syncPolicy: %s, generators: [%s],
  template: {metadata: {name: %q}, spec: {project: default, destination: {server: %q}}}}}`,
		name, goTemplate, policy, generator, name+"-"+use(d.pick("name", "nameNormalized"))+suffix+d.pick(parts...), use("server"))
}
