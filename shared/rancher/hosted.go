package rancher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

// hostedBlock is a cloud's config block, with its list of groups of machines.
// Rancher makes the cloud match that list, even for a cluster that it only took in.
type hostedBlock struct {
	// name is the block's in a spec, and field its name in the API.
	name, field, groups, status string
	// size is the field of a group that counts its machines.
	size string
	// needs and groupNeeds are the fields for which no default would do.
	needs, groupNeeds []string
	// defaults and groupDefaults give, as the API names them, the rest of what the cloud's operator demands.
	defaults      func(config api.Object) api.Object
	groupDefaults func(config, group api.Object) api.Object
}

var hostedBlocks = []hostedBlock{
	{"eksConfigV2", "eksConfig", "nodeGroups", "eksStatus", "desiredSize", []string{"kubernetesVersion", "region"}, nil, eksDefaults, eksGroupDefaults},
	{"aksConfigV2", "aksConfig", "nodePools", "aksStatus", "count", []string{"resourceGroup", "resourceLocation", "kubernetesVersion"}, []string{"vmSize"}, aksDefaults, aksPoolDefaults},
	{"gkeConfigV2", "gkeConfig", "nodePools", "gkeStatus", "initialNodeCount", []string{"kubernetesVersion"}, []string{"initialNodeCount"}, gkeDefaults, gkePoolDefaults},
}

// olderBlocks have Rancher make a cloud cluster by its older drivers.
var olderBlocks = []string{"eksConfig", "aksConfig", "gkeConfig"}

func (b hostedBlock) path() string { return b.name + "." + b.groups }

// isHosted reports whether Rancher made the cluster, and would destroy it.
func isHosted(cluster api.Object) bool {
	has := func(field string) bool { return cluster[field] != nil }
	made := func(field string) bool { return has(field) && !cluster.Is(field, "imported") }
	return slices.ContainsFunc([]string{"eksConfig", "aksConfig", "gkeConfig", "aliConfig"}, made) ||
		slices.ContainsFunc([]string{
			"rancherKubernetesEngineConfig", "amazonElasticContainerServiceConfig", "azureKubernetesServiceConfig", "googleKubernetesEngineConfig",
			"clusterTemplateRevisionId",
		}, func(field string) bool { return has(field) && cluster[field] != "" }) ||
		cluster.Text("annotations", "provisioning.cattle.io/administrated") == "true"
}

func nameHostedBlock(want api.Object) {
	for _, b := range hostedBlocks {
		if block := want.Object(b.name); block != nil && block["name"] == nil {
			block["name"] = want["name"]
		}
	}
}

func hostedMachines(_ context.Context, _ *view, seen observation) (changes []machineChange, _ error) {
	makes := machineChange{starts: "the cloud makes a cluster, whose control plane and machines bill by the hour"}
	if seen.object == nil && slices.ContainsFunc(olderBlocks, func(block string) bool { return seen.want[block] != nil }) {
		changes = append(changes, makes)
	}
	for _, b := range hostedBlocks {
		isNew := seen.object == nil && seen.want[b.name] != nil || seen.differs(b.name) && creationFailed(seen.object)
		isSent := slices.ContainsFunc(seen.changes, func(c diff.Change) bool { return c.Path.String() == b.path() })
		switch imported := seen.want.Is(b.name, "imported") || seen.have.Is(b.name, "imported"); {
		case isNew && imported && seen.want.At(b.name, b.groups) != nil:
			changes = append(changes, machineChange{destroys: fmt.Sprintf("Rancher would destroy any of the cluster's machines that spec.%s leaves out, "+
				"and Muster cannot see them yet; take the cluster in without that list and add it afterwards", b.path())})
		case isNew && !imported:
			changes = append(append(changes, makes), b.grown(seen)...)
		case isSent:
			changes = slices.Concat(changes, b.dropped(seen), b.grown(seen))
		}
	}
	return changes, nil
}

// running lists the groups that Rancher or the cloud has, as the API names their fields.
func (b hostedBlock) running(cluster api.Object) []api.Object {
	return slices.Concat(cluster.Objects(b.field, b.groups), cluster.Objects(b.status, "upstreamSpec", b.groups))
}

func (b hostedBlock) dropped(seen observation) (changes []machineChange) {
	var lost []string
	for _, group := range b.running(seen.object) {
		if groupNamed(seen.want.Objects(b.name, b.groups), groupName(group)) == nil {
			lost = append(lost, groupName(group))
		}
	}
	slices.Sort(lost)
	lost = slices.Compact(lost)
	for _, name := range lost {
		changes = append(changes, machineChange{group: name, destroys: fmt.Sprintf("spec.%s leaves out %s, whose machines Rancher would destroy", b.path(), strings.Join(lost, " and "))})
	}
	return changes
}

func (b hostedBlock) grown(seen observation) (changes []machineChange) {
	for _, group := range seen.want.Objects(b.name, b.groups) {
		had := groupNamed(b.running(seen.object), groupName(group))
		usual := had.Number(b.size)
		if had == nil {
			// Noted even if it is empty, as a rollback will drop it.
			changes = append(changes, machineChange{group: groupName(group)})
			usual = b.groupDefaults(nil, group).Number(b.size)
		}
		changes = append(changes, growth(groupName(group), had.Number(b.size), sizeOf(group, b.size, usual))...)
	}
	return changes
}

func groupName(group api.Object) string {
	return cmp.Or(group.Text("nodegroupName"), group.Text("name"))
}

func groupNamed(groups []api.Object, name string) api.Object {
	if i := slices.IndexFunc(groups, func(group api.Object) bool { return groupName(group) == name }); i >= 0 {
		return groups[i]
	}
	return nil
}

// inCloud reports whether Rancher itself makes or reaches the cluster.
func inCloud(cluster api.Object) bool {
	return slices.ContainsFunc([]string{
		"eksConfig", "aksConfig", "gkeConfig", "amazonElasticContainerServiceConfig", "azureKubernetesServiceConfig", "googleKubernetesEngineConfig",
	}, func(field string) bool { return cluster[field] != nil })
}

func creationFailed(cluster api.Object) bool {
	return inCloud(cluster) && cluster.Condition("Provisioned") == "False" && neverConnected(cluster)
}

// failingPatience gives an operator time to get over an error of its cloud's.
const failingPatience = 20 * time.Minute

// awaitCloud waits for the cloud's operator, which acts after Rancher has accepted a write.
func awaitCloud(seen observation) provider.Decision {
	switch cluster := seen.object; {
	case !inCloud(cluster), seen.ignoreProgress:
	case creationFailed(cluster):
		// That is drift, which nextRegistration reports.
	case cluster.Text("transitioning") == "error" && cluster.Text("state") != "unavailable":
		return provider.Wait(errorWait, stateOf(cluster)).UpTo(failingPatience)
	case cluster.Condition("Provisioned") != "True" && neverConnected(cluster):
		return provider.Wait(2*clusterWait, stateOf(cluster)).UpTo(hostedPatience)
	}
	return provider.Done("")
}
