//go:build e2e

package rancher_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/scripts/test/e2e/rancher/tofu"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/rancher"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// differencesPage lists what the two may send differently, and why.
const differencesPage = "../../../../docs/rancher-provider.md"

// server is a stand-in with what the trials refer to.
type server struct {
	*sandboxtest.World
	// ids pairs each placeholder with the id that it has here.
	ids []string
}

func newServer(t *testing.T, trials []trial) *server {
	s := &server{World: sandboxtest.New(t, sandboxtest.NoSchedules)}
	s.Rancher.Set(func(w *sim.Switches) { w.ProvisionDelay = time.Second })
	post := func(path string, body sim.Object) string {
		status, answer := s.Rancher.Call(http.MethodPost, path, body)
		if status >= http.StatusMultipleChoices {
			t.Fatalf("POST %s: %d %v", path, status, answer)
		}
		return fmt.Sprint(answer["id"])
	}
	for _, driver := range []string{"google", "openstack"} {
		post("/v3/nodedrivers/"+driver+"?action=activate", nil)
	}
	project := post("/v3/projects", sim.Object{"name": "base", "clusterId": "local"})
	post("/v3/users", sim.Object{"username": "bob", "password": userPassword})
	post("/v1/rke-machine-config.cattle.io.digitaloceanconfig", sim.Object{"metadata": sim.Object{"name": "nodes", "namespace": "fleet-default"}})
	s.ids = []string{
		"$project", project, "$namespace", post("/v3/cluster/local/namespaces", sim.Object{"name": "base-namespace", "projectId": project}),
		"$credential", post("/v3/cloudcredentials", sim.Object{"name": "base", "amazonec2credentialConfig": sim.Object{"accessKey": "a", "secretKey": "b"}}),
	}
	for _, tr := range trials {
		if tr.resource == "cluster_proxy_config_v2" {
			s.ids = append(s.ids, "$"+tr.name, s.Rancher.AddCluster("base-"+string(tr.depth)))
		}
	}
	return s
}

func (s *server) fill(value any) string {
	return strings.NewReplacer(s.ids...).Replace(string(must(json.MarshalIndent(value, "", " "))))
}

// envelope is what names a request's type, and what a client only sends back as it was read.
var envelope = strings.Fields("apiVersion kind type baseType id uuid created createdTS links actions state transitioning")

// received gives each value that a trial's requests held, by its path. An auth config is alone in its round.
func (s *server) received(tr trial, writes []sim.Write) map[string]string {
	back := slices.Clone(s.ids)
	slices.Reverse(back)
	values := map[string]string{}
	for _, w := range writes {
		body := strings.NewReplacer(back...).Replace(string(encode.JSON(w.Body)))
		if (isAuth(tr.resource) || strings.Contains(w.Path+body, tr.name)) && !strings.Contains(w.Path, "-public/") {
			_, action, _ := strings.Cut(w.Path, "?action=")
			var tree map[string]any
			_ = json.Unmarshal([]byte(body), &tree) // it was just encoded
			// A directory's config is the same whether a PUT or an action carries it.
			for _, field := range []string{"ldapConfig", "activeDirectoryConfig"} {
				if config, carried := tree[field].(map[string]any); carried {
					tree, action = config, ""
				}
			}
			for _, field := range envelope {
				if field != "type" || tr.resource != "secret_v2" {
					delete(tree, field)
				}
			}
			root := tr.resource
			if root == "machine_config_v2" {
				root = tr.choice
			}
			flatten(values, strings.TrimSuffix(root+"."+action, "."), tree)
		}
	}
	return values
}

// flatten leaves out false, 0 and what is empty, which Go's clients send or omit by the accident of a struct tag.
func flatten(values map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			flatten(values, path+"."+key, inner)
		}
	case []any:
		for i, inner := range value {
			flatten(values, fmt.Sprintf("%s.%d", path, i), inner)
		}
	case string:
		if text := strings.TrimSpace(value); text != "" {
			values[path] = text
		}
	default:
		if value != nil && value != false && value != 0.0 {
			values[path] = fmt.Sprint(value)
		}
	}
}

func isAuth(resource string) bool { return strings.HasPrefix(resource, "auth_config_") }

// rounds groups the trials that can share a server, which takes one auth provider at a time.
func rounds(schema providerSchema) [][]trial {
	all, count := [][]trial{nil}, 0
	for _, name := range slices.Sorted(maps.Keys(schema.Resources)) {
		resource := strings.TrimPrefix(name, "rancher2_")
		if untried[resource] != "" {
			continue
		}
		for _, choice := range append(choices[resource], "")[:max(1, len(choices[resource]))] {
			var last string
			for i, d := range []depth{minimal, blocks, full} {
				tr := trial{resource, choice, d, "same"}
				text := string(encode.JSON(tr.configure(schema.Resources[name].Block, resource)))
				if text == last {
					continue
				}
				count++
				if last, tr.name = text, fmt.Sprintf("trial%03d", count); resource == "feature" {
					tr.name = []string{"unsupported-storage-drivers", "", "istio-virtual-service-ui"}[i]
				}
				if isAuth(resource) {
					all = append(all, []trial{tr})
				} else {
					all[0] = append(all[0], tr)
				}
			}
		}
	}
	return all
}

