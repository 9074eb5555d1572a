//go:build e2e

package rancher_test

import (
	"encoding/base64"
	"slices"
	"strings"
)

// depth is how much of a resource's schema a configuration sets.
type depth string

const (
	minimal depth = "minimal" // what is required
	blocks  depth = "blocks"  // every block, with what it requires
	full    depth = "full"    // every input
)

// trial is one configuration of a resource, made from the provider's schema.
type trial struct {
	resource, choice string
	depth            depth
	// name is in every request that the trial causes.
	name string
}

// choices lists the blocks of which a resource takes one. "" is none of them.
var choices = map[string][]string{
	"cloud_credential": {
		"amazonec2_credential_config", "azure_credential_config", "digitalocean_credential_config", "google_credential_config", "harvester_credential_config",
		"linode_credential_config", "openstack_credential_config", "s3_credential_config", "vsphere_credential_config",
	},
	"machine_config_v2": {
		"amazonec2_config", "azure_config", "digitalocean_config", "google_config", "harvester_config", "linode_config", "openstack_config", "vsphere_config",
	},
	"cluster":    {"", "aks_config_v2", "eks_config_v2", "gke_config_v2", "imported_config", "k3s_config", "rke2_config"},
	"cluster_v2": {"", "rke_config"},
}

// untried gives the reason for each resource that has no trial.
var untried = map[string]string{
	"bootstrap":    "it needs a provider and a server of its own",
	"cluster_sync": "it writes nothing",
	"node_pool":    "it is RKE1's",
}

// never lists the inputs that no trial sets, by the end of their paths: RKE1's and OKE's, and those that exclude another.
var never = strings.Fields(`
	cluster.rke_config oke_config cluster_template_answers cluster_template_id cluster_template_questions cluster_template_revision_id cluster.driver
	binding.group_id binding.user_id binding.user_principal_id catalog_v2.git_repo catalog_v2.git_branch
	harvester_config.disk_size harvester_config.disk_bus harvester_config.image_name harvester_config.network_name harvester_config.network_model
	gke_config_v2.region config_v2.imported node_groups.launch_template request_spot_instances spot_instance_types pod_disruption_budget.max_unavailable`)

// always lists the inputs that the schema calls optional, and without which the provider or Rancher would refuse.
var always = strings.Fields(`
	certificate.name secret.name eks_config_v2.region binding.name binding.group_principal_id token.description catalog_v2.url access_mode secret_v2.data user.name feature.value
	etcd_role control_plane_role worker_role
	config_v2.kubernetes_version eks_config_v2.name aks_config_v2.name aks_config_v2.dns_prefix aks_config_v2.network_plugin aks_config_v2.node_pools
	match_expressions.key match_expressions.operator node_pools.vm_size node_pools.orchestrator_version gke_config_v2.zone eks_config_v2.node_groups harvester_config.disk_info harvester_config.network_info`)

