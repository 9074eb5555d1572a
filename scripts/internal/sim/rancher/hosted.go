package rancher

import (
	"fmt"
	"strings"
)

// operatorNeeds lists what each cloud's operator demands of a cluster that it is to make.
var operatorNeeds = map[string]struct{ cluster, groups, group string }{
	"eksConfig": {
		"kubernetesVersion privateAccess publicAccess secretsEncryption tags subnets securityGroups loggingTypes publicAccessSources",
		"nodeGroups", "version minSize maxSize desiredSize gpu subnets tags labels requestSpotInstances",
	},
	"aksConfig": {"resourceLocation resourceGroup kubernetesVersion dnsPrefix", "nodePools", "count maxPods vmSize osDiskSizeGB osDiskType mode osType"},
	"gkeConfig": {
		"enableKubernetesAlpha kubernetesVersion clusterIpv4Cidr clusterAddons ipAllocationPolicy loggingService network subnetwork networkPolicyEnabled " +
			"privateClusterConfig masterAuthorizedNetworks monitoringService locations maintenanceWindow labels",
		"nodePools", "version autoscaling initialNodeCount config management",
	},
}

// operatorFault says why an operator does not make a cluster that Rancher has accepted.
// The cloud itself has every Kubernetes version but those that start with "0.".
func operatorFault(cluster Object) string {
	for block, needs := range operatorNeeds {
		config := child(cluster, block)
		if config == nil || isTrue(config, "imported") {
			continue
		}
		if field := firstUnset(config, needs.cluster); field != "" {
			return fmt.Sprintf("field [%s] cannot be nil for non-import cluster [%s]", field, cluster["name"])
		}
		for _, item := range items(config, needs.groups) {
			if fault := groupFault(block, config, item.(Object)); fault != "" {
				return fault
			}
		}
		if strings.HasPrefix(text(config, "kubernetesVersion"), "0.") {
			return "error creating cluster: unsupported Kubernetes version"
		}
	}
	return ""
}

func groupFault(block string, config, group Object) string {
	needed, spot := operatorNeeds[block].group, isTrue(group, "requestSpotInstances")
	if block == "eksConfig" && group["launchTemplate"] == nil {
		if needed += " ec2SshKey resourceTags diskSize"; !spot {
			needed += " instanceType"
		}
	}
	if isTrue(config, "ipAllocationPolicy", "useIpAliases") {
		needed += " maxPodsConstraint"
	}
	switch field := firstUnset(group, needed); {
	case field != "":
		return fmt.Sprintf("field [%s] cannot be nil for a nodegroup", field)
	case spot && text(group, "instanceType") != "":
		return "instance type should not be specified when requestSpotInstances is specified"
	case block == "eksConfig" && group["version"] != config["kubernetesVersion"]:
		return "nodegroup version must match cluster version on create"
	}
	return ""
}

func firstUnset(o Object, fields string) string {
	for field := range strings.FieldsSeq(fields) {
		if o[field] == nil {
			return field
		}
	}
	return ""
}
