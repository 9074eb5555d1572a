package argocd

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/shell"
)

const argoAPIVersion = "argoproj.io/v1alpha1"

// hub is the registry of cluster Secrets in the cluster that Argo CD runs in.
type hub struct {
	client    *kube.Client
	namespace string
	vault     *secrets.Vault
}

func (k cluster) openHub(ctx context.Context, c connection.Connection) (*hub, error) {
	client, err := k.reachHub(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("reach the hub of connection %s: %w", c.Key(), err)
	}
	client.SkipDiscovery("v1", "Secret", "secrets")
	client.SkipDiscovery(argoAPIVersion, "Application", "applications")
	client.SkipDiscovery(argoAPIVersion, "ApplicationSet", "applicationsets")
	client.SkipDiscovery(argoAPIVersion, "AppProject", "appprojects")
	return &hub{client, cmp.Or(c.Hub.Namespace, defaultNamespace), k.services.Secrets}, nil
}

func (k cluster) reachHub(ctx context.Context, c connection.Connection) (*kube.Client, error) {
	if c.Hub.EKSCluster != "" {
		// Sweeps and plans come this way too, so it must make no access entry.
		eks := &kube.EKSAccess{ClusterName: c.Hub.EKSCluster, Connection: c.Hub.EKSConnection, CreateAccessEntries: new(false)}
		return k.reach.Open(ctx, kube.Target{Access: kube.Access{EKS: eks}})
	}
	kubeconfig, err := k.hubKubeconfig(ctx, c)
	if err != nil {
		return nil, err
	}
	return k.reach.OpenKubeconfig(kubeconfig)
}

// kubeconfigNote lets the reads of one look, plan or sweep share a hub's kubeconfig.
type kubeconfigNote struct {
	sync.Mutex
	text string
}

func (k cluster) hubKubeconfig(ctx context.Context, c connection.Connection) (string, error) {
	note := provider.Note[kubeconfigNote](ctx, string(c.Key()))
	note.Lock()
	defer note.Unlock()
	if note.text != "" {
		return note.text, nil
	}
	credentials, err := k.services.Credentials(ctx, c)
	if err == nil && credentials.Kubeconfig == "" {
		return "", failure.Finalf("give it hub.eksCluster or a kubeconfig, with: muster connect argocd %s -f FILE", shell.Quote(c.Name))
	}
	note.text = credentials.Kubeconfig
	return note.text, err
}

func (h *hub) secret(name string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: h.namespace, Name: name}
}

// read gets Secrets by name, and leaves out those that are absent or declare no cluster.
func (h *hub) read(ctx context.Context, names ...string) (entries []*entry, err error) {
	for _, name := range names {
		secret, found, err := h.client.Get(ctx, h.secret(name))
		if err != nil {
			return nil, err
		}
		if found && secret.GetLabels()[secretTypeLabel] == "cluster" {
			entries = append(entries, entryOf(secret))
		}
	}
	return entries, nil
}

