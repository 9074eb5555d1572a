package rancher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

const (
	provisioningType = "provisioning.cattle.io.cluster"
	fleetNamespace   = "fleet-default"

	buildWait     = 10 * time.Second
	buildPatience = 90 * time.Minute
)

// provisioningObjects is the part of ClusterV2 that the plain engine drives.
func provisioningObjects() behaviour {
	return behaviour{
		derive: readProvisioning, write: writeProvisioning, machines: poolMachines, implied: completeProvisioning,
		check: func(doc resource.Document, want api.Object) error {
			if doc.Import == "" && want["rkeConfig"] != nil && want.Text("kubernetesVersion") == "" {
				return resource.Problem{Field: "spec.kubernetesVersion", Cause: "is required with rkeConfig"}
			}
			return checkLabelName(doc, want)
		},
		contents: func(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
			switch id := managementID(seen.object); {
			case seen.object.At("spec", "rkeConfig") != nil:
				return "Rancher built the cluster, and deleting it destroys its nodes and all that runs on them", nil
			case id != "":
				return projectsHeld(ctx, v, id, seen.object.Is("status", "ready"))
			}
			return "", nil
		},
		// Every /v3 cluster has a twin here, and is imported as a rancher.Cluster.
		isSystem: func(cluster api.Object) bool {
			id := managementID(cluster)
			return id != "" && !strings.HasPrefix(id, "c-m-")
		},
	}
}

// managementID is the cluster's id on /v3, once it has one.
func managementID(cluster api.Object) string { return cluster.Text("status", "clusterName") }

func hasPools(cluster api.Object) bool {
	return len(cluster.Objects("spec", "rkeConfig", "machinePools")) > 0
}

func isBuilt(cluster api.Object) bool {
	status := cluster.Object("status")
	return isReconciled(cluster) && status.Is("ready") && status.Condition("Updated") == "True"
}

// ownHardware holds the kinds of machine config that no cloud bills for.
var ownHardware = []string{"HarvesterConfig", "NutanixConfig", "VmwarevsphereConfig"}

func poolMachines(_ context.Context, _ *view, seen observation) (changes []machineChange, _ error) {
	for _, c := range seen.changes {
		for _, pool := range rebuiltPools(c, seen.have) {
			changes = append(changes, machineChange{group: pool, destroys: fmt.Sprintf("the change to spec.%s destroys the machines of pool %s", c.Path, pool)})
		}
	}
	pools := seen.want.Object("rkeConfig", "machinePools")
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		had := seen.have.Object("rkeConfig", "machinePools", name)
		for _, change := range growth(name, had.Number("quantity"), sizeOf(pools.Object(name), "quantity", sizeOf(had, "quantity", 1))) {
			if slices.Contains(ownHardware, pools.Text(name, "machineConfig", "kind")) {
				change.starts = ""
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// inPlace holds the fields of a pool that Rancher changes without new machines.
var inPlace = []string{
	"quantity", "paused", "rollingUpdate", "drainBeforeDelete", "nodeDrainTimeout",
	"nodeStartupTimeoutSeconds", "unhealthyNodeTimeoutSeconds", "maxUnhealthy", "unhealthyRange", "labels", "annotations",
}

// rebuiltPools names the pools whose machines a change removes or replaces.
func rebuiltPools(c diff.Change, have api.Object) []string {
	if path := c.Path.String(); path == "cloudCredentialSecretName" || strings.HasPrefix(path, "rkeConfig.machinePoolDefaults") {
		// Every pool's machines are built from these.
		return slices.Sorted(maps.Keys(have.Object("rkeConfig", "machinePools")))
	}
	const depth = 3 // rkeConfig.machinePools.NAME
	if len(c.Path) < depth || c.Path[1] != "machinePools" || len(c.Path) > depth && slices.Contains(inPlace, c.Path[depth]) {
		return nil
	}
	if pool := have.Object(c.Path[:depth]...); pool == nil || pool["quantity"] == 0.0 {
		return nil
	}
	return []string{c.Path[depth-1]}
}

// provisionedClusters is the kind ClusterV2.
type provisionedClusters struct{ engine }

func (k provisionedClusters) observe(ctx context.Context, v *view, s *subject) (seen clusterObservation, err error) {
	if seen.observation, err = k.engine.observe(ctx, v, s); err != nil || seen.refusal != "" || s.Deleting {
		return seen, err
	}
	// A plan may also make the config, which the document comes after by dependsOn alone.
	if !v.bulk && seen.cannotCreate == "" {
		if seen.refusal, err = missingMachineConfig(ctx, v, seen.observation); err != nil || seen.refusal != "" {
			return seen, err
		}
	}
	if !seen.object.Is("status", "ready") {
		agent := seen.have
		if agent == nil {
			agent = seen.want
		}
		if seen.agentProblem, err = findAgentProblem(ctx, v, agent); err != nil {
			return seen, err
		}
	}
	if id := managementID(seen.object); id != "" && !hasPools(seen.object) && needsManifestURL(s) {
		seen.registration, err = v.get(ctx, registrationOf(id))
	}
	return seen, err
}

func (k provisionedClusters) next(s *subject, seen clusterObservation) proposal {
	// Machines whose agents could not register would only cost money.
	if seen.agentProblem.blocks(len(seen.want.Object("rkeConfig", "machinePools")) > 0) && seen.isNew(s) {
		return propose(seen.agentProblem.refusal())
	}
	p := k.engine.next(s, seen.observation)
	if s.Deleting && p.Action == provider.ActionDone {
		return propose(nextInCleanUp(s, markedTokens{}, p.Decision))
	}
	outputs, exists := p.Outputs.(api.Object)
	if !exists {
		return p
	}
	p = p.then(s, func() proposal { return nextProvisioning(s, seen) })
	if s.Memory.ManifestDigest != "" {
		registration := api.Object{}
		addOutputs(s, registration, registrationOutputs...)
		outputs["clusterRegistrationToken"] = registration
	}
	return p
}

// nextProvisioning waits until a cluster with pools is built. Any other needs only its manifest URL.
func nextProvisioning(s *subject, seen clusterObservation) proposal {
	id, url, pooled := managementID(seen.object), manifestURL(seen.registration), hasPools(seen.object)
	outputs, incomplete := []string{outputManifest, outputNodeCommand}, false
	if seen.object.At("spec", "rkeConfig") != nil && seen.registration.Text(outputInsecureNodeCommand) != "" {
		outputs, incomplete = registrationOutputs, s.Memory.SecretOutputs[outputInsecureNodeCommand] == ""
	}
	switch {
	case url != "" && (s.Memory.ManifestDigest != encode.Digest(url) || incomplete):
		return storeRegistration(s, id, outputs...)
	case url != "", seen.ignoreProgress, id != "" && (pooled && isBuilt(seen.object) || !pooled && !needsManifestURL(s)):
		return propose(seen.agentProblem.doneWithWarning())
	case seen.agentProblem.blocks(pooled):
		return propose(seen.agentProblem.refusal())
	case pooled:
		return propose(provider.Wait(buildWait, stateOf(seen.object)).UpTo(buildPatience))
	}
	return propose(provider.Wait(shortWait, "waiting for the registration token; "+stateOf(seen.object)).UpTo(controllerPatience))
}
