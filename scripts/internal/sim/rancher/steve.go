package rancher

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// StevePrefix goes before a /v1 type where the stand-in's own methods take a type, as /v3 has a secret too.
const StevePrefix = "v1/"

const (
	configMapType    = "configmap"
	secretType       = "secret"
	storageClassType = "storage.k8s.io.storageclass"
	repoType         = "catalog.cattle.io.clusterrepo"
	appType          = "catalog.cattle.io.app"
	operationType    = "catalog.cattle.io.operation"
	provisioningType = "provisioning.cattle.io.cluster"
	settingType      = "management.cattle.io.setting"
	proxyConfigType  = "management.cattle.io.clusterproxyconfig"
	claimType        = "persistentvolumeclaim"
	machineConfigs   = "rke-machine-config.cattle.io."
)

// steveKind is a Kubernetes kind as Steve serves it.
type steveKind struct {
	id, apiVersion, kind string
	namespaced           bool
	// owned objects can be made by any standard user, who then sees only their own.
	owned bool
	// readOnly objects are written by Rancher, or by the charts that it installs, alone.
	readOnly bool
	// admit checks and completes an object before it is stored; old is nil on a create.
	admit     func(o, old Object) error
	stored    func(c *call, r *record, old Object)
	refresh   func(r *record)
	finalized bool
	actions   map[string]actionFunc
	links     map[string]actionFunc
}