// samples gives the values that cannot be just anything, by the end of their paths.
func samples(name string) map[string]any {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return map[string]any{
		"cluster_id": "local", "project_id": "$project", "gke_config_v2.project_id": "a-project", "namespace_id": "$namespace", "namespace": "$namespace",
		"fleet_namespace": "fleet-default", "fleet_workspace_name": "fleet-default", "cloud_credential_id": "$credential", "google_credential_secret": "$credential",
		"cloud_credential_secret_name": "$credential", "cluster_proxy_config_v2.cluster_id": "$" + name,
		"generate_name": name, "token.description": name, "user.username": name, "custom_user_token.username": "bob", "password": userPassword, "ttl": 3600,
		"global_role_id": "user-base", "cluster_role_template_binding.role_template_id": "cluster-member", "project_role_template_binding.role_template_id": "project-member",
		"group_principal_id": "github_team://" + name, "role_template_ids": []any{"nodes-view"}, "inherited_cluster_roles": []any{"nodes-view"}, "context": "cluster",
		"verbs": []any{"get"}, "builtin": false, "url": "https://" + name + ".example.com", "access_mode": "unrestricted", "allowed_principal_ids": []any{"local://someone"},
		"app_id": "1", "installation_id": "2", "githubapp.private_key": rsaKey(), "certificate": encoded(certificate()), "auth_config_activedirectory.certificate": certificate(),
		"generic_oidc.certificate": certificate(), "certs": encoded(certificate()), "certificate.key": encoded(rsaKey()), "secret.data": map[string]any{"k": encoded("v")},
		"configs.ca_bundle": certificate(), "catalog_v2.ca_bundle": certificateDER(), "repo_name": "rancher-charts", "chart_name": "web", "chart_version": "1.0.0", "app_v2.values": "a: 1\n",
		"reclaim_policy": "Retain", "volume_binding_mode": "WaitForFirstConsumer", "cluster_type": "imported", "environment": "AzurePublicCloud",
		"audit": "baseline", "enforce": "baseline", "warn": "baseline", "audit_version": "latest", "enforce_version": "latest", "warn_version": "latest",
		"kubernetes_version": "1.33", "cluster_v2.kubernetes_version": "v1.33.1+rke2r1", "effect": "NoExecute", "gke_config_v2.node_pools.config.taints.effect": "NO_EXECUTE",
		"operator": "In", "append_tolerations.operator": "Equal", "override_affinity": `{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchFields":[{"key":"k","operator":"Exists"}]}]}}}`,
		"cpu_limit": "2", "cpu_request": "1", "memory_limit": "2Gi", "memory_request": "1Gi", "preemption_policy": "Never", "min_available": "1",
		"chart_values": "a: {b: 1}\n", "machine_global_config": "cni: calico\n", "machine_selector_config.config": "protect-kernel-defaults: true\n",
		"machine_config.kind": "DigitaloceanConfig", "machine_config.name": "nodes", "machine_config.api_version": "rke-machine-config.cattle.io/v1",
		"max_surge": "1", "max_unavailable": "10%", "hostname_length_limit": 20, "stack_preference": "ipv4", "machine_os": "linux",
		"default_pod_security_admission_configuration_template_name": "rancher-restricted", "logging_types": []any{"audit"}, "outbound_type": "loadBalancer",
		"disk_info": `{"disks":[{"imageName":"a/b","size":40,"bootOrder":1}]}`, "network_info": `{"interfaces":[{"networkName":"a/b"}]}`,
		"auth_encoded_json": "{}", "creation_type": "template", "vapp_ip_allocation_policy": "dhcp", "vapp_ip_protocol": "IPv4", "vapp_transport": "iso",
	}
}

func endsIn(path, end string) bool {
	return path == end || strings.HasSuffix(path, "."+end) || strings.Contains(end, ".") && strings.HasSuffix(path, "_"+end)
}

func among(ends []string, path string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return endsIn(path, end) })
}

// configure gives the trial's values for a block, in Terraform's JSON syntax.
func (tr trial) configure(b block, path string) map[string]any {
	values, top := map[string]any{}, path == tr.resource
	for name, a := range b.Attributes {
		at := path + "." + name
		if (a.Required || a.Optional && (tr.depth == full || among(always, at))) && !among(never, at) && (!top || name != "id") {
			values[name] = tr.sample(at, a.shape())
		}
	}
	for name, n := range b.Blocks {
		at, wanted := path+"."+name, n.MinItems > 0 || tr.depth != minimal
		if top && slices.Contains(choices[tr.resource], name) {
			wanted = name == tr.choice
		}
		if (wanted || among(always, at)) && !among(never, at) && name != "timeouts" {
			values[name] = []any{tr.configure(n.Block, at)}
		}
	}
	return values
}

func (tr trial) sample(path, shape string) any {
	var longest string
	known := samples(tr.name)
	for end := range known {
		if endsIn(path, end) && len(end) > len(longest) {
			longest = end
		}
	}
	// Each text is its own name, so that two which change places are noticed.
	text := strings.ReplaceAll(path[strings.LastIndex(path, ".")+1:], "_", "-")
	switch {
	case longest != "":
		return known[longest]
	case text == "name" && strings.Count(path, ".") <= 2:
		return tr.name
	}
	return map[string]any{"string": text, "number": len(text), "bool": true, "list": []any{text}, "map": map[string]any{"k": text}}[shape]
}
