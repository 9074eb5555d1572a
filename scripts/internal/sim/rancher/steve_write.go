package rancher

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Each type's shape: a type's name, a list of one shape, or an object whose keys end in "!" if they are
// required, "*" standing for any key. They follow Rancher's CRDs and, for machines, Terraform's provider.
//
//go:embed steve-fields.json
var steveFieldList []byte

var steveFields = sync.OnceValue(func() map[string]Object { return unmarshal[map[string]Object](steveFieldList) })

// prune drops unknown fields without a word and refuses wrong types, as Kubernetes does.
func (s *Server) prune(shape, value any, path string) (any, error) {
	wrongType := invalid("Invalid", "", "%s: Invalid value: wrong type", path)
	switch shape := shape.(type) {
	case []any:
		list, ok := value.([]any)
		if !ok {
			return nil, wrongType
		}
		pruned := make([]any, len(list))
		for i, item := range list {
			var err error
			if pruned[i], err = s.prune(shape[0], item, path); err != nil {
				return nil, err
			}
		}
		return pruned, nil
	case Object:
		if object, ok := value.(Object); ok {
			return s.pruneObject(shape, object, path)
		}
		return nil, wrongType
	}
	actual := "other"
	switch value.(type) {
	case string:
		actual = "string"
	case bool:
		actual = "boolean"
	case json.Number:
		actual = "integer"
	}
	if shape != "any" && shape != actual {
		return nil, wrongType
	}
	return value, nil
}

func (s *Server) pruneObject(shape, object Object, path string) (Object, error) {
	for key := range shape {
		if name, required := strings.CutSuffix(key, "!"); required && object[name] == nil {
			return nil, invalid("Invalid", "", "%s.%s: Required value", path, name)
		}
	}
	pruned := Object{}
	for name, value := range object {
		keys := []string{name, name + "!", "*"}
		i := slices.IndexFunc(keys, func(key string) bool { return shape[key] != nil })
		if i < 0 || value == nil || slices.Contains(s.switches.UnknownFields, path+"."+name) {
			continue
		}
		var err error
		if pruned[name], err = s.prune(shape[keys[i]], value, path+"."+name); err != nil {
			return nil, err
		}
	}
	return pruned, nil
}

// readSteve turns a request's whole object into the one to store.
func (s *Server) readSteve(k *steveKind, body, metadata, old Object) (Object, error) {
	o, err := s.pruneObject(steveFields()[k.id], body, k.id)
	if err != nil {
		return nil, err
	}
	texts := Object{"*": "string"}
	sent, err := s.pruneObject(Object{"labels": texts, "annotations": texts}, child(body, "metadata"), "metadata")
	if err != nil {
		return nil, err
	}
	delete(metadata, "labels")
	delete(metadata, "annotations")
	maps.Copy(metadata, sent)
	o["metadata"] = metadata
	if err := checkMetadata(metadata); err != nil || k.admit == nil {
		return o, err
	}
	return o, k.admit(o, old)
}

func (s *Server) steveCreate(c *call, k *steveKind, namespace string) (reply, error) {
	name := text(c.body, "metadata", "name")
	if prefix := text(c.body, "metadata", "generateName"); name == "" && prefix != "" {
		name = prefix + randomName(5)
	}
	if problems := validation.IsDNS1123Subdomain(name); problems != nil {
		return reply{}, invalid("Invalid", "", "metadata.name: Invalid value: %q: %s", name, problems[0])
	}
	metadata := Object{"name": name}
	if k.namespaced {
		namespace = cmp.Or(namespace, text(c.body, "metadata", "namespace"))
		// Rancher keeps a namespace for each cluster in its own.
		ofCluster := c.clusterID == localCluster && s.find("cluster", namespace) != nil
		if metadata["namespace"] = namespace; s.find("namespace", c.key(namespace)) == nil && !ofCluster {
			return reply{}, notFound("namespaces", namespace)
		}
	}
	// Unlike an update, a create is not translated: Kubernetes reads type, and drops _type.
	c.body["_type"] = c.body["type"]
	o, err := s.readSteve(k, c.body, metadata, nil)
	if err != nil {
		return reply{}, err
	}
	if s.find(StevePrefix+k.id, c.key(steveID(o))) != nil {
		return reply{}, alreadyExists(k.resource(), name)
	}
	if k.owned {
		ensure(o, "metadata", "annotations")[fieldPrefix+"creatorId"] = c.userID
	}
	r := s.insertSteve(c.clusterID, k.id, o)
	if k.stored != nil {
		k.stored(c, r, nil)
	}
	return reply{http.StatusCreated, k.render(c, r)}, nil
}

func steveID(o Object) string {
	return strings.TrimPrefix(text(o, "metadata", "namespace")+"/"+text(o, "metadata", "name"), "/")
}