// steveKind returns nil for a type that the cluster does not have.
func (s *Server) steveKind(clusterID, id string) *steveKind {
	driver := strings.TrimSuffix(strings.TrimPrefix(id, machineConfigs), "config")
	provisions := clusterID == localCluster && !s.legacy()
	var k steveKind
	switch {
	case id == configMapType:
		k = steveKind{apiVersion: "v1", kind: "ConfigMap", namespaced: true, admit: admitData}
	case id == secretType:
		k = steveKind{apiVersion: "v1", kind: "Secret", namespaced: true, admit: admitSecret}
	case id == storageClassType:
		k = steveKind{apiVersion: "storage.k8s.io/v1", kind: "StorageClass", admit: admitStorageClass}
	case id == repoType:
		k = s.repoKind()
	case id == appType:
		k = steveKind{apiVersion: catalogVersion, kind: "App", namespaced: true, readOnly: true, actions: map[string]actionFunc{"uninstall": s.uninstall}}
	case id == operationType:
		k = steveKind{apiVersion: catalogVersion, kind: "Operation", namespaced: true, readOnly: true}
	case id == claimType:
		k = steveKind{apiVersion: "v1", kind: "PersistentVolumeClaim", namespaced: true, readOnly: true}
	case id == "namespace":
		k = steveKind{apiVersion: "v1", kind: "Namespace", readOnly: true}
	case id == "persistentvolume":
		k = steveKind{apiVersion: "v1", kind: "PersistentVolume", readOnly: true}
	case id == "apiextensions.k8s.io.customresourcedefinition":
		k = steveKind{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", readOnly: true}
	case id == settingType && clusterID == localCluster:
		k = steveKind{apiVersion: "management.cattle.io/v3", kind: "Setting", readOnly: true}
	case id == proxyConfigType && provisions:
		k = steveKind{apiVersion: "management.cattle.io/v3", kind: "ClusterProxyConfig", namespaced: true, admit: s.admitProxyConfig}
	case id == provisioningType && provisions:
		k = s.provisioningKind()
	case strings.HasPrefix(id, machineConfigs) && steveFields()[id] != nil && provisions && s.object("nodeDriver", driver)["state"] == "active":
		k = steveKind{apiVersion: machineConfigs[:len(machineConfigs)-1] + "/v1", kind: strings.ToUpper(driver[:1]) + driver[1:] + "Config", namespaced: true, owned: true}
	default:
		return nil
	}
	k.id = id
	return &k
}

func (s *Server) routeSteve(c *call, clusterID string, path []string) (reply, error) {
	c.scope, c.clusterID = steveScope, clusterID
	if c.path[0] == "k8s" {
		if err := s.reachCluster(c, clusterID); err != nil {
			return reply{}, err
		}
	}
	if len(path) == 0 {
		return reply{http.StatusOK, Object{"id": "v1", "type": "apiRoot", "links": Object{"self": c.root(), "schemas": c.root() + "/schemas"}}}, nil
	}
	if path[0] == "schemas" {
		return s.steveSchemas(c, path[1:])
	}
	k := cmp.Or(s.steveKind(clusterID, path[0]), s.steveKind(clusterID, strings.TrimSuffix(path[0], "s")), s.steveKind(clusterID, strings.TrimSuffix(path[0], "es")))
	// Steve has no schema for what the caller has no right to, and says nothing about a type without one.
	if k == nil || !s.mayUse(c, k) || spend(&s.switches.LateSchemaCalls) {
		return reply{status: http.StatusNotFound}, nil
	}
	id := strings.Join(path[1:], "/")
	switch collection := id == "" || k.namespaced && len(path) == 2; {
	case k.readOnly && c.method != http.MethodGet && !c.query.Has("action"):
		return reply{}, notAllowed("Method %s not supported", c.method)
	case collection && c.method == http.MethodGet:
		return s.steveList(c, k, id), nil
	case collection && c.method == http.MethodPost:
		return s.steveCreate(c, k, id)
	}
	r := s.find(StevePrefix+k.id, c.key(id))
	if setting := s.object("setting", id); k.id == settingType && setting != nil {
		r = &record{Object: Object{"id": id, "metadata": Object{"name": id}, "value": setting["value"], "default": setting["default"]}}
	}
	if !k.shows(c, r) {
		return reply{}, forbidden(c, "get", k.resource(), path[len(path)-1])
	}
	if r == nil {
		return reply{}, notFound(k.resource(), path[len(path)-1])
	}
	return s.serveSteveObject(c, k, r)
}

func (s *Server) mayUse(c *call, k *steveKind) bool {
	if k.owned {
		return c.admin || s.hasGlobalRole(c.userID, "user")
	}
	return c.admin || s.member(c.userID, c.clusterID, "", writing)
}

// shows is false for another user's object, and for one that is not there, as the right to it comes and goes with it.
func (k *steveKind) shows(c *call, r *record) bool {
	return c.admin || !k.owned || r != nil && text(r.Object, "metadata", "annotations", fieldPrefix+"creatorId") == c.userID
}

func (k *steveKind) resource() string {
	group, _, _ := strings.Cut(k.apiVersion, "v1")
	return strings.TrimSuffix(pluralOf(strings.ToLower(k.kind))+"."+strings.TrimSuffix(group, "/"), ".")
}

func (s *Server) serveSteveObject(c *call, k *steveKind, r *record) (reply, error) {
	if k.refresh != nil {
		k.refresh(r)
	}
	switch action, link := k.actions[c.query.Get("action")], k.links[c.query.Get("link")]; {
	case c.method == http.MethodGet && link != nil:
		body, err := link(c, r)
		return reply{http.StatusOK, body}, err
	case c.method == http.MethodGet:
		return reply{http.StatusOK, k.render(c, r)}, nil
	case c.method == http.MethodPost && action != nil:
		body, err := action(c, r)
		return reply{http.StatusCreated, body}, err
	case c.method == http.MethodPut || c.method == http.MethodPatch:
		return s.steveUpdate(c, k, r)
	case c.method == http.MethodDelete:
		return s.steveDelete(c, k, r), nil
	}
	return reply{}, invalid("InvalidAction", "", "Invalid action: %s", c.query.Get("action"))
}

func (k *steveKind) render(c *call, r *record) Object {
	shown := maps.Clone(r.Object)
	delete(shown, "clusterId")
	delete(shown, "namespaceId")
	delete(shown, "removed")
	delete(shown, HelmValues)
	self := c.root() + "/" + pluralOf(k.id) + "/" + r.id()
	links, actions := Object{"self": self, "update": self, "remove": self}, Object{}
	for name := range k.links {
		links[name] = self + "?link=" + name
	}
	for name := range k.actions {
		actions[name] = self + "?action=" + name
	}
	maps.Copy(shown, Object{"type": k.id, "apiVersion": k.apiVersion, "kind": k.kind, "links": links, "actions": actions})
	return shown
}

func (s *Server) steveList(c *call, k *steveKind, namespace string) reply {
	limit, _ := strconv.Atoi(c.query.Get("limit"))
	limit = min(cmp.Or(max(limit, 0), maxLimit), cmp.Or(s.switches.PageSize, maxLimit))
	filter, wanted, _ := strings.Cut(c.query.Get("filter"), "=")
	page := Object{"type": "collection", "resourceType": k.id, "revision": strconv.Itoa(s.revision), "links": Object{"self": c.root() + "/" + k.id}}
	data := []Object{}
	for _, r := range s.all(StevePrefix+k.id).where("clusterId", c.clusterID) {
		if !k.shows(c, r) || r.id() <= c.query.Get("continue") || namespace != "" && r.Object["namespaceId"] != namespace ||
			filter != "" && text(r.Object, strings.Split(filter, ".")...) != wanted {
			continue
		}
		if len(data) == limit {
			page["continue"] = data[limit-1]["id"]
			break
		}
		if k.refresh != nil {
			k.refresh(r)
		}
		data = append(data, k.render(c, r))
	}
	page["data"], page["count"] = data, len(data)
	return reply{http.StatusOK, page}
}

func (s *Server) steveSchemas(c *call, path []string) (reply, error) {
	data := []Object{}
	for _, id := range append(slices.Sorted(maps.Keys(steveFields())), appType, operationType, settingType) {
		k := s.steveKind(c.clusterID, id)
		if k == nil || !s.mayUse(c, k) {
			continue
		}
		described := Object{
			"id": id, "type": "schema", "pluralName": pluralOf(id), "attributes": Object{"kind": k.kind, "namespaced": k.namespaced},
			"links":             Object{"self": c.root() + "/schemas/" + id, "collection": c.root() + "/" + pluralOf(id)},
			"collectionMethods": []string{"GET", "POST"}, "resourceMethods": []string{"GET", "PUT", "PATCH", "DELETE"},
		}
		if len(path) > 0 && path[0] == id {
			return reply{http.StatusOK, described}, nil
		}
		data = append(data, described)
	}
	if len(path) > 0 {
		return reply{}, refuse(http.StatusNotFound, "NotFound", "no such schema")
	}
	return reply{http.StatusOK, Object{"type": "collection", "resourceType": "schema", "data": data}}, nil
}
