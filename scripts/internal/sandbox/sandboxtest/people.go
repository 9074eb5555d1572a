package sandboxtest

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Holding configures clients that act as a role with one of the offered policies.
func (w *World) Holding(level apiv1.Level) aws.Config { return w.AsRole("person-" + string(level)) }

// AsRole configures clients that act as a role. The end of its name picks its policy.
func (w *World) AsRole(name string) aws.Config {
	cfg := w.AWS()
	cfg.Credentials = credentials.StaticCredentialsProvider{Value: w.IAM.Issue(RoleARN(name))}
	return cfg
}

// RoleARN names a role of the deployment's account.
func RoleARN(name string) string { return "arn:aws:iam::" + sandbox.Account + ":role/" + name }

// Audit lists an address's entries of the audit log or, given none, all of them.
func (w *World) Audit(address resource.Address) (entries []state.Entry) {
	w.t.Helper()
	for logged, err := range w.Store.Audit(w.t.Context(), engine.AuditQuery{Address: address}) {
		w.check(err)
		entries = append(entries, logged.Entries...)
	}
	return entries
}
