package rancher_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

func (s *site) applyFile(name string) string {
	s.t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".yaml")
	if err != nil {
		s.t.Fatal(err)
	}
	s.Apply(string(text))
	return string(text)
}

func TestDocumentsAsPeoplePortThemWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, addresses := range map[string]string{
		"terraform-singulars": "MachineConfigV2/ec2", "generate-name-dash": "MachineConfigV2/nodes",
		"builtin-role": "ClusterRoleTemplateBinding/ops", "empty-yaml-text": "ClusterV2/blank ClusterV2/comment",
	} {
		text := s.applyFile(name)
		for address := range strings.FieldsSeq(addresses) {
			s.settled(address, state.Ready)
		}
		s.muster(text, "plan", "-f", "-")
	}
	s.holds(s.only(ec2ConfigType), "securityGroup=[nodes]", "openPort=[80]")
	s.ready("ClusterV2/blank", "kubernetesVersion: v1.33.1+rke2r1, rkeConfig: {chartValues: {a: {b: 1}}}")
	s.ready("ClusterV2/blank", `kubernetesVersion: v1.33.1+rke2r1, rkeConfig: {chartValues: "# none"}`)
	s.holds(s.Rancher.Object(sim.StevePrefix+provisioningType, "local/fleet-default/blank"), "spec/rkeConfig/chartValues/a/b=")

	s.ready("SecretV2/join", "clusterId: $cluster, data: {a: {fromResource: rancher.ClusterV2/blank, output: cluster_registration_token.insecure_node_command}}")
	if command := s.Secret(s.Output(at("ClusterV2/blank"), "clusterRegistrationToken.insecureNodeCommand")); !strings.Contains(command, "--insecure") {
		t.Errorf("the command is %q", command)
	}
	s.Apply("{kind: rancher.PodSecurityAdmissionConfigurationTemplate, name: strict, spec: {defaults: {enforce: restricted}}}")
	s.settled("PodSecurityAdmissionTemplate/strict", state.Ready)
}

func TestAPoolWhoseMachineConfigIsMissingFailsAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	writes := s.writesOf(func() {
		s.applyFile("missing-machine-config")
		s.settled("ClusterV2/typo", state.Failed, "pool all", "DigitaloceanConfig fleet-default/nope")
	})
	if waits := s.Waits(at("ClusterV2/typo")); len(waits)+len(writes) > 0 {
		t.Errorf("failed after waits %v and writes %v", waits, writes)
	}
}

func TestThePropertiesOfTodaysProviderReachRancher(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Two of its auth configs give only what is new.
	_, _, problems := s.try("", "validate", "-f", "testdata/missing-properties.yaml")
	if known := strings.Count(problems, "is required"); known == 0 || strings.Contains(problems, "unknown") || strings.Contains(problems, "no output") || strings.Contains(problems, "taints") {
		t.Errorf("validate says %s", problems)
	}
	id := s.ready("CloudCredential/hv", "harvesterCredentialConfig: {clusterId: c-1, clusterType: imported, kubeconfigContent: $one}")
	s.holds(s.Rancher.Object("cloudCredential", id), "harvestercredentialConfig/kubeconfigContent="+password)
	id = s.ready("CloudCredential/nx", "nutanix_credential_config: {endpoint: e, username: u, password: $one}")
	s.holds(s.Rancher.Object("cloudCredential", id), "nutanixcredentialConfig/port=9440")

	const edge = "importedConfig: {privateRegistryUrl: r.example.com}, clusterAgentDeploymentCustomization: {overrideResourceRequirements: {cpuLimit: 1"
	s.ready("Cluster/edge", edge+", memoryLimit: 1Gi}}")
	id = s.ready("Cluster/edge", edge+"}}")
	s.holds(s.Rancher.Object("cluster", id), "importedConfig/privateRegistryURL=r.example.com", "clusterAgentDeploymentCustomization/overrideResourceRequirements/limits=map[cpu:1]")

	id = s.ready("GlobalRoleBinding/robot", `globalRoleId: user, userPrincipalId: "openldap_user://uid=robot"`)
	s.holds(s.Rancher.Object("globalRoleBinding", id), "userPrincipalId=openldap_user://uid=robot")

	s.ready("GlobalRole/ops", "inheritedNamespacedRules: [{namespace: a, rules: [{verbs: [get]}]}, {namespace: b, rules: [{verbs: [get]}]}]")
	id = s.ready("GlobalRole/ops", "inheritedNamespacedRules: [{namespace: a, rules: [{verbs: [list]}]}]")
	s.holds(s.Rancher.Object("globalRole", id), "inheritedNamespacedRules=map[a:[map[verbs:[list]]]]")

	s.ready("ClusterSync/up", "clusterId: $cluster, waitCatalogs: true, stateConfirm: 3")
	if waits := s.Waits(at("ClusterSync/up")); len(waits) != 2 {
		t.Errorf("three looks were apart by %v", waits)
	}
	s.ready("Project/after-sync", "clusterId: {fromResource: rancher.ClusterSync/up, output: clusterId}")
	s.undrifted("Cluster/edge")
}

