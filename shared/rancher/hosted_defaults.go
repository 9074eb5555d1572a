package rancher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/rancher/api"
)

// Rancher accepts a cluster without these fields, and its operator then refuses to make it.
// The values are those of Terraform's provider, or else leave the choice to the cloud.

func eksDefaults(config api.Object) api.Object {
	return api.Object{
		// EKS needs at least one of its two endpoints.
		"publicAccess": !config.Is("privateAccess"), "privateAccess": config["publicAccess"] == false,
		"secretsEncryption": config.Text("kmsKey") != "", "tags": api.Object{},
		"subnets": []any{}, "securityGroups": []any{}, "loggingTypes": []any{}, "publicAccessSources": []any{},
	}
}

func eksGroupDefaults(config, group api.Object) api.Object {
	size := sizeOf(group, "desiredSize", max(min(2, sizeOf(group, "maxSize", 2)), group.Number("minSize")))
	defaults := api.Object{
		"version": config["kubernetesVersion"], "desiredSize": size, "minSize": min(2, size), "maxSize": max(2, size),
		"gpu": false, "requestSpotInstances": false, "subnets": []any{}, "tags": api.Object{}, "labels": api.Object{},
	}
	if group["launchTemplate"] != nil {
		return defaults
	}
	maps.Copy(defaults, api.Object{"ec2SshKey": "", "resourceTags": api.Object{}, "diskSize": 20})
	switch {
	case group.Is("requestSpotInstances"):
	case group.Is("arm"):
		defaults["instanceType"] = "t4g.medium"
	default:
		defaults["instanceType"] = "t3.medium"
	}
	return defaults
}

func aksDefaults(config api.Object) api.Object {
	return api.Object{"dnsPrefix": config["clusterName"], "outboundType": "loadBalancer"}
}

func aksPoolDefaults(_, pool api.Object) api.Object {
	return api.Object{"count": max(1, pool.Number("minCount")), "maxPods": 110, "mode": "System", "osDiskSizeGB": 128, "osDiskType": "Managed", "osType": "Linux"}
}

func gkeDefaults(api.Object) api.Object {
	return api.Object{
		"enableKubernetesAlpha": false, "networkPolicyEnabled": false, "locations": []any{}, "labels": api.Object{},
		"clusterIpv4Cidr": "", "loggingService": "", "monitoringService": "", "network": "", "subnetwork": "", "maintenanceWindow": "",
		"clusterAddons": api.Object{}, "ipAllocationPolicy": api.Object{"useIpAliases": true}, "privateClusterConfig": api.Object{}, "masterAuthorizedNetworks": api.Object{},
	}
}

func gkePoolDefaults(config, _ api.Object) api.Object {
	defaults := api.Object{"version": config["kubernetesVersion"], "autoscaling": api.Object{}, "config": api.Object{}, "management": api.Object{}}
	if config.Is("ipAllocationPolicy", "useIpAliases") {
		defaults["maxPodsConstraint"] = 110
	}
	return defaults
}

// lackingForCloud names the fields of a new cluster for which no default would do.
func lackingForCloud(want api.Object) string {
	var lacking []string
	note := func(object api.Object, path string, fields []string) {
		for _, field := range fields {
			if object[field] == nil {
				lacking = append(lacking, path+"."+field)
			}
		}
	}
	for _, b := range hostedBlocks {
		if block := want.Object(b.name); block != nil && !block.Is("imported") {
			note(block, "spec."+b.name, b.needs)
			for i, group := range block.Objects(b.groups) {
				note(group, fmt.Sprintf("spec.%s[%d]", b.path(), i), b.groupNeeds)
			}
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	return "Rancher would accept the cluster and then fail to make it; give " + strings.Join(lacking, " and ") + ", or imported: true for one that exists"
}

// unset gives the defaults for which an object has no value.
func unset(defaults, object api.Object) api.Object {
	maps.DeleteFunc(defaults, func(field string, value any) bool { return value == nil || object[field] != nil })
	return defaults
}

// inspectHosted finds a cluster that was sent without its defaults, and so never made.
// That is drift and not upkeep: mending it starts to bill.
func inspectHosted(_ *subject, seen *observation) {
	for _, b := range hostedBlocks {
		config := seen.object.Object(b.field)
		if seen.want[b.name] == nil || config == nil || config.Is("imported") || !creationFailed(seen.object) {
			continue
		}
		isShort := func(group api.Object) bool { return len(unset(b.groupDefaults(config, group), group)) > 0 }
		if len(unset(b.defaults(config), config)) > 0 || slices.ContainsFunc(config.Objects(b.groups), isShort) {
			seen.changes = append(seen.changes, diff.Change{Path: diff.Path{b.name}, Desired: "complete", Actual: "lacks fields that the cloud needs"})
		}
	}
}

// writeHosted completes a block. A list is replaced whole, so each group that exists
// is sent with the values that it has. An imported cluster gets no defaults: they
// would overwrite what the cloud has.
func writeHosted(_ context.Context, e *edit, body api.Object) error {
	for _, b := range hostedBlocks {
		sent, stored := body.Object(b.field), e.object.Object(b.field)
		if sent == nil {
			continue
		}
		config, isUnmade := overlay(stored, sent), e.object == nil || creationFailed(e.object)
		if isUnmade && !config.Is("imported") {
			maps.Copy(sent, unset(b.defaults(config), config))
			config = overlay(config, sent)
		}
		for _, group := range sent.Objects(b.groups) {
			had := groupNamed(stored.Objects(b.groups), groupName(group))
			if isUnmade {
				// Until the cluster is made, a group's version follows its cluster's.
				had = mergePatch(had, api.Object{"version": nil})
			}
			maps.Copy(group, overlay(had, group))
			if isNew := groupNamed(b.running(e.object), groupName(group)) == nil; (isNew || isUnmade) && !config.Is("imported") {
				maps.Copy(group, unset(b.groupDefaults(config, group), group))
			}
		}
	}
	return nil
}
