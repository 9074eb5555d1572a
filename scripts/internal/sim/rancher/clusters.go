package rancher

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const localCluster = "local"

// hostedDrivers maps each block that has Rancher run or adopt a cloud cluster to the cluster's driver.
var hostedDrivers = map[string]string{
	"eksConfig": "EKS", "aksConfig": "AKS", "gkeConfig": "GKE",
	"amazonElasticContainerServiceConfig": "amazonElasticContainerService",
	"azureKubernetesServiceConfig":        "azureKubernetesService",
	"googleKubernetesEngineConfig":        "googleKubernetesEngine",
}

const rkeDriver = "rancherKubernetesEngine"

func (s *Server) clusterKind() *kind {
	k := &kind{
		prefix: "c-", finalized: true,
		admit: s.admitCluster, stored: s.clusterStored, refresh: s.awaitAgent, dropped: s.clusterDropped,
		guard: func(_ *call, r *record) error {
			if r.key == localCluster {
				return webhookDenies("cannot delete the local cluster")
			}
			return nil
		},
		actions: monitoringActions("enableClusterMonitoring"),
	}
	maps.Copy(k.actions, map[string]actionFunc{
		"generateKubeconfig": s.generateKubeconfig, "runSecurityScan": s.runSecurityScan, "backupEtcd": s.backupEtcd,
	})
	return k
}

func (s *Server) admitCluster(c *call, o, old Object) error {
	if text(c.body, "name") == "" {
		return invalid("MissingRequired", "name", "")
	}
	for _, other := range s.all("cluster").where("name", text(o, "name")) {
		if other.key != o["id"] && other.Object["removed"] == nil && s.may(c, other.Object, reading) {
			return invalid("NotUnique", "Cluster name", "")
		}
	}
	const templateField = "defaultPodSecurityAdmissionConfigurationTemplateName"
	if name := text(o, templateField); name != "" && s.find("podSecurityAdmissionConfigurationTemplate", name) == nil {
		return webhookDenies("podsecurityadmissionconfigurationtemplates.management.cattle.io %q not found", name)
	}
	if old != nil {
		return admitUpgrade(c)
	}
	if err := s.applyClusterTemplate(o); err != nil {
		return err
	}
	return s.admitHosted(o)
}

// admitUpgrade looks at the request, before it is merged with what the cluster has.
func admitUpgrade(c *call) error {
	for _, block := range []string{"k3sConfig", "rke2Config"} {
		if c.body[block] != nil && text(c.body, block, "kubernetesVersion") == "" {
			return refuse(http.StatusConflict, "Conflict", "k3s version upgrade is not ready, try again later")
		}
	}
	return nil
}

func (s *Server) admitHosted(o Object) error {
	for block, field := range map[string]string{"eksConfig": "amazonCredentialSecret", "aksConfig": "azureCredentialSecret", "gkeConfig": "googleCredentialSecret"} {
		if o[block] != nil && s.find("cloudCredential", text(o, block, field)) == nil {
			return refuse(http.StatusNotFound, "NotFound", "cloud credential not found")
		}
	}
	if eks := child(o, "eksConfig"); eks != nil {
		for _, other := range s.all("cluster").sorted {
			if taken := child(other.Object, "eksConfig"); taken != nil && taken["displayName"] == eks["displayName"] && taken["region"] == eks["region"] {
				return invalid("InvalidBodyContent", "", "cluster already exists for EKS cluster [%s] in region [%s]", eks["displayName"], eks["region"])
			}
		}
	}
	return nil
}

func (s *Server) clusterStored(c *call, r *record, old Object) {
	if old != nil {
		if isReady(r.Object) {
			reportUpstream(r.Object)
		} else if operatorFault(old) != "" {
			s.provision(r)
		}
		return
	}
	r.Object["driver"] = ""
	if s.legacy() {
		s.startCluster(r, c.userID)
		return
	}
	// Until a controller gives it conditions, a new cluster reads as active.
	s.soon(r, func() { s.startCluster(r, c.userID) })
}

// startCluster does the controllers' first round.
func (s *Server) startCluster(r *record, creator string) {
	setConditions(r, "pending", "", Object{"BackingNamespaceCreated": "True", "Pending": "Unknown", "Provisioned": "Unknown", "Waiting": "Unknown"})
	child(r.Object, "annotations")["lifecycle.cattle.io/create.cluster-agent-controller-cleanup"] = "true"
	s.bindCreator("cluster", r.key, r.key, creator)
	s.addBuiltInProjects(r.key, creator)
	if !s.legacy() && !s.switches.RaceDefaultToken {
		s.addDefaultToken(r.key)
	}
	if r.Object[rkeDriver+"Config"] != nil {
		r.Object["driver"] = rkeDriver
		setConditions(r, "provisioning", "waiting for etcd, controlplane and worker nodes to be registered", Object{"Pending": "True"})
		if len(items(r.Object, rkeDriver+"Config", "nodes")) > 0 {
			s.provision(r)
		}
	}
	for block, driver := range hostedDrivers {
		if r.Object[block] != nil {
			r.Object["driver"] = driver
			s.provision(r)
		}
	}
}

// provision has Rancher build or reach the cluster, and install the agent itself.
func (s *Server) provision(r *record) {
	if fault := operatorFault(r.Object); fault != "" {
		setConditions(r, "provisioning", fault, Object{"Pending": "True", "Provisioned": "False"})
		r.set(Object{"transitioning": "error"})
		return
	}
	setConditions(r, "provisioning", "", Object{"Pending": "True", "Provisioned": "Unknown"})
	s.after(s.switches.ProvisionDelay, r, func() { s.connect(r) })
}