func TestOnlyANewObjectGetsTheProvidersDefaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ready("MachineConfigV2/new", "amazonec2Config: {rootSize: 40}")
	s.holds(s.only(ec2ConfigType), "instanceType=t3a.medium", "rootSize=40")

	s.make("/v1/"+ec2ConfigType, sim.Object{"metadata": sim.Object{"name": "old", "namespace": "fleet-default"}, "region": "a"})
	for _, region := range []string{"a", "b"} {
		s.ready("MachineConfigV2/old", "amazonec2Config: {region: "+region+"}", "import: amazonec2/fleet-default/old")
		s.holds(s.Rancher.Object(sim.StevePrefix+ec2ConfigType, "local/fleet-default/old"), "region="+region, "instanceType=")
	}
	role := s.ready("RoleTemplate/plain", "defaultRole: true")
	s.holds(s.Rancher.Object("roleTemplate", role), "context=cluster", "clusterCreatorDefault=true")
	s.undrifted("RoleTemplate/plain")
}

func TestClusterSyncWaitsForARepositoryThatIsNotDownloaded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var status any = sim.Object{}
	swapStatus := func() {
		s.Rancher.Edit(sim.StevePrefix+repoType, s.cluster+"/rancher-charts", func(o sim.Object) { o["status"], status = status, o["status"] })
	}
	swapStatus()
	s.ready("ClusterSync/plain", "clusterId: $cluster")
	s.Apply(s.document("ClusterSync/charts", "clusterId: $cluster, waitCatalogs: true"))
	s.AwaitRecord(at("ClusterSync/charts"), func(r *state.Record) bool { return r != nil && strings.Contains(r.Message(), "rancher-charts") })
	swapStatus()
	s.settled("ClusterSync/charts", state.Ready)
}