// Kubernetes cannot filter by what a Secret holds, but most have the name that Argo CD gives them.
func (h *hub) list(ctx context.Context, f filter) ([]*entry, error) {
	if f.server != "" {
		if entries, err := h.read(ctx, secretName(f.server)); err != nil || len(entries) == 1 && entries[0].Server == f.server {
			return entries, err
		}
	}
	var entries []*entry
	err := h.client.Each(ctx, h.secret(""), secretTypeLabel+"=cluster", func(secret kube.Object) {
		if e := entryOf(secret); f.keeps == nil || f.keeps(e) {
			entries = append(entries, e)
		}
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// Kubernetes refuses a list outright, and never shows a part of one.
func (h *hub) checkVisible(context.Context, string) error { return nil }

func (h *hub) checkAbsent(context.Context, string) error { return nil }

func (h *hub) create(ctx context.Context, e *entry) error {
	secret := object(h.secret(secretName(e.Server)), nil)
	// With this annotation, a delete in Argo CD removes the credentials too.
	secret.SetAnnotations(map[string]string{managedByAnnotation: "argocd.argoproj.io"})
	fields := []string{"server", "name", "namespaces", "clusterResources", "project", "shard"}
	if !isARN(e.Server) {
		fields = append(fields, "config")
	}
	err := h.client.Create(ctx, h.filled(secret, e, fields))
	if apierrors.IsNotFound(err) {
		return h.noNamespace()
	}
	return err
}

func (h *hub) noNamespace() error {
	return failure.Finalf("the hub at %s has no namespace %s; set the connection's hub.namespace to the one that Argo CD runs in", h.client.Server, h.namespace)
}

func (h *hub) update(ctx context.Context, e *entry, fields []string) error {
	return h.client.Replace(ctx, h.filled(e.secret.DeepCopy(), e, fields))
}

func (h *hub) remove(ctx context.Context, e *entry) error {
	return h.client.Delete(ctx, h.secret(e.secretName()))
}

func (h *hub) applications(ctx context.Context, _ applicationQuery) ([]application, error) {
	return listArgo[application](ctx, h, "Application")
}

func (h *hub) applicationSets(ctx context.Context) ([]appset.Set, bool, error) {
	sets, err := listArgo[appset.Set](ctx, h, "ApplicationSet")
	if errors.Is(err, kube.ErrRefused) {
		return nil, false, nil
	}
	return sets, true, err
}

// listArgo lists one of Argo CD's own kinds.
func listArgo[T any](ctx context.Context, h *hub, name string) ([]T, error) {
	kind := kube.Ref{APIVersion: argoAPIVersion, Kind: name}
	found, err := h.client.List(ctx, kind, "")
	if errors.Is(err, kube.ErrRefused) { // rights within Argo CD's namespace are enough
		kind.Namespace = h.namespace
		found, err = h.client.List(ctx, kind, "")
	}
	if apierrors.IsNotFound(err) { // the hub has no such kind
		return nil, nil
	}
	items := make([]T, len(found))
	for i, o := range found {
		if err := json.Unmarshal(encode.JSON(o.Object), &items[i]); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", name, o.GetName(), err)
		}
	}
	return items, err
}

func (h *hub) check(ctx context.Context) []provider.Check {
	entries, err := h.list(ctx, filter{})
	if err == nil {
		_, err = h.applications(ctx, applicationQuery{})
	}
	if err == nil {
		// A namespace that does not exist lists as empty. The right to read it is not demanded.
		if _, found, readErr := h.client.Get(ctx, kube.Ref{APIVersion: "v1", Kind: "Namespace", Name: h.namespace}); readErr == nil && !found {
			err = h.noNamespace()
		}
	}
	if err != nil {
		return []provider.Check{{Message: err.Error()}}
	}
	checks := []provider.Check{{OK: true, Message: fmt.Sprintf("the hub at %s shows %d cluster Secrets in namespace %s", h.client.Server, len(entries), h.namespace)}}
	if _, all, err := h.applicationSets(ctx); err != nil {
		checks = append(checks, provider.Check{Message: err.Error()})
	} else if !all {
		checks = append(checks, provider.Check{OK: true, Message: "its user may not list applicationsets in that namespace, so " + heldOnDoubt})
	}
	return checks
}

// entryOf reads a Secret as Argo CD does.
func entryOf(secret kube.Object) *entry {
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	text := func(key string) string {
		decoded, _ := base64.StdEncoding.DecodeString(data[key])
		return string(decoded)
	}
	e := &entry{
		Server: trimServer(text("server")), Name: text("name"), Project: text("project"), ClusterResources: text("clusterResources") == "true",
		Namespaces: strings.Fields(strings.ReplaceAll(text("namespaces"), ",", " ")),
		Labels:     secret.GetLabels(), Annotations: secret.GetAnnotations(), secret: secret,
	}
	if shard, err := strconv.ParseInt(text("shard"), 10, 64); err == nil {
		e.Shard = &shard
	}
	_ = json.Unmarshal([]byte(text("config")), &e.Config) // a broken one shows as missing credentials
	delete(e.Labels, secretTypeLabel)
	return e
}

// filled gives secret the labels, the annotations and the named fields of e.
func (h *hub) filled(secret kube.Object, e *entry, fields []string) kube.Object {
	values := map[string]string{
		"server": e.Server, "name": e.Name, "namespaces": strings.Join(e.Namespaces, ","), "project": e.Project,
		"shard": "", "clusterResources": "", "config": string(encode.JSON(e.Config)),
	}
	h.vault.Conceal(values["config"])
	if e.Shard != nil {
		values["shard"] = strconv.FormatInt(*e.Shard, 10)
	}
	if e.ClusterResources {
		values["clusterResources"] = "true"
	}
	for key, value := range values {
		switch {
		case !slices.Contains(fields, key):
		case value == "":
			unstructured.RemoveNestedField(secret.Object, "data", key)
		default:
			_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) // data is a map, or absent
		}
	}
	labels, annotations := maps.Clone(e.Labels), maps.Clone(e.Annotations)
	labels[secretTypeLabel] = "cluster"
	if by, ok := secret.GetAnnotations()[managedByAnnotation]; ok {
		annotations[managedByAnnotation] = by
	}
	secret.SetLabels(labels)
	secret.SetAnnotations(annotations)
	return secret
}

// secretName is the name that Argo CD itself would pick, so that a create
// through its API meets this Secret instead of doubling it.
func secretName(server string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(server))
	host := hostOf(server)
	if isARN(server) {
		host = slug(server[strings.LastIndex(server, "/")+1:], 100)
	}
	return fmt.Sprintf("cluster-%s-%d", strings.NewReplacer(":", "-", "_", "-").Replace(strings.ToLower(strings.TrimSuffix(host, "."))), hash.Sum32())
}
