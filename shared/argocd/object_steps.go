package argocd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// The steps of every kind but argocd.Cluster.
const (
	StepWriteObject  = "write-object"
	StepDeleteObject = "delete-object"
)

type objectArgs struct {
	ID     string `json:"id"`
	Create bool   `json:"create,omitempty"`
	// OnlyUnseen leaves the fields that the server shows as they are.
	OnlyUnseen bool        `json:"onlyUnseen,omitempty"`
	How        removalMode `json:"how,omitempty"`
	ForTeam    bool        `json:"forTeam,omitempty"`
}

func (k objectKind) Do(ctx context.Context, step provider.Step, s *objectSubject) error {
	return provider.WithArgs(step, func(args objectArgs) error {
		store, err := k.argo.objectStore(ctx, s.Connection)
		if err != nil {
			return err
		}
		if args.Create {
			return k.create(ctx, store, s, args)
		}
		found, err := store.readObjects(ctx, k.row, []string{args.ID})
		if err != nil {
			return err
		}
		switch o := k.newLook(ctx, store, found).at(s, args.ID); {
		case o == nil && step.Name == StepDeleteObject:
			return nil
		case o == nil || o.digest() != s.Memory.Basis:
			// Its consequences, and a team's right to it, were judged on what the look saw.
			return failure.NoEffect(fmt.Errorf("the %s %s was changed meanwhile", k.name, args.ID))
		case step.Name == StepDeleteObject:
			return store.deleteObject(ctx, k.row, o, args.How)
		default:
			args.OnlyUnseen = args.OnlyUnseen || step.UpkeepOnly
			return k.change(ctx, store, s, o, args)
		}
	})
}

func (r *row) create(ctx context.Context, store objectStore, s *objectSubject, args objectArgs) error {
	fields := r.desired(s.Spec)
	setAt(fields, diff.Path{"metadata", "annotations", provider.MarkKey}, s.Mark.Nonce)
	setAt(fields, diff.Path{"metadata", "annotations", provider.HolderKey}, s.Mark.Holder())
	if address, project := splitRepositoryID(args.ID); r.isSecret() {
		fields[r.urlField], fields["project"] = address, project
	}
	s.Memory.Sent = nil
	err := r.send(ctx, store, s, nil, fields, args)
	if err == nil && r.isSecret() {
		s.Memory.Made = append(s.Memory.Made, args.ID)
	}
	return err
}

func (r *row) change(ctx context.Context, store objectStore, s *objectSubject, o *live, args objectArgs) error {
	delta := r.deltaOf(s, o)
	if args.OnlyUnseen {
		delta.changes = nil
	}
	fields := withChanges(o.fields, delta.changes)
	for field, value := range r.desired(s.Spec) {
		if r.isUnseen(o, field) {
			fields[field] = value
		}
	}
	for _, f := range r.spec().Fields {
		// A team could otherwise send credentials that are not its own through a proxy that is.
		if r.isSecretField(f.Name) && fields[f.Name] == nil && (args.ForTeam || s.Memory.Sent[f.Name] != "") {
			fields[f.Name] = ""
		}
	}
	if r.name == kindProject {
		keepRoleTokens(o.fields, fields)
	}
	for _, field := range delta.unsent {
		// If the reply is lost, the server may hold either value.
		s.Memory.Sent.Record(field, "unknown")
	}
	return r.send(ctx, store, s, o, fields, args)
}

// send fills in the secrets, and writes.
func (r *row) send(ctx context.Context, store objectStore, s *objectSubject, old *live, fields tree, args objectArgs) error {
	if spec := as[repositoryAccess](s.Spec); r.isSecret() && args.ForTeam && spec.inherits() && (spec.Type == "" || spec.Type == "git") {
		// Git ignores a user without a password, and Argo CD then lends it no template that is added later.
		fields["username"] = "anonymous"
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !r.isSecretField(field) || fields[field] == "" {
			continue
		}
		ref := as[resource.Secret](fields[field])
		text, err := s.ReadSecret(ctx, ref)
		if err != nil {
			return err
		}
		if trimValue(text) == "" {
			return failure.Finalf("secret %s is empty; store its value with: %s", ref.FromSecret, ref.SetCommand())
		}
		// An editor's newline would be part of a password, and OpenSSH refuses a key without one.
		if text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"); strings.HasPrefix(text, "-----BEGIN") {
			text += "\n"
		}
		fields[field] = text
	}
	err := store.writeObject(ctx, r, args.ID, old, fields)
	if err == nil {
		s.Memory.Sent = r.stampsOf(s)
	}
	return err
}

// keepRoleTokens carries over the tokens that Argo CD has issued for a project's roles, which it keeps inside them.
func keepRoleTokens(old, fields tree) {
	tokens := map[string]any{}
	for _, role := range as[[]tree](old["roles"]) {
		tokens[textAt(role, "name")] = role["jwtTokens"]
	}
	roles, _ := fields["roles"].([]any)
	for _, role := range roles {
		if role, ok := role.(tree); ok {
			setAt(role, diff.Path{"jwtTokens"}, tokens[textAt(role, "name")])
		}
	}
}

// withoutFinalizers takes off those that would have Argo CD do more than a removal asks for.
func withoutFinalizers(fields tree, how removalMode) tree {
	fields = diff.Tree(fields)
	maps.DeleteFunc(treeAt(fields, "metadata", "finalizers"), func(f string, _ any) bool {
		return how != deleteResources && isResourcesFinalizer(f) || how == abandon && isHookFinalizer(f)
	})
	return fields
}