func TestAnImportComparesAMachineConfigsSecretBeforeItHoldsAnything(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const config, adopt = "name: vm, azureConfig: {clientId: a, clientSecret: $one}", "import: azure/fleet-default/vm"
	s.ready("MachineConfigV2/vm", config)
	s.ready("ClusterV2/lab", `kubernetesVersion: v1.33.1+rke2r1, rkeConfig: {machinePools: [
		{name: all, etcdRole: true, controlPlaneRole: true, workerRole: true, machineConfig: {kind: AzureConfig, name: vm}, taints: [{key: a}]}]}`)
	s.holds(s.only(provisioningType), "spec/rkeConfig/machinePools/0/taints/0/effect=NoSchedule")
	s.muster("", "release", "--all")

	writes := s.writesOf(func() {
		if p := s.plan(s.document("MachineConfigV2/vm", config, adopt)); p.Change != provider.NoChange || len(p.Consequences) > 0 || len(p.Unchecked) != 1 {
			t.Errorf("plan = %s", encode.JSON(p))
		}
		s.ready("MachineConfigV2/vm", config, adopt)
		s.muster("", "release", "--all")

		s.Apply(s.document("MachineConfigV2/other", strings.Replace(config, "$one", "$two", 1), adopt))
		if s.Settle(); !strings.Contains(s.Record(at("MachineConfigV2/other")).Message(), "replaceMachines") {
			t.Errorf("with another secret: %s", s.Record(at("MachineConfigV2/other")).Message())
		}
	})
	if len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestAPersonIsAskedOnceToChooseAPassword(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const pat = "username: pat, password: $one, mustChangePassword: true"
	id := s.ready("User/pat", pat, "onDrift: repair")
	s.byHand(http.MethodPut, "/v3/users/"+id, sim.Object{"mustChangePassword": false})
	s.undrifted("User/pat")
	s.ready("User/pat", pat+", name: Pat", "onDrift: repair")
	s.holds(s.Rancher.Object("user", id), "mustChangePassword=false")

	s.ready("User/pat", strings.Replace(pat, "$one", "$two", 1))
	s.holds(s.Rancher.Object("user", id), "mustChangePassword=true", "password="+otherPassword)
	s.ready("User/pat", "username: pat, password: $two, mustChangePassword: false")
	s.ready("User/pat", "username: pat, password: $two, mustChangePassword: true")
	s.holds(s.Rancher.Object("user", id), "mustChangePassword=true")
}

func TestAMoveIntoAQuotaIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.name("$capped", s.ready("Project/capped", "clusterId: $cluster, resourceQuota: {projectLimit: {pods: 10}, namespaceDefaultLimit: {pods: 2}}"))
	s.ready("Namespace/web", `projectId: "$project"`)
	if p := s.plan(s.document("Namespace/web", `projectId: "$capped"`)); p.Change != provider.ChangeRefuse || !strings.Contains(p.Message, "without its resourceQuota") {
		t.Errorf("plan = %s", encode.JSON(p))
	}
	s.ready("Project/capped", "clusterId: $cluster")
	s.ready("Namespace/web", `projectId: "$capped"`)
}

func TestANamedBindingIsReplacedWithoutAGap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const address, ops = "ClusterRoleTemplateBinding/ops", "name: ops, clusterId: $cluster, groupPrincipalId: 'github_team://1', roleTemplateId: "
	s.ready(address, ops+"cluster-member")
	for _, role := range []string{"cluster-owner", "nodes-view"} {
		writes := s.writesOf(func() { s.ready(address, ops+role) })
		if len(writes) != 2 || writes[0].Method != http.MethodPost || writes[1].Method != http.MethodDelete {
			t.Errorf("wrote %v, want the new binding and then the delete", writes)
		}
		if left := s.where("clusterRoleTemplateBinding", "groupPrincipalId", "github_team"); len(left) != 1 || left[0]["roleTemplateId"] != role {
			t.Errorf("the bindings are %v", left)
		}
		s.undrifted(address)
	}
}

func TestAPrincipalGivesAGroupsID(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for id, name := range map[string]string{"github_team://1": "devs", "github_team://2": "devs-eu", "github_team://3": "devops"} {
		s.Rancher.AddGroup(id, name)
	}
	s.ready("Principal/devs", "type: group", "readOnly: true")
	id := s.ready("GlobalRoleBinding/devs", "globalRoleId: user, groupPrincipalId: {fromResource: rancher.Principal/devs, output: id}")
	s.holds(s.Rancher.Object("globalRoleBinding", id), "groupPrincipalId=github_team://1")
	s.fails("Principal/dev", "type: group", "3 of kind", "readOnly: true")
	s.fails("Principal/devo", "type: group, exactMatch: true", "no rancher.Principal matches", "readOnly: true")
}

func TestAnOidcClientGivesItsSecretAsAnOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const address, spec = "OidcClient/grafana", `redirectUris: ["https://g.example.com"]`
	s.fails(address, spec, "oidc-provider is off")
	s.ready("Feature/oidc-provider", "value: true")
	s.ready(address, spec+", description: Dashboards")
	secret := s.Secret(s.Output(at(address), "clientSecret"))
	stored := s.Rancher.Object(sim.StevePrefix+"secret", "local/cattle-oidc-client-secrets/"+s.Output(at(address), "clientId"))
	s.holds(stored, "data/client-secret-1="+strings.Trim(string(encode.JSON([]byte(secret))), `"`))
	s.keepsSecret(secret, address)
	if s.remove(address); len(s.secretOutputs()) > 0 {
		t.Errorf("the delete left %v", s.secretOutputs())
	}
}
