package rancher

import (
	"maps"
	"net/http"
	"time"
)

// addRemovedKinds adds the types that 2.5 has and 2.15 does not. The schemas decide which can be reached.
func (s *Server) addRemovedKinds(kinds map[string]*kind) {
	alertActions := map[string]actionFunc{
		"activate": sets("alertState", "active"), "deactivate": sets("alertState", "inactive"),
		"mute": sets("alertState", "muted"), "unmute": sets("alertState", "alerting"),
	}
	startAlert := func(_ *call, r *record, old Object) {
		if old == nil {
			r.Object["alertState"] = "active"
		}
	}
	for context, namespace := range map[string]string{"cluster": inCluster, "project": inProject} {
		initial := context[:1]
		kinds[context+"AlertGroup"] = &kind{prefix: initial + "ag-", namespace: namespace, stored: startAlert}
		kinds[context+"AlertRule"] = &kind{prefix: initial + "ar-", namespace: namespace, stored: startAlert, actions: alertActions}
		kinds[context+"Logging"] = &kind{prefix: initial + "l-", namespace: namespace, begins: "provisioning", finalized: true}
		kinds[context+"Catalog"] = s.catalogKind(namespace)
	}
	maps.Copy(kinds, map[string]*kind{
		"catalog":                   s.catalogKind(""),
		"app":                       s.appKind(),
		"multiClusterApp":           s.multiClusterAppKind(),
		"notifier":                  {prefix: "n-", namespace: inCluster, actions: map[string]actionFunc{"send": func(*call, *record) (any, error) { return nil, nil }}},
		"podSecurityPolicyTemplate": {named: true, prefix: "pspt-"},
		"clusterScan":               {named: true, namespace: inCluster},
		"etcdBackup":                {named: true, prefix: "b-", namespace: inCluster, begins: "activating", finalized: true},
		"nodePool":                  {named: true, prefix: "np-", namespace: inCluster, finalized: true, admit: s.admitNodePool, stored: s.nodePoolStored},
		"nodeTemplate":              {prefix: "nt-", namespace: "cattle-global-nt", admit: admitNodeTemplate, guard: s.guardNodeTemplate},
		"clusterTemplate": {
			prefix: "ct-", namespace: globalData,
			guard:   func(_ *call, r *record) error { return s.checkTemplateUnused("clusterTemplateId", r) },
			dropped: func(r *record) { s.dropWhere("clusterTemplateId", r.key, "clusterTemplateRevision") },
		},
		"clusterTemplateRevision": {
			prefix: "ctr-", namespace: globalData, admit: s.admitRevision, guard: s.guardRevision,
			actions: map[string]actionFunc{"enable": sets("enabled", true), "disable": sets("enabled", false)},
		},
	})
}

func admitNodeTemplate(_ *call, o, _ Object) error {
	if o["driver"] = driverBlock(o, "Config"); o["driver"] == "" {
		return invalid("MissingRequired", "", "a Config field must be set")
	}
	return nil
}

func (s *Server) guardNodeTemplate(_ *call, r *record) error {
	if len(s.all("nodePool").where("nodeTemplateId", r.key)) > 0 {
		return notAllowed("Template is in use by a node pool.")
	}
	return nil
}

func (s *Server) admitNodePool(_ *call, o, _ Object) error {
	template := s.object("nodeTemplate", text(o, "nodeTemplateId"))
	if template == nil {
		return refuse(http.StatusNotFound, "NotFound", "unable to find node template [%s]", o["nodeTemplateId"])
	}
	o["driver"] = template["driver"]
	return nil
}

// nodePoolStored builds an RKE cluster once its pools cover the three roles.
func (s *Server) nodePoolStored(_ *call, r *record, _ Object) {
	cluster := s.find("cluster", text(r.Object, "clusterId"))
	missing := map[string]bool{"etcd": true, "controlPlane": true, "worker": true}
	for _, pool := range s.all("nodePool").where("clusterId", cluster.key) {
		maps.DeleteFunc(missing, func(role string, _ bool) bool { return isTrue(pool.Object, role) })
	}
	if len(missing) == 0 && cluster.Object["driver"] == rkeDriver && !isReady(cluster.Object) {
		s.provision(cluster)
	}
}

