package proof_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
)

// It runs alone, as its last sweep has a deadline.
func TestAFleetTooLargeForOneBatchIsJudgedAsAWhole(t *testing.T) {
	const fleet = 40
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	w.PutSecret("muster/inputs/token", "cluster-token")
	sick, _, _ := w.Store.Connection(t.Context(), "argocd/default")
	sick.Name = "sick"
	w.Connect(sick, connection.Credentials{Token: w.ArgoCD.Token})
	server := func(i int) string { return fmt.Sprintf("https://c%02d.example.com", i) }
	const document = "{kind: argocd.Cluster, name: c%02d, connection: %s, onDrift: repair, spec: {server: '%s', project: a, metadata: {annotations: {pad: %s}}, config: {bearerToken: {fromSecret: muster/inputs/token}}}}"
	w.Apply(fmt.Sprintf(document, 0, "sick", server(0), "x"))
	for i := 1; i <= fleet; i++ {
		w.Apply(fmt.Sprintf(document, i, "default", server(i), strings.Repeat("x", 190<<10)))
	}
	w.Settle()
	tamper := func(places ...int) {
		for _, i := range places {
			w.ArgoCD.Edit(server(i), func(c *argocd.Cluster) { c.Project = "tampered" })
		}
	}

	// Six are more than a fifth of the first batch, and less than a fifth of all.
	tamper(1, 2, 3, 4, 5, 6)
	w.Faults.Forget()
	if report := w.Sweep(); report.Checked != fleet+1 || len(report.Started) != 6 {
		t.Errorf("the sweep found %+v, want six repairs", report)
	}
	if lists := w.Faults.On("argocd", "ListClusters").From("argocd-sweep").Count(); lists < 3 {
		t.Fatalf("%d lists: the fleet fits one batch, so this test shows nothing", lists)
	}
	w.Settle()

	// Ten are too many, although no one batch has more than five.
	tamper(1, 2, 3, 4, 5, 36, 37, 38, 39, 40)
	began := time.Now()
	if report := w.Sweep(); len(report.Held) != 10 || len(report.Started) > 0 {
		t.Errorf("the sweep found %+v, want ten repairs held and none started", report)
	}

	// The race detector slows a sweep many times over.
	ample := 5 + 3*int(time.Since(began).Seconds())
	hung := w.Faults.On("secretsmanager", "GetSecretValue").Containing("argocd/sick").Where(func(c faults.Call) bool { return c.Function == "argocd-sweep" }).Always().Hold()
	defer hung.Release()
	w.RestartFunctions()
	var report apiv1.SweepReport
	if w.Invoke(functions.DriftSweep, apiv1.SweepRequest{Whole: true, Seconds: ample}, &report); report.Checked != fleet || len(report.Errors) != 1 {
		t.Errorf("beside a connection that hangs, the sweep checked %d, with the errors %q", report.Checked, report.Errors)
	}
}
