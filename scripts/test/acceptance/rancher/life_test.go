package rancher_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher"
	"github.com/muster/muster/shared/state"
)

func TestEveryKindLivesItsLife(t *testing.T) {
	t.Parallel()
	for _, version := range []sim.Version{sim.V2_5, sim.V2_15} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, on(version))
			s.furnish(version)
			for _, l := range lives() {
				t.Run(l.kind, func(t *testing.T) {
					switch {
					case version == sim.V2_15 && l.gone != "":
						s.in(t).isNotOffered(l, "removed in Rancher "+l.gone, "successor")
					case version == sim.V2_5 && l.since != "":
						s.in(t).isNotOffered(l, "came with Rancher "+l.since)
					default:
						s.in(t).live(l)
					}
				})
			}
			s.keepsSecret(password)
		})
	}
}

func TestNoKindIsWithoutALife(t *testing.T) {
	t.Parallel()
	// These make no object of their own, and have tests of their own.
	covered := []string{"Bootstrap", "ClusterScan", "ClusterSync", "CustomUserToken", "Principal"}
	for _, l := range lives() {
		covered = append(covered, l.kind)
	}
	for _, kind := range rancher.Kinds() {
		if !slices.Contains(covered, strings.TrimPrefix(kind.Name, "rancher.")) {
			t.Errorf("%s has no life in lives_test.go", kind.Name)
		}
	}
}

// furnish makes what the lives refer to.
func (s *site) furnish(version sim.Version) {
	s.name("$other", s.make("/v3/projects", sim.Object{"name": "other", "clusterId": s.cluster}))
	s.name("$user", s.make("/v3/users", sim.Object{"username": "bob", "password": otherPassword}))
	s.make("/v3/cluster/"+s.cluster+"/namespaces", sim.Object{"name": "web", "projectId": s.project})
	certificate, key := selfSigned(s.t)
	s.PutSecret("muster/inputs/key", key)
	s.name("$certificate", strings.ReplaceAll(certificate, "\n", `\n`))
	s.name("$key", strings.TrimSpace(key))
	s.Rancher.Edit("feature", "oidc-provider", func(o sim.Object) { o["value"] = true })
	if version == sim.V2_5 {
		s.name("$notifier", s.make("/v3/notifiers", sim.Object{"name": "n", "clusterId": s.cluster, "slackConfig": sim.Object{"url": "https://hook"}}))
		s.name("$clusterGroup", s.make("/v3/clusteralertgroups", sim.Object{"name": "g", "clusterId": s.cluster}))
		s.name("$projectGroup", s.make("/v3/projectalertgroups", sim.Object{"name": "g", "projectId": s.project}))
		s.name("$template", s.make("/v3/nodetemplates", sim.Object{"name": "t", "amazonec2Config": sim.Object{"region": "eu-west-1"}}))
	}
}

func selfSigned(t *testing.T) (certificate, key string) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "web.example.com"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func (s *site) isNotOffered(l life, says ...string) {
	address := l.kind + "/it"
	writes := s.writesOf(func() {
		s.Apply(s.document(address, l.spec))
		s.settled(address, state.Failed, says...)
	})
	if waits := s.Waits(at(address)); len(waits)+len(writes) > 0 {
		s.t.Errorf("failed after waits %v and writes %v, want at once", waits, writes)
	}
	s.request(events.ReleaseRequested, address)
}

func (s *site) stored(l life, id string) sim.Object {
	if object := s.Rancher.Object(l.apiType, id); object != nil {
		return object
	}
	for _, object := range s.Rancher.Objects(l.apiType) {
		if strings.HasSuffix("/"+id, "/"+valueAt(object, "id")) {
			return object
		}
	}
	return nil
}