func (s *Server) insertSteve(clusterID, typeID string, o Object) *record {
	maps.Copy(o, Object{"id": steveID(o), "clusterId": clusterID, "namespaceId": text(o, "metadata", "namespace")})
	maps.Copy(child(o, "metadata"), Object{"uid": uuid.NewString(), "creationTimestamp": timestamp(time.Now()), "generation": 1})
	r := s.all(StevePrefix+typeID).add(clusterID+"/"+steveID(o), o)
	s.setSteveState(r, "active", settled, "")
	return r
}

type progress int

const (
	settled progress = iota
	busy
	failed
)

func (s *Server) setSteveState(r *record, name string, p progress, message string) {
	child(r.Object, "metadata")["state"] = Object{"name": name, "transitioning": p == busy, "error": p == failed, "message": message}
	s.bump(r)
}

func (s *Server) bump(r *record) {
	s.revision++
	child(r.Object, "metadata")["resourceVersion"] = strconv.Itoa(s.revision)
}

func (s *Server) steveUpdate(c *call, k *steveKind, r *record) (reply, error) {
	old, body := r.Object, c.body
	if c.method == http.MethodPatch {
		// Older releases take a merge patch for a strategic one, which custom resources do not support.
		if strings.Contains(k.apiVersion, "cattle.io") && (s.legacy() || c.header.Get("Content-Type") != "application/merge-patch+json") {
			return reply{}, refuse(http.StatusUnsupportedMediaType, "UnsupportedMediaType", "the body of the request was in an unknown format")
		}
		body = mergePatch(clone(old), c.body)
	}
	switch text(body, "metadata", "resourceVersion") {
	case "":
		return reply{}, refuse(http.StatusInternalServerError, "ServerError", "metadata.resourceVersion is required for update")
	case text(old, "metadata", "resourceVersion"):
	default:
		return reply{}, refuse(http.StatusConflict, "Conflict", "Operation cannot be fulfilled on %s %q: the object has been modified", k.resource(), r.id())
	}
	o, err := s.readSteve(k, body, clone(child(old, "metadata")), old)
	if err != nil {
		return reply{}, err
	}
	for _, field := range []string{"id", "clusterId", "namespaceId", "status"} {
		if old[field] != nil {
			o[field] = old[field]
		}
	}
	if generation, _ := dig(old, "metadata", "generation").(int); !reflect.DeepEqual(o["spec"], old["spec"]) {
		child(o, "metadata")["generation"] = generation + 1
	}
	r.Object = o
	s.bump(r)
	if k.stored != nil {
		k.stored(c, r, old)
	}
	return reply{http.StatusOK, k.render(c, r)}, nil
}

// mergePatch applies RFC 7386.
func mergePatch(into, patch Object) Object {
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(into, name)
		case Object:
			mergePatch(ensure(into, name), value)
		default:
			into[name] = value
		}
	}
	return into
}

func (s *Server) steveDelete(c *call, k *steveKind, r *record) reply {
	if !k.finalized {
		s.drop(r)
		return reply{status: http.StatusNoContent}
	}
	r.Object["removed"] = true
	child(r.Object, "metadata")["deletionTimestamp"] = timestamp(time.Now())
	s.setSteveState(r, "removing", busy, "")
	s.after(s.switches.ControllerDelay, r, func() { s.drop(r) })
	return reply{http.StatusOK, k.render(c, r)}
}

func checkUnchanged(o, old Object, reason string, fields ...string) error {
	for _, field := range fields {
		if old != nil && !reflect.DeepEqual(o[field], old[field]) {
			return invalid("Invalid", "", "%s: Forbidden: %s", strings.TrimPrefix(field, "_"), reason)
		}
	}
	return nil
}

func admitData(o, old Object) error {
	for key := range child(o, "data") {
		if problems := validation.IsConfigMapKey(key); problems != nil {
			return invalid("Invalid", "", "data[%s]: Invalid value: %s", key, problems[0])
		}
	}
	if !isTrue(old, "immutable") {
		return nil
	}
	return checkUnchanged(o, old, "field is immutable when `immutable` is set", "data", "immutable")
}

func admitSecret(o, old Object) error {
	o["_type"] = cmp.Or(text(o, "_type"), "Opaque")
	return cmp.Or(foldStringData(o), admitData(o, old), checkUnchanged(o, old, "field is immutable", "_type"))
}

func admitStorageClass(o, old Object) error {
	for field, options := range map[string][]string{"reclaimPolicy": {"Delete", "Retain"}, "volumeBindingMode": {"Immediate", "WaitForFirstConsumer"}} {
		if o[field] = cmp.Or(text(o, field), options[0]); !slices.Contains(options, text(o, field)) {
			return invalid("Invalid", "", "%s: Unsupported value: %q", field, o[field])
		}
	}
	return checkUnchanged(o, old, "updates are forbidden", "provisioner", "parameters", "reclaimPolicy", "volumeBindingMode")
}
