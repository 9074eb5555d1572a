package rancher_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher"
	"github.com/muster/muster/shared/state"
)

// muster runs the CLI, and gives its standard output.
func (s *site) muster(stdin string, args ...string) string {
	s.t.Helper()
	code, stdout, stderr := s.try(stdin, args...)
	if code != 0 {
		s.t.Fatalf("muster %v exited with %d:\n%s%s", args, code, stdout, stderr)
	}
	return stdout
}

func (s *site) try(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, log strings.Builder
	code = cli.Run(s.t.Context(), args, cli.Environment{Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &log, AWS: new(s.AWS()), Prefix: s.Prefix})
	return code, out.String(), log.String()
}

// another gives a second deployment with the same Rancher, and copies of the secrets that documents name.
func (s *site) another() *site {
	second := *s
	second.World = sandboxtest.New(s.t, sandboxtest.NoSchedules)
	second.Rancher.URL = s.Rancher.URL
	second.connectAs(s.Rancher.Token, true)
	for _, name := range []string{"one", "two", "key", "values"} {
		second.PutSecret("muster/inputs/"+name, s.Secret("muster/inputs/"+name))
	}
	return &second
}

// handOver exports what s has, and checks that second takes it up without a change.
func (s *site) handOver(second *site) (kinds []string) {
	s.t.Helper()
	exported := strings.ReplaceAll(s.muster("", "export", "--show-hidden"), s.Prefix+"/inputs/", second.Prefix+"/inputs/")
	writes := s.writesOf(func() {
		plan := second.Inspect("rancher", apiv1.Inspection{Plan: &apiv1.PlanRequest{Documents: second.Documents(exported)}}).Plan
		for _, p := range plan {
			if kinds = append(kinds, p.Address.Kind()); p.Change != provider.NoChange {
				s.t.Errorf("the plan is %s", encode.JSON(p))
			}
		}
		second.muster(exported, "apply", "-f", "-")
		if report := second.sweep(); len(report.Drifted)+len(report.Unknown)+len(report.Started) > 0 {
			s.t.Errorf("sweep = %+v", report)
		}
	})
	for _, w := range writes {
		if !strings.HasSuffix(w.Path, "?action=search") {
			s.t.Errorf("the second deployment wrote %v", w)
		}
	}
	return kinds
}

func TestAnExportOfEveryKindAppliesToASecondDeploymentWithNoChange(t *testing.T) {
	t.Parallel()
	var covered []string
	for _, version := range []sim.Version{sim.V2_15, sim.V2_5} {
		s := newSite(t, on(version), func(o *sandbox.Options) { o.Rancher.BootstrapPassword = password })
		s.furnish(version)
		s.PutSecret("muster/inputs/values", "a: b")
		second := s.another()
		// A server takes one auth provider at a time.
		var alone []life
		for _, l := range lives() {
			switch {
			case (l.gone != "") != (version == sim.V2_5):
			case l.apiType == "authConfig":
				alone = append(alone, l)
			default:
				s.Apply(s.document(l.kind+"/"+strings.ToLower(l.kind), l.spec))
			}
		}
		if version == sim.V2_15 {
			s.Apply(s.document("Bootstrap/it", "currentPassword: $one") + "---\n" + s.document("ClusterSync/it", "clusterId: $cluster") + "---\n" +
				s.document("CustomUserToken/it", "username: bob, password: $two") + "---\n" + s.document("Principal/bob", "", "readOnly: true") + "---\n" +
				s.document("AppV2/secretive", "clusterId: $cluster, namespace: web, repoName: rancher-charts, chartName: web, secretValues: {fromSecret: muster/inputs/values}"))
		} else {
			s.byHand("POST", "/v3/clusters/"+s.cluster+"?action=runSecurityScan", nil)
			s.ready("ClusterScan/it", "name: "+valueAt(s.Rancher.Objects("clusterScan")[0], "name"), "readOnly: true")
		}
		s.Settle()
		covered = append(covered, s.handOver(second)...)
		s.muster("", "release", "--all")
		second.muster("", "release", "--all")
		for _, l := range alone {
			s.ready(l.kind+"/it", l.spec, "onDelete: destroy")
			covered = append(covered, s.handOver(second)...)
			second.request(events.ReleaseRequested, l.kind+"/it")
			s.Delete(at(l.kind + "/it"))
			s.settled(l.kind+"/it", state.Deleted)
		}
	}
	for _, kind := range rancher.Kinds() {
		if !slices.Contains(covered, kind.Name) {
			t.Errorf("no %s was exported", kind.Name)
		}
	}
}