// live creates with a reply lost, updates, compares, looks up, imports and deletes.
func (s *site) live(l life) {
	address := l.kind + "/it"
	lost := s.Faults.On("rancher", "POST *").DropReply()
	first := s.ready(address, l.spec)
	lost.Release()
	s.holds(s.stored(l, first), strings.Fields(l.facts)...)

	if !strings.Contains(l.spec, l.from) {
		s.t.Fatalf("the spec has no %q to change", l.from)
	}
	changed := strings.Replace(l.spec, l.from, l.to, 1)
	if p := s.plan(s.document(address, changed)); len(p.Diff) == 0 || p.Change != provider.Update && p.Change != provider.Replace {
		s.t.Errorf("plan of the update = %s", encode.JSON(p))
	}
	id := s.ready(address, changed)
	s.holds(s.stored(l, id), strings.Fields(l.becomes)...)
	if id != first && s.stored(l, first) != nil {
		s.t.Errorf("the replaced %s is still there", first)
	}
	if l.tamper != nil {
		l.tamper(s)
		s.drifted(address, l.drift)
		s.ready(address, changed, "onDrift: repair")
		s.holds(s.stored(l, id), strings.Fields(l.becomes)...)
	}
	importID := s.Record(at(address)).Remote.ID

	writes := s.writesOf(func() {
		if report := s.sweep(); len(report.Drifted)+len(report.Unknown)+len(report.Started)+len(report.Errors) > 0 {
			s.t.Errorf("sweep = %+v: %s", report, encode.JSON(s.Record(at(address)).Drift))
		}
		found := s.findAmongAll(l.kind, importID)
		if byFields := s.find(l.kind, provider.Query{Spec: found.Spec}); len(byFields) != 1 || byFields[0].ID != importID {
			s.t.Errorf("look-up by %s = %s", found.Spec, encode.JSON(byFields))
		}
		s.request(events.ReleaseRequested, address)
		if !slices.Contains([]string{"Feature", "Setting", "Token"}, l.kind) && !strings.HasSuffix(l.kind, "Binding") {
			s.fails(address, changed, "import: "+importID)
			s.remove(address)
		}
		s.Apply(fmt.Sprintf(`{"kind": "rancher.%s", "name": "it", "import": %q, "onDelete": "destroy", "spec": %s}`, l.kind, found.ID, found.Spec))
		s.settled(address, state.Ready)
	})
	if len(writes) > 0 {
		s.t.Errorf("a sweep, a look-up, a refusal and an import wrote %v", writes)
	}

	s.remove(address)
	if l.stays != "" {
		s.holds(s.stored(l, id), l.stays)
	} else if s.stored(l, id) != nil {
		s.t.Errorf("%s is still there", id)
	}
}

func (s *site) findAmongAll(kind, id string) provider.External {
	s.t.Helper()
	all := s.find(kind, provider.Query{})
	i := slices.IndexFunc(all, func(f provider.External) bool { return f.ID == id })
	if i < 0 {
		s.t.Fatalf("%s is not among %s", id, encode.JSON(all))
	}
	if text := string(encode.JSON(all)); strings.Contains(text, "secret-value") || strings.Contains(text, "c2Vjb25k") || strings.Contains(text, "muster.dev") {
		s.t.Errorf("an import shows a secret or a mark: %s", text)
	}
	return all[i]
}

func TestImportOfAllLeavesOutWhatRancherMakes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	made := map[string]int{"Cluster": 1, "Project": 1}
	for _, l := range lives() {
		if l.gone != "" {
			continue
		}
		found := slices.DeleteFunc(s.find(l.kind, provider.Query{}), func(f provider.External) bool { return f.ID == "server-url" })
		if len(found) != made[l.kind] {
			t.Errorf("%s: found %s, want %d", l.kind, encode.JSON(found), made[l.kind])
		}
	}
}

func TestLookUps(t *testing.T) {
	t.Parallel()
	s := newSite(t, on(sim.V2_5))
	s.byHand(http.MethodPost, "/v3/clusters/"+s.cluster+"?action=runSecurityScan", sim.Object{"profile": "hardened"})
	scan := s.Rancher.Objects("clusterScan")[0]
	s.make("/v3/projects", sim.Object{"name": "twin", "clusterId": s.cluster})
	s.make("/v3/projects", sim.Object{"name": "twin", "clusterId": s.cluster})

	writes := s.writesOf(func() {
		for _, c := range []struct{ address, spec, output, want string }{
			{"Cluster/base", "", "id", s.cluster},
			{"Project/system", "clusterId: $cluster, name: System", "clusterId", s.cluster},
			{"Project/base", "clusterId: $cluster", "id", s.project},
			{"RoleTemplate/member", "name: Project Member, context: project", "id", "project-member"},
			{"Setting/server-version", "", "value", string(sim.V2_5)},
			{"User/root", "username: admin, isExternal: false", "id", sim.AdminID},
			{"ClusterScan/scan", fmt.Sprintf("clusterId: $cluster, name: %s", scan["name"]), "scanConfig.cisScanConfig.profile", "hardened"},
		} {
			s.ready(c.address, c.spec, "readOnly: true")
			if got := s.Output(at(c.address), c.output); got != c.want {
				t.Errorf("%s of %s = %q, want %q", c.output, c.address, got, c.want)
			}
		}
		s.fails("Project/twin", "clusterId: $cluster", "2 of kind", "readOnly: true")
		s.fails("Cluster/hosted", "driver: EKS", "no rancher.Cluster matches", "readOnly: true")
		s.fails("User/outsider", "username: admin, isExternal: true", "no rancher.User matches", "readOnly: true")
	})
	var outputs struct{ DefaultProjectID string }
	if err := json.Unmarshal(s.Record(at("Cluster/base")).Outputs, &outputs); err != nil || outputs.DefaultProjectID == "" || len(writes) > 0 {
		t.Errorf("default project = %q (%v), writes = %v", outputs.DefaultProjectID, err, writes)
	}
}
