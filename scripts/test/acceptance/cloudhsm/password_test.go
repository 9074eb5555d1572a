package cloudhsm_test

import (
	"slices"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/ssm"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
)

func TestNoDocumentMayReferToTheAdminPassword(t *testing.T) {
	w := newWorld(t)
	arn := w.reach(document("hsmCount: 1", activated), state.Ready).AdminPassword
	for i, reference := range []string{
		`{"fromResource": "cloudhsm.Cluster/payments", "output": "adminPassword"}`,
		`{"fromSecret": "` + arn + `"}`,
		`{"fromSecret": "` + secrets.NameOf(arn) + `"}`,
	} {
		w.Send(events.ApplyRequested, `{"kind": "argocd.Cluster", "name": "prod", "spec": {"server": "https://prod.example.com", "config": {"bearerToken": `+reference+`}}}`)
		w.Eventually("the document is rejected", func() bool { return len(w.Outcomes("", events.RequestRejected)) > i })
		equal(w, "field", w.Outcomes("", events.RequestRejected)[i].Field, "spec.config.bearerToken")
	}

	// Behind the door, neither the vault nor the roles would give it.
	_, err := secrets.New(w.AWS(), w.Prefix, "").Read(t.Context(), resource.Secret{FromSecret: arn})
	equal(w, "the vault refuses", err != nil, true)
	for _, system := range all.Systems() {
		for _, f := range system.Package().Functions {
			policy := w.IAM.Role("arn:aws:iam::" + sandbox.Account + ":role/" + w.Prefix + "-" + f.Name + "-" + sandbox.Region).Policy
			equal(w, f.Name+" may read it", iam.Allows(policy, iam.Access{Action: "secretsmanager:GetSecretValue", Resource: arn}),
				slices.Contains([]string{"cloudhsm-activate", "cloudhsm-run-as-admin", "cloudhsm-inherit-passwords"}, f.Name))
		}
	}
}

func TestAnInstanceReadsAPasswordOnlyWhileItActivatesThatCluster(t *testing.T) {
	w := newWorld(t)
	canRead := func() bool {
		script := w.hsm.SSM.Commands()[0].Script
		return w.hsm.Instance.Run(sim.Caller{Account: sandbox.Account, Region: sandbox.Region}, script).Stderr == ""
	}
	broken := w.hsm.Instance
	broken.Run = func(sim.Caller, string) ssm.Result { return ssm.Result{ExitCode: 1, Stderr: "out of disk"} }
	w.hsm.SSM.PutInstance(broken)
	w.reach(document("hsmCount: 1", activated), state.Failed, "out of disk")
	equal(w, "readable after a failure", canRead(), false)

	w.hsm.SSM.PutInstance(w.hsm.Instance)
	w.retry()
	w.checkPassword(w.await(payments, state.Ready, "ACTIVE").AdminPassword)
	equal(w, "readable after the activation", canRead(), false)
}
