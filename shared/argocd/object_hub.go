package argocd

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

func (h *hub) ref(r *row, name string) kube.Ref {
	if r.isSecret() {
		return h.secret(name)
	}
	return kube.Ref{APIVersion: argoAPIVersion, Kind: r.crd, Namespace: h.namespace, Name: name}
}

func secretKey(field string) string {
	if field == "repo" {
		return "url"
	}
	return field
}

func (r *row) fromHub(object kube.Object) (*live, error) {
	var m manifest
	if err := json.Unmarshal(encode.JSON(object.Object), &m); err != nil {
		return nil, fmt.Errorf("read %s %s: %w", r.name, object.GetName(), err)
	}
	o := m.live()
	if !r.isSecret() {
		return o, nil
	}
	delete(treeAt(o.fields, "metadata", "labels"), secretTypeLabel)
	delete(treeAt(o.fields, "metadata", "annotations"), lastAppliedAnnotation) // it holds the credentials
	for _, f := range r.storedFields() {
		text := secretValue(object.Object, f.Name)
		switch number, _ := strconv.ParseFloat(text, 64); {
		case text == "":
		case f.Type.Shape == resource.SecretText:
			o.secrets = append(o.secrets, f.Name)
		case f.Type.Shape == resource.Boolean:
			o.fields[f.Name], _ = strconv.ParseBool(text)
		case f.Type.Shape == resource.Integer:
			o.fields[f.Name] = number
		default:
			o.fields[f.Name] = text
		}
	}
	o.id = repositoryID(textAt(o.fields, r.urlField), textAt(o.fields, "project"))
	return o, nil
}

func secretValue(secret tree, field string) string {
	decoded, _ := base64.StdEncoding.DecodeString(textAt(secret, "data", secretKey(field)))
	return string(decoded)
}

// storedFields are those that are keys of the Secret.
func (r *row) storedFields() (fields []resource.Field) {
	for _, f := range r.spec().Fields {
		if f.Name != "metadata" && (f.Name != "url" || r.urlField == "url") {
			fields = append(fields, f)
		}
	}
	return fields
}

func (h *hub) readObjects(ctx context.Context, r *row, ids []string) (found []*live, err error) {
	if r.isSecret() {
		// A Secret can have any name, so only a list shows which one holds a URL.
		return h.someObjects(ctx, r, true, func(*live) bool { return true })
	}
	for _, id := range ids {
		object, exists, err := h.client.Get(ctx, h.ref(r, id))
		if err != nil {
			return nil, err
		}
		if exists {
			o, err := r.fromHub(object)
			if err != nil {
				return nil, err
			}
			o.raw, found = object.Object, append(found, o)
		}
	}
	return found, nil
}

func (h *hub) listObjects(ctx context.Context, r *row, keeps func(*live) bool) ([]*live, error) {
	return h.someObjects(ctx, r, false, keeps)
}

func (h *hub) someObjects(ctx context.Context, r *row, whole bool, keeps func(*live) bool) (found []*live, unreadable error) {
	selector := ""
	if r.isSecret() {
		selector = secretTypeLabel + "=" + r.secretType
	}
	err := h.client.Each(ctx, h.ref(r, ""), selector, func(object kube.Object) {
		if o, err := r.fromHub(object); err != nil {
			unreadable = err
		} else if keeps(o) {
			if found = append(found, o); whole {
				o.raw = object.Object
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return found, unreadable
}

func (h *hub) checkShown(context.Context, *row, string) error { return nil }

func (h *hub) writeObject(ctx context.Context, r *row, id string, old *live, fields tree) error {
	written := &unstructured.Unstructured{}
	if r.isSecret() {
		written = h.secretWith(r, id, old, fields)
	} else {
		written.Object = r.manifestWith(id, old, fields)
	}
	written.SetNamespace(h.namespace)
	if old != nil {
		return h.client.Replace(ctx, written)
	}
	err := h.client.Create(ctx, written)
	if apierrors.IsNotFound(err) {
		return failure.Finalf("%w; check that Argo CD is installed in the hub, in the connection's hub.namespace", err)
	}
	return err
}

func (h *hub) secretWith(r *row, id string, old *live, fields tree) kube.Object {
	metadata := as[Metadata](fields["metadata"])
	labels, annotations := map[string]string{secretTypeLabel: r.secretType}, map[string]string{}
	maps.Copy(labels, metadata.Labels)
	maps.Copy(annotations, metadata.Annotations)
	secret := &unstructured.Unstructured{Object: diff.Tree(valueOf(old).raw)}
	if old == nil {
		// Under the name that Argo CD would pick, a create through its API meets this Secret instead of doubling it.
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(strings.Replace(id, "|", "", 1)))
		secret = object(h.secret(fmt.Sprint(r.secretPrefix, "-", hash.Sum32())), nil)
		annotations[managedByAnnotation] = "argocd.argoproj.io"
	}
	secret.SetLabels(labels)
	secret.SetAnnotations(annotations)
	for _, f := range r.storedFields() {
		value, given := fields[f.Name]
		text, isText := value.(string)
		if !isText {
			text = string(encode.JSON(value))
		}
		switch path := []string{"data", secretKey(f.Name)}; {
		case !given && r.isSecretField(f.Name):
			h.vault.Conceal(secretValue(secret.Object, f.Name))
		case isBlank(value):
			setAt(secret.Object, path, nil)
		default:
			setAt(secret.Object, path, base64.StdEncoding.EncodeToString([]byte(text)))
		}
	}
	return secret
}

func (h *hub) deleteObject(ctx context.Context, r *row, o *live, how removalMode) error {
	if fields := withoutFinalizers(o.fields, how); r.name == kindApplication && len(finalizersIn(fields)) < len(finalizersIn(o.fields)) {
		if err := h.writeObject(ctx, r, o.id, o, fields); err != nil {
			return err
		}
	}
	return h.client.Delete(ctx, h.ref(r, o.name))
}

func (h *hub) checkAdmin(ctx context.Context) (checks []provider.Check) {
	for _, r := range objectRows() {
		group := "argoproj.io"
		if r.name == kindCredentials {
			continue // it shares the rights of repositories
		} else if r.isSecret() {
			group = ""
		}
		missing, err := h.client.MissingVerbs(ctx, h.namespace, group, r.plural, "get", "list", "create", "update", "delete")
		if err != nil {
			return append(checks, provider.Check{Message: err.Error()})
		}
		if len(missing) > 0 {
			checks = append(checks, provider.Check{Message: fmt.Sprintf("the connection is marked admin, and %s needs its user to %s %s in the hub's namespace %s",
				r.Name(), strings.Join(missing, ", "), r.plural, h.namespace)})
		}
	}
	if len(checks) > 0 {
		return checks
	}
	return []provider.Check{{OK: true, Message: "its user may write projects, repositories, Applications and ApplicationSets"}}
}
