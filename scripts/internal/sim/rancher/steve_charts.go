package rancher

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

const (
	catalogVersion = "catalog.cattle.io/v1"
	// LatestChart is the newest version of every chart.
	LatestChart = "2.0.0"
)

// repoKind downloads nothing. A repository whose host starts with "unreachable." fails, and any other holds every
// chart in every version, but: a chart whose name starts with "missing" is not there, one that starts with "broken"
// fails to install, and one that starts with "rancher-" is Rancher's own and needs its CRD chart.
func (s *Server) repoKind() steveKind {
	return steveKind{
		apiVersion: catalogVersion, kind: "ClusterRepo", stored: s.download,
		actions: map[string]actionFunc{"install": s.install, "upgrade": s.install},
		links: map[string]actionFunc{"info": func(c *call, r *record) (any, error) {
			chart, err := chartIn(r, c.query.Get("chartName"), c.query.Get("version"))
			return Object{"chart": chart, "values": Object{}}, err
		}},
	}
}

func (s *Server) download(_ *call, r *record, old Object) {
	if old == nil {
		r.Object["status"] = Object{}
	}
	s.soon(r, func() {
		address := cmp.Or(text(r.Object, "spec", "gitRepo"), text(r.Object, "spec", "url"))
		condition := Object{"type": "Downloaded", "status": "True"}
		if strings.HasPrefix(address, "oci://") {
			condition["type"] = "OCIDownloaded"
		}
		status := Object{"observedGeneration": dig(r.Object, "metadata", "generation"), "conditions": []any{condition}}
		r.Object["status"] = status
		// The type's comment says PEM, but every client parses one certificate in DER.
		bundle, _ := base64.StdEncoding.DecodeString(text(r.Object, "spec", "caBundle"))
		_, badBundle := x509.ParseCertificate(bundle)
		switch parsed, err := url.Parse(address); {
		case dig(r.Object, "spec", "enabled") == false:
			delete(status, "conditions")
		case len(bundle) > 0 && badBundle != nil:
			condition["status"], condition["message"] = "False", badBundle.Error()
			s.setSteveState(r, "downloading", failed, badBundle.Error())
		case err != nil || parsed.Host == "" || strings.HasPrefix(parsed.Host, "unreachable."):
			condition["status"], condition["message"] = "False", "dial tcp: no such host"
			s.setSteveState(r, "downloading", failed, text(condition, "message"))
		default:
			status["indexConfigMapName"] = r.id() + "-0"
			s.setSteveState(r, "active", settled, "")
		}
	})
}

func (s *Server) addBuiltInRepo(clusterID string) {
	const name = "rancher-charts"
	if s.find(StevePrefix+repoType, clusterID+"/"+name) == nil {
		s.insertSteve(clusterID, repoType, Object{
			"metadata": Object{"name": name}, "spec": Object{"gitRepo": "https://git.rancher.io/charts", "gitBranch": "release"},
			"status": Object{"observedGeneration": 1, "indexConfigMapName": name + "-0", "conditions": []any{Object{"type": "Downloaded", "status": "True"}}},
		})
	}
}

func chartIn(repo *record, name, version string) (Object, error) {
	if text(repo.Object, "status", "indexConfigMapName") == "" {
		return nil, notFound("configmaps", "")
	}
	if name == "" || strings.HasPrefix(name, "missing") {
		return nil, refuse(http.StatusNotFound, "NotFound", "no chart name found")
	}
	annotations := Object{}
	if strings.HasPrefix(name, "rancher-") && !strings.HasSuffix(name, "-crd") {
		annotations = Object{"catalog.cattle.io/certified": "rancher", "catalog.cattle.io/auto-install": name + "-crd=match"}
	}
	return Object{"name": name, "version": cmp.Or(version, LatestChart), "annotations": annotations}, nil
}

// install is also upgrade, as Rancher runs "helm upgrade --install" for both.
func (s *Server) install(c *call, repo *record) (any, error) {
	namespace := cmp.Or(text(c.body, "namespace"), "default")
	var releases []Object
	for _, item := range items(c.body, "charts") {
		release, _ := item.(Object)
		chart, err := chartIn(repo, text(release, "chartName"), text(release, "version"))
		if err != nil {
			return nil, err
		}
		maps.Copy(child(chart, "annotations"), child(release, "annotations"))
		release["chart"] = chart
		releases = append(releases, release)
	}
	s.addNamespace(c.clusterID, namespace, strings.ReplaceAll(text(c.body, "projectId"), "/", ":"))
	return s.operate(c, namespace, func() bool {
		for _, release := range releases {
			if strings.HasPrefix(text(release, "chartName"), "broken") {
				return false
			}
			s.release(c.clusterID, namespace, repo.id(), release)
		}
		return true
	}), nil
}

func (s *Server) release(clusterID, namespace, repo string, release Object) {
	name := cmp.Or(text(release, "releaseName"), text(release, "chartName")+"-"+randomName(5))
	app := s.find(StevePrefix+appType, clusterID+"/"+namespace+"/"+name)
	if app == nil {
		app = s.insertSteve(clusterID, appType, Object{"metadata": Object{"name": name, "namespace": namespace}})
	}
	// Helm keeps the last values when it is given none.
	if len(child(release, "values")) > 0 || isTrue(release, "resetValues") {
		app.Object[HelmValues] = child(release, "values")
	}
	resources := []any{Object{"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "namespace": namespace}}
	if isTrue(app.Object, HelmValues, "persistence", "enabled") {
		resources = append(resources, Object{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": name, "namespace": namespace})
	}
	revision, _ := dig(app.Object, "spec", "version").(int)
	app.Object["spec"] = Object{
		"name": name, "namespace": namespace, "version": revision + 1, "resources": resources,
		"chart": Object{"metadata": release["chart"]}, "info": Object{"status": "deployed"},
	}
	if s.legacy() {
		child(app.Object, "spec")["values"] = app.Object[HelmValues]
	} else {
		ensure(app.Object, "metadata", "labels")["catalog.cattle.io/cluster-repo-name"] = repo
	}
	s.setSteveState(app, "deployed", settled, "")
}

// HelmValues is the field of a stored app that holds its release's values. Only 2.5 shows them, as spec.values.
const HelmValues = "helmValues"

func (s *Server) uninstall(c *call, app *record) (any, error) {
	return s.operate(c, text(app.Object, "namespaceId"), func() bool {
		s.drop(app)
		return true
	}), nil
}

// operate runs Helm a little later, and answers with the operation to wait on.
func (s *Server) operate(c *call, namespace string, helm func() (succeeded bool)) Object {
	name := "helm-operation-" + randomName(8)
	operation := s.insertSteve(c.clusterID, operationType, Object{
		"metadata": Object{"name": name, "namespace": namespace}, "status": Object{"action": c.query.Get("action"), "podName": name, "podNamespace": "cattle-system"},
	})
	s.setSteveState(operation, "in-progress", busy, "running operation")
	s.soon(operation, func() {
		if helm() {
			s.setSteveState(operation, "active", settled, "")
		} else {
			s.setSteveState(operation, "error", failed, "exit code: 123")
		}
	})
	return Object{"type": "chartActionOutput", "operationName": name, "operationNamespace": namespace}
}
