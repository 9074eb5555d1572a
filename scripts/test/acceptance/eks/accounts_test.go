package eks_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox/faults"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func TestAnEventFromWhereNoConnectionLeadsCausesNoCall(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.AddMember("not-enrolled", "444444444444", "eu-west-1")
	w.enroll(state.Ready, "connections: [default, eu], "+byRole)
	w.Settle()
	w.Faults.Forget()

	w.CreateCluster("333333333333", sandbox.Region, "shop", prod)
	w.CreateCluster("444444444444", "eu-west-1", "shop", prod)
	w.CreateCluster(member, "eu-north-1", "shop", prod)
	w.CreateCluster(sandbox.Account, "eu-north-1", "shop", prod)
	w.Settle()

	if calls := w.Faults.On("eks", "*").Count() + w.Faults.On("sts", "*").Count(); calls > 0 || !strings.Contains(w.Logs(), "333333333333") {
		t.Errorf("%d calls were made; logs:\n%s", calls, w.Logs())
	}

	w.CreateCluster(member, "eu-west-1", "shop", prod)
	w.Settle()

	w.wantInArgoCD("shop-222222222222-eu-west-1")
}

func TestTheMembersRoleIsEnoughFromANewClusterToItsLeaving(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.enroll(state.Ready, "connections: [eu], rancher: {}")
	arn := w.CreateCluster(member, "eu-west-1", "shop", prod)
	w.Settle()
	w.enroll(state.Ready, "connections: [eu], "+both, "onDelete: destroy")
	w.wantInArgoCD("shop-222222222222-eu-west-1")
	w.wantInRancher("shop-222222222222-eu-west-1")

	w.Delete(fleet)
	w.Await(fleet, state.Deleted)

	creator := []string{"arn:aws:iam::" + member + ":role/builder"}
	if cluster, _ := w.EKS.Cluster(arn); !slices.Equal(cluster.Entries, creator) || len(cluster.API.List("ServiceAccount", "kube-system")) > 0 {
		t.Errorf("the cluster still has the access entries %v, or Argo CD's service account", cluster.Entries)
	}
}

func TestTransientTroubleLateInARunIsOutwaited(t *testing.T) {
	w := newWorld(t)
	w.add("shop")
	held := w.Faults.On("argocd", "CreateCluster").Hold()
	w.Apply(enrollment(byRole))
	w.Reach(held)
	w.AwaitRecord(fleet, func(r *state.Record) bool { return r.Lease != nil && r.Waited > 60 })

	// The first look that finds the child Ready cannot list the account.
	listing := w.Faults.On("eks", "ListClusters").Hold()
	w.Reach(listing)
	held.Release()
	w.Await(resource.AddressOf("argocd.Cluster", own("shop")), state.Ready)
	failed := w.Faults.On("eks", "ListClusters").Fail(http.StatusBadRequest, "ClientException")
	listing.Release()
	w.Settle()

	w.wantStatus(fleet, state.Ready)
	if asked := w.Outcomes(fleet, events.ActionNeeded); len(failed.Hits()) != 1 || len(asked) > 0 {
		t.Errorf("%d listings failed, and a person was asked: %v", len(failed.Hits()), asked)
	}
}

func TestASweepSendsTheOutcomeThatARunCouldNot(t *testing.T) {
	w := newWorld(t)
	w.Faults.On("events", "PutEvents").Where(func(c faults.Call) bool { return c.Function == "finish" || c.Function == "fleet-poll-state" }).Always().Fail(http.StatusForbidden, "AccessDeniedException")
	w.Apply(enrollment(byRole))
	w.AwaitRecord(fleet, func(r *state.Record) bool { return r.Status() == state.Ready })
	w.add("shop")

	w.Sweep()

	w.AwaitOutcome(fleet, events.ResourceReady)
}

