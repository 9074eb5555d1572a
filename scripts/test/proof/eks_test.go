package proof_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

func TestTwoHundredClustersInTwentyAccountsAreEachRegisteredOnce(t *testing.T) {
	t.Parallel()
	const (
		accounts, clustersEach = 20, 10
		region, denied         = "eu-west-1", 7
		fleet                  = "eks.Enrollment/production"
	)
	var sent atomic.Int64
	w := sandboxtest.New(t, sandboxtest.NoSchedules, func(o *sandbox.Options) {
		o.PageSize, o.EKS.PageSize = 100, 4
		// Of every twenty events, one is dropped and one is doubled.
		o.EKS.Copies = func(sim.Event) int {
			switch sent.Add(1) % 20 {
			case 0:
				return 0
			case 10:
				return 2
			}
			return 1
		}
	})
	accountID := func(i int) string { return fmt.Sprint(200000000000 + i) }
	var connections []string
	for i := range accounts {
		connections = append(connections, fmt.Sprint("member-", i))
		w.AddMember(connections[i], accountID(i), region)
	}
	w.EditConnection(connection.KeyOf(connection.AWS, connections[denied]), func(s *connection.Settings) { s.ExternalID = "mistaken" })
	w.Apply(fmt.Sprintf("{kind: eks.Enrollment, name: production, spec: {connections: [%s], matchTags: {env: prod}, argocd: {}, rancher: {}}}", strings.Join(connections, ", ")))
	w.Await(fleet, state.Waiting)

	reachable := map[string]string{}
	for i := range accounts * clustersEach {
		name := fmt.Sprint("cluster-", i/accounts)
		if arn := w.CreateCluster(accountID(i%accounts), region, name, map[string]string{"env": "prod"}); i%accounts != denied {
			reachable[arn] = name + "-" + accountID(i%accounts) + "-" + region
		}
	}
	w.Settle()
	w.Sweep()
	w.Settle()

	inArgoCD, inRancher := map[string]int{}, map[string]int{}
	for _, entry := range w.ArgoCD.Clusters() {
		inArgoCD[entry.Server]++
	}
	for _, c := range w.Rancher.Objects("cluster") {
		if c["id"] != "local" {
			inRancher[fmt.Sprint(c["name"], " ", c["state"])]++
		}
	}
	for arn, name := range reachable {
		if cluster, _ := w.EKS.Cluster(arn); inArgoCD[cluster.Endpoint] != 1 || inRancher[name+" active"] != 1 {
			t.Errorf("%s is in Argo CD %d times, and active in Rancher %d times", name, inArgoCD[cluster.Endpoint], inRancher[name+" active"])
		}
	}
	if len(reachable) != 190 || len(inArgoCD) != 190 || len(inRancher) != 190 {
		t.Errorf("Argo CD has %d clusters and Rancher %d, of %d that can be reached", len(inArgoCD), len(inRancher), len(reachable))
	}
	want := "190 clusters enrolled. connection member-7 (account " + accountID(denied) + ", " + region + ") denies access"
	if said := w.AwaitOutcome(fleet, events.ActionNeeded).Message; !strings.HasPrefix(said, want) || w.Record(fleet).Message() != said {
		t.Errorf("the event says %q and the record %q, want %q", said, w.Record(fleet).Message(), want)
	}

	w.Faults.Forget()
	report := w.Sweep()
	w.Settle()
	if writes := w.Writes(); len(writes) > 0 || report.Checked != 2*190+1 {
		t.Errorf("the second sweep checked %d resources, and wrote %v", report.Checked, writes)
	}
}

func TestAFleetThatArrivesAtOnceGetsItsTemplateAndNoMemberTwice(t *testing.T) {
	t.Parallel()
	const clusters, account, region = 150, "200000000000", "eu-west-1"
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	w.AddMember("member", account, region)
	for i := range clusters {
		w.EKS.Add(account, region, fmt.Sprint("c", i), map[string]string{"env": "prod"})
	}
	w.Apply(`{kind: fleet.Template, name: checkout, spec: {matchLabels: {env: prod}, resources: [
		{kind: rancher.Project, name: checkout, spec: {clusterId: {fromCluster: "{rancherId}"}}},
		{kind: rancher.Namespace, name: checkout, spec: {projectId: {fromResource: rancher.Project/checkout, output: id}}}]}}`)
	w.Apply("{kind: eks.Enrollment, name: production, spec: {connections: [member], matchTags: {env: prod}, labelsFromTags: [env], rancher: {}}}")
	w.Settle()

	// No sweep has run, so a look that was put off must have been made up for by the run itself.
	for _, kind := range []string{"project", "namespace"} {
		made := 0
		for _, object := range w.Rancher.Objects(kind) {
			if object["name"] == "checkout" {
				made++
			}
		}
		if made != clusters {
			t.Errorf("Rancher has %d of the template's %ss, want %d", made, kind, clusters)
		}
	}
	if r := w.Record("fleet.Template/checkout"); r.Status() != state.Ready {
		t.Errorf("the template is %s: %s", r.Status(), r.Message())
	}
}
