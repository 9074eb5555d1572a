package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

// The steps. Only StepAddCluster and StepRevokeAccess go into the cluster itself.
const (
	StepRegister     = "register"
	StepUpdate       = "update"
	StepAddCluster   = "add-cluster"
	StepDeregister   = "deregister"
	StepRevokeAccess = "revoke-access"
)

// writeArgs are the arguments of the steps that create or update an entry.
type writeArgs struct {
	Server string `json:"server"`
	Create bool   `json:"create,omitempty"`
	// From is the server of the entry that a create replaces.
	From string `json:"from,omitempty"`
	// Config sends the hidden fields.
	Config bool `json:"config,omitempty"`
	// OnlyHidden leaves every other field as it is.
	OnlyHidden bool `json:"onlyHidden,omitempty"`
	// Token, if set, is all that StepAddCluster does.
	Token tokenTask `json:"token,omitempty"`
}

func (k cluster) Do(ctx context.Context, step provider.Step, s *subject) error {
	switch followProxy(s); step.Name {
	case StepRegister, StepUpdate, StepAddCluster:
		return provider.WithArgs(step, func(args writeArgs) error {
			args.OnlyHidden = args.OnlyHidden || step.UpkeepOnly && !args.Create
			if args.Token != "" {
				return keepTrying(s, args, k.tendToken(ctx, s, args))
			}
			if step.Name == StepAddCluster {
				return k.addCluster(ctx, s, args)
			}
			return k.write(ctx, s, args, issued{})
		})
	case StepDeregister:
		return provider.WithArgs(step, func(server string) error { return k.deregister(ctx, s, server) })
	case StepRevokeAccess:
		return provider.WithArgs(step, func(server string) error { return k.revokeAccess(ctx, s, server) })
	}
	return failure.Finalf("argocd.Cluster has no step %q", step.Name)
}

// write creates or updates the entry at args.Server.
func (k cluster) write(ctx context.Context, s *subject, args writeArgs, from issued) error {
	r, err := k.registry(ctx, s.Connection)
	if err != nil {
		return err
	}
	e, err := startingPoint(ctx, r, s, args)
	if err != nil {
		return err
	}
	want := desiredStateOf(s, s.Memory.Location)
	changes := want.changesTo(e, s.Memory.Set)
	if args.OnlyHidden {
		changes = nil
	}
	if touches(changes, "config") && !args.Config {
		return failure.NoEffect(fmt.Errorf("the config of %s was changed meanwhile", e.Server))
	}
	fields := want.write(e, changes)

	var sent provider.Stamps
	if args.Config && !managed(s) {
		if err := k.writeHidden(ctx, s, &e.Config, from); err != nil {
			return err
		}
		sent = desiredStamps(s, s.Memory.Location, from.record.stamp())
		e.Annotations[sentAnnotation] = sent.Digest()
		fields = append(fields, "config", "annotations")
	}
	if args.Create || e.mark() == "" && !imported(s) && len(fields) > 0 {
		e.Annotations[provider.MarkKey], e.Annotations[provider.HolderKey] = s.Mark.Nonce, s.Mark.Holder()
		fields = append(fields, "annotations")
	}

	switch {
	case args.Create:
		err = r.create(ctx, e)
	case len(fields) > 0:
		err = unlessMissing(ctx, r, e, r.update(ctx, e, sortedSet(fields)))
	}
	switch {
	case err == nil && args.Config:
		s.ID, s.Memory.Sent, s.Memory.Refused = cmp.Or(s.ID, e.Server), sent, false
	case err == nil && len(fields) > 0 && s.Connection.Hub == nil && heldGrant(s, e) != nil:
		s.Memory.Checked = s.Now // Argo CD tries the token before it stores anything
	case errors.Is(err, errTargetRefuses) && !args.Config && s.Spec.authenticates():
		// The credentials that Argo CD holds are dead, so the next step sends the document's.
		s.Memory.Refused = true
		return failure.NoEffect(err)
	}
	return err
}

// startingPoint is the entry that a write changes. A new server inherits the
// old one's fields, but not its credentials or CA.
func startingPoint(ctx context.Context, r registry, s *subject, args writeArgs) (*entry, error) {
	if args.Create && args.From == "" {
		return (&entry{Server: args.Server, Name: s.Memory.Name}).editable(), nil
	}
	server := cmp.Or(args.From, args.Server)
	e, err := reread(ctx, r, server)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, failure.NoEffect(fmt.Errorf("%s was deregistered meanwhile", server))
	}
	e = e.editable()
	if args.Create {
		e.Server, e.Config = args.Server, entryConfig{ProxyURL: e.Config.ProxyURL, DisableCompression: e.Config.DisableCompression}
		delete(e.Annotations, lastAppliedAnnotation) // in a hub, it holds the old credentials
	}
	return e, nil
}

func (k cluster) deregister(ctx context.Context, s *subject, server string) error {
	r, err := k.registry(ctx, s.Connection)
	if err != nil {
		return err
	}
	if h, isHub := r.(*hub); isHub && s.Memory.Removing != "" {
		return h.client.Delete(ctx, h.secret(s.Memory.Removing))
	}
	e, err := reread(ctx, r, server)
	if err != nil || e == nil {
		return err
	}
	return unlessMissing(ctx, r, e, r.remove(ctx, e))
}

// unlessMissing settles a 403, which Argo CD gives for a missing right and for a missing cluster alike.
func unlessMissing(ctx context.Context, r registry, e *entry, err error) error {
	if !errors.Is(err, errDenied) {
		return err
	}
	if still, listErr := reread(ctx, r, e.Server); still == nil {
		return cmp.Or(listErr, failure.NoEffect(fmt.Errorf("%s was deregistered meanwhile", e.Server)))
	}
	return err
}