func TestAnEventIsOnlyAHint(t *testing.T) {
	w := newWorld(t)
	alive := w.add("shop")
	w.enroll(state.Ready, byRole, "onDelete: destroy")
	w.Settle()
	w.Faults.Forget()

	for detailType, arn := range map[string]string{"EKS Cluster Deletion Succeeded": alive.ARN, "EKS Cluster Creation Succeeded": alive.ARN + "-never-made"} {
		w.check(nil, w.PutEvent(t.Context(), "default", sim.Event{
			Source: "aws.eks", DetailType: detailType, Account: sandbox.Account, Region: sandbox.Region, Resources: []string{arn}, Detail: json.RawMessage("{}"),
		}))
	}
	w.Settle()

	// All that is written is that an event has come.
	isOtherWrite := func(c faults.Call) bool {
		return !strings.Contains(c.Operation, "Get") && !strings.Contains(c.Body, `"heard"`)
	}
	if looks := w.Faults.On("eks", "DescribeCluster").Count(); looks != 2 || slices.ContainsFunc(w.Faults.On("dynamodb", "*Item*").Calls(), isOtherWrite) {
		t.Errorf("%d looks, want 2; writes = %v", looks, w.Writes())
	}
}

func TestAnAccountThatDeniesAccessIsReportedAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.AddMember("eu", member, "eu-west-1")
	w.EditConnection("aws/eu", func(s *connection.Settings) { s.ExternalID = "mistaken" })
	w.EKS.Add(member, "eu-west-1", "shop", prod)
	w.add("first")

	w.enroll(state.Waiting, "connections: [eu, default], "+byRole)
	w.add("second")
	w.sweep()

	w.wantInArgoCD(own("first"), own("second"))
	w.wantStatus(fleet, state.Waiting, "connection eu (account "+member, "denies access")
	if got := w.Output(fleet, "unreachableConnections"); got != `["eu"]` {
		t.Errorf("unreachableConnections = %s", got)
	}
	if findings := w.Inspect("fleet", apiv1.Inspection{Check: "aws/eu"}).Checks; len(findings) != 1 || findings[0].OK || !strings.Contains(findings[0].Message, "external id") {
		t.Errorf("findings = %v", findings)
	}
	w.wantQuietSweep()

	w.AddMember("eu", member, "eu-west-1")
	w.sweep()

	w.wantStatus(fleet, state.Ready, "3 clusters")
}

func TestAnEnrollmentThatCannotWorkIsRefusedOffline(t *testing.T) {
	for document, want := range map[string]string{
		enrollment(""):                                                                        "give argocd, rancher or both",
		enrollment(both + ", connections: []"):                                                "spec.connections",
		enrollment(both + ", maxRemovals: -1"):                                                "spec.maxRemovals",
		enrollment(`argocd: {roleArn: "arn:aws:iam::{id}:role/argocd"}`):                      "{account}",
		enrollment(`argocd: {roleArn: "arn:aws:iam::{account}:role/*"}`):                      "{account}",
		enrollment(both + ", createAccessEntries: false, enableAccessEntries: true"):          "spec.enableAccessEntries",
		enrollment("argocd: {project: Platform}"):                                             "spec.argocd.project",
		enrollment("argocd: {}, rancher: "):                                                   "spec.rancher: has no value",
		"kind: eks.Enrollment\nname: a\nspec:\n  matchTags:\n  rancher: {}":                   "spec.matchTags: has no value, which is ambiguous",
		`{"kind": "eks.Enrollment", "name": "a", "spec": {"matchTags": null, "rancher": {}}}`: "spec.matchTags: has no value, which is ambiguous",
		enrollment(both, "import: x"):                                                         "adoptExisting",
		enrollment(both, "readOnly: true"):                                                    "readOnly",
		"{kind: eks.Enrollment, name: a, spec: {rancher: {}, labelsFromTags: [a b, a-b]}}":    "would both become the label a-b",
	} {
		_, err := resource.Reader{Kinds: catalog.Kinds()}.ReadText("fleet.yaml", []byte(document))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q, for\n%s", err, want, document)
		}
	}
}
