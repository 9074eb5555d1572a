package rancher

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Drained is the field of a stored /v3 cluster that says which nodes its last upgrade drained. The API does not show it.
const Drained = "drained"

func (s *Server) provisioningKind() steveKind {
	return steveKind{
		apiVersion: "provisioning.cattle.io/v1", kind: "Cluster", namespaced: true, owned: true, finalized: true,
		admit: admitProvisioning, stored: s.provisioningStored, refresh: s.mirrorCluster,
	}
}

func admitProvisioning(o, old Object) error {
	name, rke := text(o, "metadata", "name"), child(o, "spec", "rkeConfig")
	switch {
	case old == nil && (name == localCluster || validation.IsDNS1123Label(name) != nil):
		return webhookDenies("cluster name must be 63 characters or fewer, must be a DNS label, and cannot be \"local\"")
	case old != nil && (rke == nil) != (child(old, "spec", "rkeConfig") == nil):
		return webhookDenies("RKEConfig cannot be changed from or to null")
	case rke != nil && text(o, "spec", "kubernetesVersion") == "":
		return webhookDenies("spec.kubernetesVersion is required")
	}
	return nil
}

func (s *Server) provisioningStored(c *call, r *record, old Object) {
	if old == nil {
		s.setSteveState(r, "reconciling", busy, "")
	} else if reflect.DeepEqual(old["spec"], r.Object["spec"]) {
		return
	}
	s.soon(r, func() {
		status := ensure(r.Object, "status")
		status["observedGeneration"] = dig(r.Object, "metadata", "generation")
		cluster := s.find("cluster", text(status, "clusterName"))
		if cluster == nil {
			cluster = s.insert("cluster", "c-m-"+randomName(8), Object{"name": text(r.Object, "metadata", "name"), "driver": "", "provisionedAs": r.key})
			s.startCluster(cluster, c.userID)
			status["clusterName"] = cluster.key
		}
		if old != nil && text(old, "spec", "kubernetesVersion") != text(r.Object, "spec", "kubernetesVersion") {
			strategy := child(r.Object, "spec", "rkeConfig", "upgradeStrategy")
			cluster.Object[Drained] = Object{"controlPlane": isTrue(strategy, "controlPlaneDrainOptions", "enabled"), "workers": isTrue(strategy, "workerDrainOptions", "enabled")}
		}
		if s.canBuild(r) && !isReady(cluster.Object) {
			s.provision(cluster)
		}
		s.mirrorCluster(r)
	})
}

// canBuild tells whether the cluster has pools for all three roles, and their machine configs exist.
func (s *Server) canBuild(r *record) bool {
	roles := map[string]bool{}
	for _, item := range items(r.Object, "spec", "rkeConfig", "machinePools") {
		pool, _ := item.(Object)
		configType := StevePrefix + machineConfigs + strings.ToLower(text(pool, "machineConfigRef", "kind"))
		if s.find(configType, localCluster+"/"+text(r.Object, "namespaceId")+"/"+text(pool, "machineConfigRef", "name")) == nil {
			return false
		}
		for _, role := range []string{"etcdRole", "controlPlaneRole", "workerRole"} {
			if isTrue(pool, role) {
				roles[role] = true
			}
		}
	}
	return len(roles) == 3
}

// mirrorCluster copies the state of the /v3 cluster.
func (s *Server) mirrorCluster(r *record) {
	cluster := s.find("cluster", text(r.Object, "status", "clusterName"))
	if cluster == nil || r.Object["removed"] != nil {
		return
	}
	s.awaitAgent(cluster)
	if dig(r.Object, "metadata", "state", "name") == cluster.Object["state"] {
		return
	}
	status, ready := child(r.Object, "status"), isReady(cluster.Object)
	p, word := busy, "Unknown"
	if ready {
		p, word = settled, "True"
	}
	status["ready"] = ready
	status["conditions"] = []any{Object{"type": "Created", "status": "True"}, Object{"type": "Updated", "status": word}, Object{"type": "Ready", "status": word}}
	s.setSteveState(r, text(cluster.Object, "state"), p, text(cluster.Object, "transitioningMessage"))
}

func (s *Server) admitProxyConfig(o, old Object) error {
	if old == nil && len(s.all(StevePrefix+proxyConfigType).where("namespaceId", text(o, "metadata", "namespace"))) > 0 {
		return webhookDenies("there may only be one clusterproxyconfig object defined per cluster")
	}
	return nil
}