func (s *Server) admitRevision(_ *call, o, _ Object) error {
	template := s.find("clusterTemplate", text(o, "clusterTemplateId"))
	if template == nil {
		return notFound("clustertemplates.management.cattle.io", text(o, "clusterTemplateId"))
	}
	if text(template.Object, "defaultRevisionId") == "" {
		template.set(Object{"defaultRevisionId": o["id"]})
	}
	return nil
}

func (s *Server) guardRevision(_ *call, r *record) error {
	if s.object("clusterTemplate", text(r.Object, "clusterTemplateId"))["defaultRevisionId"] == r.key {
		return refuse(http.StatusForbidden, "PermissionDenied", "Cannot delete the default revision of a cluster template")
	}
	return s.checkTemplateUnused("clusterTemplateRevisionId", r)
}

func (s *Server) checkTemplateUnused(field string, r *record) error {
	if len(s.all("cluster").where(field, r.key)) > 0 {
		return invalid("InvalidAction", "", "Cannot delete the %s until the clusters that refer to it are removed", r.collection.typeID)
	}
	return nil
}

func (s *Server) applyClusterTemplate(cluster Object) error {
	id := text(cluster, "clusterTemplateRevisionId")
	if id == "" {
		return nil
	}
	revision := s.object("clusterTemplateRevision", id)
	if revision == nil {
		return notFound("clustertemplaterevisions.management.cattle.io", id)
	}
	if revision["enabled"] == false {
		return invalid("InvalidOption", "", "cannot create cluster, clusterTemplateRevision is disabled")
	}
	maps.Copy(cluster, clone(child(revision, "clusterConfig")))
	cluster["clusterTemplateId"], cluster["questions"] = revision["clusterTemplateId"], cloneValue(revision["questions"])
	return nil
}

// monitoringActions keep their input beside the flag, where viewMonitoring finds it.
func monitoringActions(flag string) map[string]actionFunc {
	const input = "monitoringInput"
	when := func(enabled bool, work actionFunc) actionFunc {
		return func(c *call, r *record) (any, error) {
			if isTrue(r.Object, flag) != enabled {
				return nil, invalid("InvalidState", "", "%s is %v", flag, !enabled)
			}
			return work(c, r)
		}
	}
	enable := func(c *call, r *record) (any, error) {
		r.Object[flag], r.Object[input] = true, c.body
		return nil, nil
	}
	return map[string]actionFunc{
		"enableMonitoring": when(false, enable), "editMonitoring": when(true, enable), "disableMonitoring": when(true, sets(flag, false)),
		"viewMonitoring": when(true, func(_ *call, r *record) (any, error) {
			return Object{"type": "monitoringOutput", "answers": dig(r.Object, input, "answers"), "version": dig(r.Object, input, "version")}, nil
		}),
	}
}

func (s *Server) setProjectPolicy(c *call, r *record) (any, error) {
	id := text(c.body, "podSecurityPolicyTemplateId")
	if id != "" && s.find("podSecurityPolicyTemplate", id) == nil {
		return nil, invalid("InvalidBodyContent", "", "podSecurityPolicyTemplate [%s] not found", id)
	}
	r.Object["podSecurityPolicyTemplateId"] = id
	return s.render(c, r, false), nil
}

func (s *Server) runSecurityScan(c *call, r *record) (any, error) {
	name := s.freeName("clusterScan", r.key+":", "cis-")
	s.insert("clusterScan", r.key+":"+name, Object{
		"name": name, "clusterId": r.key, "scanType": "cis", "runType": "manual", "scanConfig": Object{"cisScanConfig": c.body},
	})
	return nil, nil
}

func (s *Server) backupEtcd(_ *call, r *record) (any, error) {
	name := s.freeName("etcdBackup", r.key+":", r.key+"-ml-")
	s.insert("etcdBackup", r.key+":"+name, Object{"name": name, "clusterId": r.key, "manual": true, "filename": name + "_" + timestamp(time.Now()) + ".zip"})
	return nil, nil
}
