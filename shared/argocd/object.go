package argocd

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
)

// tree is decoded JSON. Objects are written as trees so that fields which Muster does not know stay.
type tree = map[string]any

// as reads a tree as a type. What does not fit is left empty.
func as[T any](value any) (typed T) {
	_ = json.Unmarshal(encode.JSON(value), &typed)
	return typed
}

func textAt(t tree, path ...string) string {
	text, _ := diff.At(t, path).(string)
	return text
}

func treeAt(t tree, path ...string) tree {
	inner, _ := diff.At(t, path).(tree)
	return inner
}

// live is a project, a repository, credentials, an Application or an ApplicationSet, as it is in Argo CD.
type live struct {
	id string
	// fields has the shape of a document's spec, with finalizers as keys. It holds no secret.
	fields tree
	// shown, unless it is nil, lists the only fields that the server gives back.
	shown []string
	// secrets names the secret fields that have a value, in a hub.
	secrets []string
	// inherits says that the API showed it with a template's credentials.
	inherits bool

	name, namespace, uid string
	created              time.Time
	terminating          bool
	// set names the ApplicationSet that generated it.
	set    string
	status objectStatus
	// raw is the whole object, if it was read alone.
	raw tree
}

// objectStore is where one Argo CD keeps its objects: behind its API, or in its hub.
type objectStore interface {
	registry
	// readObjects gives those that have one of some ids, whole. It may give others too.
	readObjects(ctx context.Context, r *row, ids []string) ([]*live, error)
	// listObjects gives those that keeps accepts. What the caller may not see is left out.
	listObjects(ctx context.Context, r *row, keeps func(*live) bool) ([]*live, error)
	// checkShown fails unless reads show every object of a kind, at least within a project.
	checkShown(ctx context.Context, r *row, project string) error
	// writeObject makes an object if old is nil. A secret field that is absent is kept where
	// that is possible, and one that is empty is removed.
	writeObject(ctx context.Context, r *row, id string, old *live, fields tree) error
	deleteObject(ctx context.Context, r *row, o *live, how removalMode) error
	// checkAdmin names the rights that the five kinds lack.
	checkAdmin(context.Context) []provider.Check
}

// removalMode is what becomes of an Application's resources.
type removalMode string

const (
	leaveResources  removalMode = ""
	deleteResources removalMode = "cascade"
	// abandon also skips the delete hooks, which could never run.
	abandon removalMode = "abandon"
)

func (k cluster) objectStore(ctx context.Context, c connection.Connection) (objectStore, error) {
	if c.Hub != nil {
		return k.openHub(ctx, c)
	}
	return k.openAPI(ctx, c)
}

// manifest is the part of a Kubernetes object that Muster reads.
type manifest struct {
	Metadata metav1.ObjectMeta
	Spec     tree
	Status   objectStatus
}

func (m manifest) live() *live {
	meta := m.Metadata
	o := &live{
		id: meta.Name, fields: tree{}, name: meta.Name, namespace: meta.Namespace, uid: string(meta.UID),
		created: meta.CreationTimestamp.Time, terminating: meta.DeletionTimestamp != nil, status: m.Status,
	}
	maps.Copy(o.fields, m.Spec)
	o.fields["metadata"] = diff.Tree(tree{"labels": meta.Labels, "annotations": meta.Annotations, "finalizers": keysFor(meta.Finalizers)})
	for _, owner := range meta.OwnerReferences {
		if owner.Kind == kindSet {
			o.set = owner.Name
		}
	}
	return o
}

// keysFor turns finalizers into keys, as controllers add their own to the list.
func keysFor(finalizers []string) tree {
	keys := tree{}
	for _, f := range finalizers {
		keys[f] = true
	}
	return keys
}

func finalizersIn(fields tree) []string {
	return slices.Sorted(maps.Keys(treeAt(fields, "metadata", "finalizers")))
}

// manifestWith gives the object that holds some fields, and all else that old has.
func (r *row) manifestWith(name string, old *live, fields tree) tree {
	whole, metadata := tree{"apiVersion": argoAPIVersion, "kind": r.crd}, tree{"name": name}
	maps.Copy(whole, valueOf(old).raw)
	maps.Copy(metadata, treeAt(whole, "metadata"))
	metadata["labels"], metadata["annotations"] = treeAt(fields, "metadata", "labels"), treeAt(fields, "metadata", "annotations")
	metadata["finalizers"] = finalizersIn(fields)
	spec := maps.Clone(fields)
	delete(spec, "metadata")
	whole["metadata"], whole["spec"] = metadata, spec
	return diff.Tree(whole)
}

func (o *live) annotation(key string) string { return textAt(o.fields, "metadata", "annotations", key) }

func (o *live) shows(field string) bool { return o.shown == nil || slices.Contains(o.shown, field) }

// projectIn names the project that Argo CD checks rights against.
func (r *row) projectIn(fields tree) string {
	if r.name == kindSet {
		return textAt(fields, "template", "spec", "project")
	}
	return textAt(fields, "project")
}

// repositoryID joins what Argo CD tells repositories apart by.
func repositoryID(address, project string) string {
	return strings.TrimSuffix(address+"|"+project, "|")
}

func splitRepositoryID(id string) (address, project string) {
	address, project, _ = strings.Cut(id, "|")
	return address, project
}

// key is the same for all the spellings of an id.
func (r *row) key(id string) string {
	if !r.isSecret() {
		return id
	}
	address, project := splitRepositoryID(id)
	return repositoryID(canonicalRepo(address), project)
}

func (r *row) outputsOf(o *live) any {
	address, project := splitRepositoryID(o.id)
	switch named := (objectOutputs{o.id, o.id}); r.name {
	case kindApplication:
		return applicationOutputs{named, o.status.Sync.Status, o.status.Health.Status, o.status.Sync.Revision}
	case kindRepository:
		return repositoryOutputs{o.id, address, project}
	case kindCredentials:
		return credentialsOutputs{o.id, address}
	default:
		return named
	}
}