func (s *server) byProvider(t *testing.T, schema providerSchema, round []trial) []sim.Write {
	dir, before := t.TempDir(), len(s.Rancher.Writes())
	workspace, err := tofu.New(t.Context(), dir, tofu.Rancher{URL: s.Rancher.URL, Token: s.Rancher.Token, CA: sandbox.CA()})
	check(t, err)
	resources := map[string]map[string]any{}
	for _, tr := range round {
		name := "rancher2_" + tr.resource
		if resources[name] == nil {
			resources[name] = map[string]any{}
		}
		values := tr.configure(schema.Resources[name].Block, tr.resource)
		// A provider that waits in vain fails soon. An app's timeout is also sent to Helm.
		if _, waits := schema.Resources[name].Block.Blocks["timeouts"]; waits && tr.resource != "app_v2" {
			values["timeouts"] = map[string]string{"create": "2m"}
		}
		resources[name][tr.name] = values
	}
	check(t, os.WriteFile(filepath.Join(dir, "trials.tf.json"), []byte(s.fill(map[string]any{"resource": resources})), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go s.connectAgents(ctx)
	if _, err := workspace.Run(t.Context(), "apply", "-auto-approve", "-parallelism=100", "-compact-warnings"); err != nil {
		t.Error(err)
	}
	return s.Rancher.Writes()[before:]
}

// connectAgents stands for whoever applies the manifests of those imported clusters for which the provider waits.
func (s *server) connectAgents(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		for _, cluster := range s.Rancher.Objects("cluster") {
			if cluster["state"] == "pending" && (cluster["importedConfig"] != nil || cluster["k3sConfig"] != nil || cluster["rke2Config"] != nil) {
				s.Rancher.ConnectAgent(fmt.Sprint(cluster["id"]))
			}
		}
	}
}

// byMuster applies the same configurations, in Terraform's own spelling. Only secrets move.
func (s *server) byMuster(t *testing.T, schema providerSchema, round []trial) []sim.Write {
	before := len(s.Rancher.Writes())
	var addresses []resource.Address
	for _, tr := range round {
		kind, _ := rancher.Kind("rancher." + strings.ReplaceAll(tr.resource, "_", ""))
		spec := s.withSecretsStored(kind.Spec, tr.configure(schema.Resources["rancher2_"+tr.resource].Block, tr.resource), tr.resource == "secret")
		s.Apply(s.fill(map[string]any{"kind": kind.Name, "name": tr.name, "spec": spec}))
		addresses = append(addresses, resource.AddressOf(kind.Name, tr.name))
	}
	s.Settle()
	for i, address := range addresses {
		if r := s.Record(address); r.Status() != state.Ready {
			t.Errorf("%v is %s: %s", round[i], r.Status(), r.Message())
		}
	}
	return s.Rancher.Writes()[before:]
}

func (s *server) withSecretsStored(t *resource.Type, value any, encoded bool) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = s.withSecretsStored(cmp.Or(t.Elem, t), value[i], encoded)
		}
	case map[string]any:
		for key := range value {
			field, _ := t.Field(key)
			value[key] = s.withSecretsStored(cmp.Or(field.Type, t.Elem, t), value[key], encoded)
		}
	case string:
		if t.Shape == resource.SecretText {
			if encoded {
				value = string(must(base64.StdEncoding.DecodeString(value)))
			}
			name := "muster/inputs/" + encode.Digest(value)
			// A second version would be a rotation.
			if !slices.Contains(s.Secrets.Names(), s.Local(name)) {
				s.PutSecret(name, value)
			}
			return resource.Secret{FromSecret: name}
		}
	}
	return value
}

// listedDifferences reads the patterns in the first column of the page's last table.
func listedDifferences(t *testing.T) map[string]*regexp.Regexp {
	page, err := os.ReadFile(differencesPage)
	check(t, err)
	_, table, _ := strings.Cut(string(page), "| In the request |")
	patterns := map[string]*regexp.Regexp{}
	for row := range strings.Lines(table) {
		cell, _, _ := strings.Cut(strings.TrimPrefix(row, "|"), "|")
		for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			patterns[quoted[1]] = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(quoted[1]), `\*`, ".*") + "$")
		}
	}
	return patterns
}

func TestMusterSendsWhatTheProviderSends(t *testing.T) {
	schema, listed := schemaOf(t), listedDifferences(t)
	all, unused := rounds(schema), maps.Clone(listed)
	theirs, ours := newServer(t, all[0]), newServer(t, all[0])
	var trials, compared, differing int
	for _, round := range all {
		byMuster, byProvider := ours.byMuster(t, schema, round), theirs.byProvider(t, schema, round)
		for _, tr := range round {
			want, got := theirs.received(tr, byProvider), ours.received(tr, byMuster)
			if trials++; len(want) == 0 || len(got) == 0 {
				t.Errorf("%v: the provider sent %d values, and Muster %d", tr, len(want), len(got))
				continue
			}
			either := maps.Clone(want)
			maps.Copy(either, got)
			for _, path := range slices.Sorted(maps.Keys(either)) {
				if compared++; want[path] == got[path] {
					continue
				}
				differing++
				hasReason := false
				for text, pattern := range listed {
					if pattern.MatchString(path) {
						hasReason = true
						delete(unused, text)
					}
				}
				if !hasReason {
					t.Errorf("%s (%s %s): the provider sent %.80q, and Muster %.80q", path, tr.depth, tr.choice, want[path], got[path])
				}
			}
		}
		for _, s := range []*server{theirs, ours} {
			for _, config := range s.Rancher.Objects("authConfig") {
				if config["enabled"] == true && config["id"] != "local" {
					s.Rancher.Call(http.MethodPost, fmt.Sprintf("/v3/%ss/%s?action=disable", config["type"], config["id"]), nil)
				}
			}
		}
		if isAuth(round[0].resource) {
			kind, _ := rancher.Kind("rancher." + strings.ReplaceAll(round[0].resource, "_", ""))
			ours.Delete(resource.AddressOf(kind.Name, round[0].name))
			ours.Settle()
		}
	}
	t.Logf("%d configurations, %d values, of which %d differ for a listed reason", trials, compared, differing)
	for text := range unused {
		t.Errorf("%s no longer differs; remove it from %s", text, differencesPage)
	}
}
