package appset_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/argocd/appset"
)

func TestLosses(t *testing.T) {
	const (
		prod   = `{clusters: {selector: {matchLabels: {env: prod}}}}`
		apps   = `{list: {elements: [{app: a}, {app: b}]}}`
		git    = `{git: {revision: "{{metadata.annotations.rev}}", directories: [{path: "apps/*"}]}}`
		goOn   = `, goTemplate: true`
		strict = goOn + `, goTemplateOptions: [missingkey=error]`
	)
	matrix := func(a, b string) string { return `{matrix: {generators: [` + a + `, ` + b + `]}}` }
	expression := func(text string) string { return `{clusters: {selector: {matchExpressions: [{` + text + `}]}}}` }
	tiers := `{merge: {mergeKeys: [server], generators: [{clusters: {values: {size: small}}}, {clusters: {selector: {matchLabels: {tier: gold}}, values: {size: big}}}]}}`
	for _, c := range []struct{ what, generator, name, more, change, want string }{
		{"a selector stops matching", prod, "{{name}}-web", "", "env=Prod", "shop-web"},
		{"another label changes", prod, "{{name}}-web", "", "team=data", ""},
		{"a selector starts to match", expression(`key: env, operator: In, values: [dev]`), "{{name}}", "", "env=dev", ""},
		{"In still matches", expression(`key: env, operator: In, values: [prod, dev]`), "{{name}}", "", "env=dev", ""},
		{"a new label meets NotIn", expression(`key: tier, operator: NotIn, values: [gold]`), "{{name}}", "", "tier=gold", "shop"},
		{"a new label meets DoesNotExist", expression(`key: tier, operator: DoesNotExist`), "{{name}}", "", "tier=gold", "shop"},
		{"a dropped label meets Exists", expression(`key: team, operator: Exists`), "{{name}}", "", "team=", "shop"},
		{"a selector over parameters", `{clusters: {}, selector: {matchLabels: {metadata.annotations.rev: main}}}`, "{{name}}", "", "@rev=next", "shop"},
		{"a label in the name", prod, "{{ metadata.labels.team }}-x", "", "team=data", "web-x"},
		{"a name that another cluster keeps alive", prod, "{{metadata.labels.env}}", "", "env=dev", ""},
		{"a rename", prod, "{{nameNormalized}}", "", "name=Store", "shop"},
		{"a rename that normalizes alike", prod, "{{.name | normalize}}", goOn, "name=SHOP", ""},
		{"a Go template that folds the change", prod, `{{index .metadata.labels "team" | lower}}`, goOn, "team=WEB", ""},
		{"a template that the change breaks", prod, "{{.metadata.labels.team}}", strict, "team=", ""},
		{"a name in a patch", prod, "x", goOn + `, templatePatch: "metadata: {name: {{.metadata.labels.team}} }"`, "team=data", "web"},
		{"a generator's own template", `{clusters: {template: {metadata: {name: "{{metadata.labels.team}}"}}}}`, "{{name}}", "", "team=data", "web"},
		{"a matrix", matrix(prod, apps), "{{name}}-{{app}}", "", "env=dev", "shop-a shop-b"},
		{"a selector filled in by a matrix", matrix(`{list: {elements: [{t: web}, {t: data}]}}`, `{clusters: {selector: {matchLabels: {team: "{{.t}}"}}}}`), "{{.name}}-{{.t}}", goOn, "team=data", "shop-web"},
		{"clusters by clusters", matrix(`{clusters: {selector: {matchLabels: {team: web}}}}`, `{clusters: {selector: {matchLabels: {team: ops}}, values: {to: "{{.server}}"}}}`), "{{.name}}", goOn, "team=data", "shop"},
		{"a merge's override in the name", tiers, "{{name}}-{{values.size}}", "", "tier=gold", "shop-small"},
		{"a merge's override elsewhere", tiers, "{{name}}", "", "tier=gold", ""},
		{"a set that never deletes", prod, "{{name}}", ", syncPolicy: {applicationsSync: create-update}", "env=dev", ""},
		{"git, and a selector", matrix(git, prod), "{{name}}-{{path.basename}}", "", "env=dev", "?"},
		{"git, and a key in names", matrix(git, prod), `{{index .metadata.labels "team"}}-{{.path.basename}}`, goOn, "team=data", "?"},
		{"git, and a rename", matrix(git, prod), "{{.name}}-{{.path.basename}}", goOn, "name=store", "?"},
		{"git, and a rename that names leave out", matrix(git, prod), "{{.path.basename}}", goOn, "name=store", ""},
		{"git, and its revision", matrix(prod, git), "{{name}}-{{path.basename}}", "", "@rev=next", ""},
		{"git, and its path", matrix(prod, `{git: {directories: [{path: "{{metadata.labels.team}}/*"}]}}`), "{{path.basename}}", "", "team=data", "?"},
		{"git, and a cluster that was never selected", matrix(git, expression(`key: tier, operator: Exists`)), "{{name}}", "", "name=store", ""},
		{"git that fills a selector in", matrix(git, `{clusters: {selector: {matchLabels: {team: "{{path.basename}}"}}}}`), "{{name}}", "", "team=data", "?"},
		{"git, and an override in names", matrix(git, tiers), "{{name}}-{{values.size}}", "", "tier=gold", "?"},
		{"git, and an override elsewhere", matrix(git, tiers), "{{name}}", "", "tier=gold", ""},
		{"a plugin, and a harmless label", matrix(`{plugin: {}}`, prod), "{{name}}", "", "team=data", ""},
		{"a method", prod, "{{(semver \"1.2.3\").Major}}-{{.name}}", goOn, "env=dev", "?"},
		{"a function that Muster lacks", prod, "{{slugify .metadata.labels.team}}", goOn, "team=data", "?"},
	} {
		t.Run(c.what, func(t *testing.T) {
			var set appset.Set
			if err := yaml.Unmarshal(fmt.Appendf(nil, "spec: {generators: [%s], template: {metadata: {name: %q}}%s}", c.generator, c.name, c.more), &set); err != nil {
				t.Fatal(err)
			}
			shop := appset.Cluster{Name: "shop", Server: "https://shop", Labels: map[string]string{"env": "prod", "team": "web"}, Annotations: map[string]string{"rev": "main"}}
			other := appset.Cluster{Name: "other", Server: "https://other", Labels: map[string]string{"env": "prod", "team": "ops"}}
			fleet := func() ([]appset.Cluster, error) { return []appset.Cluster{shop, other}, nil }
			losses, err := appset.NewForecaster([]appset.Set{set}, fleet).Losses(appset.Change{Before: shop, After: changed(shop, c.change)})
			var got []string
			for _, loss := range losses {
				if got = loss.Applications; loss.Unsure {
					got = append(got, "?")
				}
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

// changed sets name=, an @annotation= or a label=, or drops a label that is given no value.
func changed(c appset.Cluster, change string) appset.Cluster {
	c.Labels, c.Annotations = maps.Clone(c.Labels), maps.Clone(c.Annotations)
	switch key, value, _ := strings.Cut(change, "="); {
	case key == "name":
		c.Name = value
	case key[0] == '@':
		c.Annotations[key[1:]] = value
	case value == "":
		delete(c.Labels, key)
	default:
		c.Labels[key] = value
	}
	return c
}