// awaitAgent lets a pending cluster's agent dial in, if there is one and it can.
func (s *Server) awaitAgent(r *record) {
	if r.Object["state"] != "pending" || s.options.AgentRuns == nil || !s.agentTrustsServer(r.Object) {
		return
	}
	for _, token := range s.all("clusterRegistrationToken").where("clusterId", r.key) {
		if secret := text(token.Object, "token"); secret != "" && s.options.AgentRuns(secret) {
			setConditions(r, "waiting", "Waiting for API to be available", Object{"Pending": "True", "Provisioned": "True"})
			s.soon(r, func() { s.connect(r) })
			return
		}
	}
}

func (s *Server) strictAgent(cluster Object) bool {
	for _, item := range items(cluster, "agentEnvVars") {
		if variable, _ := item.(Object); variable["name"] == "STRICT_VERIFY" {
			return variable["value"] == "true"
		}
	}
	return s.setting("agent-tls-mode") == "strict"
}

func (s *Server) agentTrustsServer(cluster Object) bool {
	return s.setting("cacerts") != "" || !s.strictAgent(cluster)
}

func (s *Server) connect(r *record) {
	if r.Object["removed"] != nil {
		return
	}
	ready := Object{"Pending": "True", "Provisioned": "True", "Waiting": "True", "Ready": "True", "Updated": "True", "AgentDeployed": "True"}
	if !s.legacy() {
		ready["Connected"] = "True"
	}
	switch {
	case text(r.Object, "driver") != "":
	case r.Object["k3sConfig"] != nil:
		r.Object["driver"] = "k3s"
	default:
		r.Object["driver"] = "imported"
	}
	r.Object["version"], r.Object["nodeCount"] = s.kubernetesVersion(), 1
	ensure(r.Object, "labels")["provider.cattle.io"] = strings.ToLower(text(r.Object, "driver"))
	reportUpstream(r.Object)
	setConditions(r, "active", "", ready)
	s.addBuiltInNamespaces(r.key)
	s.addBuiltInRepo(r.key)
}

// reportUpstream shows what the cloud has, which the operators make match the spec.
func reportUpstream(cluster Object) {
	for _, cloud := range []string{"eks", "aks", "gke"} {
		if config := child(cluster, cloud+"Config"); config != nil {
			cluster[cloud+"Status"] = Object{"upstreamSpec": clone(config)}
		}
	}
}

func (s *Server) kubernetesVersion() Object {
	if s.legacy() {
		return Object{"major": "1", "minor": "20", "gitVersion": "v1.20.15"}
	}
	return Object{"major": "1", "minor": "35", "gitVersion": "v1.35.0"}
}

func setConditions(r *record, state, message string, statuses Object) {
	conditions := slices.DeleteFunc(items(r.Object, "conditions"), func(c any) bool { return statuses[text(c.(Object), "type")] != nil })
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		condition := Object{"type": name, "status": statuses[name], "lastUpdateTime": timestamp(time.Now())}
		if statuses[name] == "False" {
			condition["reason"], condition["message"] = "Disconnected", message
		}
		conditions = append(conditions, condition)
	}
	r.Object["conditions"] = conditions
	r.set(stateOf(state, message))
}

func isReady(cluster Object) bool {
	return slices.ContainsFunc(items(cluster, "conditions"), func(item any) bool {
		condition, _ := item.(Object)
		return condition["type"] == "Ready" && condition["status"] == "True"
	})
}

// reachCluster fails unless the caller can get through to the cluster's own API.
func (s *Server) reachCluster(c *call, id string) error {
	r := s.find("cluster", id)
	if !c.admin && (r == nil || !s.member(c.userID, id, "", reading)) {
		return forbidden(c, "get", "clusters.management.cattle.io", id)
	}
	if r == nil {
		return notFound("clusters.management.cattle.io", id)
	}
	s.awaitAgent(r)
	if !isReady(r.Object) || spend(&s.switches.UnavailableCalls) {
		return refuse(http.StatusServiceUnavailable, "ClusterUnavailable", "cluster not found or not available: %s", id)
	}
	return nil
}

func (s *Server) clusterDropped(r *record) {
	s.drop(s.find(StevePrefix+provisioningType, text(r.Object, "provisionedAs")))
	s.dropWhere("clusterId", r.key, slices.Collect(maps.Keys(s.collections))...)
}

const kubeconfigFormat = `apiVersion: v1
kind: Config
clusters:
- name: %[1]q
  cluster:
    server: %[2]q
%[3]susers:
- name: %[1]q
  user:
    %[4]s
contexts:
- name: %[1]q
  context:
    user: %[1]q
    cluster: %[1]q
current-context: %[1]q
`

func (s *Server) generateKubeconfig(c *call, r *record) (any, error) {
	credentials := "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: rancher, args: [token]}"
	if s.setting("kubeconfig-generate-token") == "true" {
		token := Object{"description": "Kubeconfig token", "isDerived": true, "labels": Object{"authn.management.cattle.io/kind": "kubeconfig"}}
		if isTrue(r.Object, "localClusterAuthEndpoint", "enabled") {
			token["clusterId"] = r.key
		}
		name := s.freeName("token", "", "kubeconfig-"+c.userID)
		credentials = fmt.Sprintf("token: %q", s.mint(name, c.userID, s.minutes("kubeconfig-default-token-ttl-minutes"), token))
	}
	var authority string
	if ca := s.setting("cacerts"); ca != "" {
		authority = fmt.Sprintf("    certificate-authority-data: %q\n", encodeBase64(ca))
	}
	config := fmt.Sprintf(kubeconfigFormat, r.Object["name"], c.origin+"/k8s/clusters/"+r.key, authority, credentials)
	return Object{"type": "generateKubeConfigOutput", "baseType": "generateKubeConfigOutput", "config": config}, nil
}
