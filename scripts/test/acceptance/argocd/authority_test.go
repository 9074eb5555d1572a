package argocd

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/internal/sim/eks"
	"github.com/muster/muster/shared/state"
)

// survivesActivation has the successor CA sign, and reports whether Argo CD trusts it and the outgoing one.
func (w *world) survivesActivation(c eks.Cluster) bool {
	w.check(w.EKS.ActivateCA(c.ARN))
	now, _ := w.EKS.Cluster(c.ARN)
	trusted := w.servers.Stored(c.Endpoint).TLS.CAData
	return !bytes.Equal(now.SigningCA, c.SigningCA) && bytes.Contains(trusted, now.SigningCA) && bytes.Contains(trusted, c.SigningCA)
}

func TestASweepSendsEKSsNewCAOnAndRepairsNothing(t *testing.T) {
	for name, spec := range map[string]string{"with a role": withRole, "with a token": throughEKS} {
		t.Run(name, func(t *testing.T) {
			w := standIn(t)
			c := w.inEKS()
			w.ready(spec + ", metadata: {labels: {env: prod}}")
			token := w.token()
			w.tamper("labels", sim.Cluster{Labels: texts{"env": "by-hand"}})
			w.check(w.EKS.AppendCA(c.ARN))
			w.swept()
			w.equal("both CAs are trusted; the token and labels", []any{w.survivesActivation(c), w.token(), w.entry(w.server).Labels}, []any{true, token, texts{"env": "by-hand"}})
			w.swept()
			w.restsInASweep()
		})
	}
}

func TestAFleetsCAsAreReadInTurnsAndAllByDrift(t *testing.T) {
	w := standIn(t)
	const size, cycle = 14, 7
	var fleet []eks.Cluster
	for i := range size {
		fleet = append(fleet, w.addEKS(fmt.Sprint("c", i)))
	}
	w.Apply("{kind: eks.Enrollment, name: all, spec: {argocd: {roleArn: 'arn:aws:iam::" + sandbox.Account + ":role/argocd'}}}")
	w.Await("eks.Enrollment/all", state.Ready)
	w.Settle()
	for _, c := range fleet[1:] {
		w.check(w.EKS.AppendCA(c.ARN))
	}

	// The sweeps keep to the middle of their ten minutes.
	const period = 10 * time.Minute
	w.ShiftClock(time.Until(time.Now().Truncate(period).Add(period / 2)))
	reads := w.Faults.On("eks", "DescribeCluster").From("argocd-sweep")
	w.Faults.Forget()
	for range cycle {
		w.ShiftClock(period)
		w.swept()
	}
	w.equal("the sweeps' reads of EKS, and of secrets", []int{reads.Count(), w.Faults.On("secretsmanager", "GetSecretValue").From("argocd-sweep").Containing("/inputs/").Count()}, []int{size, 0})
	for _, c := range fleet[1:] {
		w.equal("Argo CD trusts both CAs of "+c.ARN, w.survivesActivation(c), true)
	}

	w.check(w.EKS.AppendCA(fleet[0].ARN))
	w.muster(0, "drift")
	w.equal("reads, and trust, after muster drift", []any{reads.Count(), w.survivesActivation(fleet[0])}, []any{2 * size, true})
}
