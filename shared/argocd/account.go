package argocd

import (
	"context"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
)

const rbacGroup = "rbac.authorization.k8s.io"

// account is Argo CD's service account in one cluster. Its first token Secret, its
// roles and its bindings have its name.
type account struct {
	client          *kube.Client
	namespace, name string
}

func accountIn(client *kube.Client, id string) account {
	namespace, name, _ := strings.Cut(id, "/")
	return account{client, namespace, name}
}

func (a account) id() string { return a.namespace + "/" + a.name }

func (a account) ref(kind string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: kind, Namespace: a.namespace, Name: a.name}
}

func (a account) roleRefs(scope string) (role, binding kube.Ref) {
	role = kube.Ref{APIVersion: rbacGroup + "/v1", Kind: "Role", Namespace: scope, Name: a.name}
	if scope == clusterWide {
		role.Kind = "ClusterRole"
	}
	binding = role
	binding.Kind += "Binding"
	return role, binding
}

// make makes the account an administrator of each scope. Any Secret comes early, so that
// Kubernetes fills it in while the roles are made.
func (a account) make(ctx context.Context, scopes []string, mark provider.Mark, secrets ...kube.Object) error {
	objects := append([]kube.Object{object(a.ref("ServiceAccount"), nil)}, secrets...)
	for _, scope := range scopes {
		objects = append(objects, a.roleObjects(scope)...)
	}
	for _, o := range objects {
		annotations := map[string]string{provider.HolderKey: mark.Holder()}
		maps.Copy(annotations, o.GetAnnotations())
		o.SetAnnotations(annotations)
		if _, err := a.client.Apply(ctx, o); err != nil {
			return withRemedy(err, o)
		}
	}
	return nil
}

func withRemedy(err error, of kube.Object) error {
	isAccount := of.GetKind() == "ServiceAccount"
	switch {
	case apierrors.IsNotFound(err) && isAccount:
		return failure.Finalf("%w; make the namespace first, or change spec.systemNamespace", err)
	case apierrors.IsNotFound(err):
		return failure.Finalf("%w; make the namespace first, or take it out of spec.namespaces", err)
	case apierrors.IsForbidden(err) && isAccount && failure.IsFinal(err):
		return failure.Finalf("%w; or, if the cluster lets nobody write in %s, as GKE Autopilot does, set spec.systemNamespace", err, of.GetNamespace())
	}
	return err
}

func (a account) roleObjects(scope string) []kube.Object {
	role, binding := a.roleRefs(scope)
	all := []string{"*"}
	rules := []map[string]any{{"apiGroups": all, "resources": all, "verbs": all}}
	if scope == clusterWide {
		rules = append(rules, map[string]any{"nonResourceURLs": all, "verbs": all})
	}
	return []kube.Object{
		object(role, map[string]any{"rules": rules}),
		object(binding, map[string]any{
			"roleRef":  map[string]string{"apiGroup": rbacGroup, "kind": role.Kind, "name": a.name},
			"subjects": []map[string]string{{"kind": "ServiceAccount", "namespace": a.namespace, "name": a.name}},
		}),
	}
}

// removeAccounts kills the tokens first, so that little is at stake if the rest fails.
// Kubernetes deletes the Secrets of later tokens with their account.
func removeAccounts(ctx context.Context, client *kube.Client, ids, scopes []string) error {
	for _, id := range ids {
		a := accountIn(client, id)
		if err := a.delete(ctx, a.ref("Secret"), a.ref("ServiceAccount")); err != nil {
			return err
		}
		if err := a.removeRoles(ctx, scopes); err != nil {
			return err
		}
	}
	return nil
}

func (a account) removeRoles(ctx context.Context, scopes []string) error {
	for _, scope := range scopes {
		role, binding := a.roleRefs(scope)
		if err := a.delete(ctx, binding, role); err != nil {
			return err
		}
	}
	return nil
}

func (a account) delete(ctx context.Context, refs ...kube.Ref) error {
	for _, ref := range refs {
		err := a.client.Delete(ctx, ref)
		if apierrors.IsForbidden(err) {
			// A cluster that refused to make an object refuses to delete it too.
			if _, found, readErr := a.client.Get(ctx, ref); readErr == nil && !found {
				continue
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func object(ref kube.Ref, fields map[string]any) kube.Object {
	o := &unstructured.Unstructured{Object: fields}
	o.SetAPIVersion(ref.APIVersion)
	o.SetKind(ref.Kind)
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return o
}
