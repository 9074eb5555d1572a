package rancher

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// clusterObjects is the part of Cluster that the plain engine drives.
func clusterObjects() behaviour {
	return behaviour{
		check: func(doc resource.Document, want api.Object) error {
			var spec api.Object
			if err := json.Unmarshal(doc.Spec, &spec); err != nil {
				return err
			}
			if err := accessOf(spec).Check(); err != nil {
				return err
			}
			return checkLabelName(doc, want)
		},
		defaults:      nameHostedBlock,
		missingFields: lackingForCloud, inspect: inspectHosted, write: writeCluster, machines: hostedMachines, guard: guardUpgrade,
		derive: func(ctx context.Context, v *view, cluster, _ api.Object) error {
			return addProjectIDs(ctx, v, cluster.ID(), cluster)
		},
		actions:  []action{monitoring("enableClusterMonitoring", "clusterMonitoringInput")},
		contents: clusterContents,
		isSystem: func(cluster api.Object) bool { return cluster.ID() == localCluster || cluster.Is("internal") },
	}
}

func writeCluster(ctx context.Context, e *edit, body api.Object) error {
	// These are maps in the API, in which a blank is no quantity.
	for _, agent := range []string{"clusterAgentDeploymentCustomization", "fleetAgentDeploymentCustomization"} {
		for _, amounts := range body.Object(agent, "overrideResourceRequirements") {
			maps.DeleteFunc(api.AsObject(amounts), func(_ string, amount any) bool { return amount == "" })
		}
	}
	return writeHosted(ctx, e, body)
}

// upgradeBlocks are those by which Rancher upgrades an imported cluster.
var upgradeBlocks = []string{"k3sConfig", "rke2Config"}

// guardUpgrade stops an update that Rancher would answer with "not ready" for ever.
func guardUpgrade(_ context.Context, _ *view, _ *subject, seen observation) (string, error) {
	for _, block := range upgradeBlocks {
		if seen.differs(block) && seen.want.Text(block, "version")+seen.have.Text(block, "version") == "" {
			return "Rancher takes no change to spec." + block + " without a version, and has none for this cluster yet; give spec." + block + ".version", nil
		}
	}
	return "", nil
}

func accessOf(spec api.Object) (access *kube.Access) {
	_ = json.Unmarshal(encode.JSON(spec["access"]), &access) // the reader has checked it against this type
	return access
}

func addProjectIDs(ctx context.Context, v *view, clusterID string, to api.Object) error {
	projects, err := projectsOf(ctx, v, clusterID)
	for _, project := range projects {
		if project.Text("labels", defaultProjectLabel) == "true" {
			to["defaultProjectId"] = project.ID()
		}
		if project.Text("labels", systemProjectLabel) == "true" {
			to["systemProjectId"] = project.ID()
		}
	}
	return err
}

func clusterContents(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
	if isHosted(seen.object) {
		return "Rancher hosts the cluster, and deleting it destroys its machines and workloads", nil
	}
	return projectsHeld(ctx, v, seen.at.ID, isConnected(seen.object))
}

func projectsHeld(ctx context.Context, v *view, clusterID string, connected bool) (string, error) {
	projects, err := projectsOf(ctx, v, clusterID)
	if connected && !slices.ContainsFunc(projects, isRanchersProject) {
		// A cluster that runs has a System project, so the list is not whole.
		return "the connection's user cannot see the cluster's projects", err
	}
	return describeContents("the cluster holds projects", slices.DeleteFunc(slices.Clone(projects), isRanchersProject)), err
}

// isConnected asks the conditions, as a cluster with none yet reads as active.
func isConnected(cluster api.Object) bool {
	connected := cluster.Condition("Connected")
	return cluster.Condition("Ready") == "True" && (connected == "" || connected == "True")
}

func isReady(cluster api.Object) bool {
	return isConnected(cluster) && cluster.Text("state") == "active"
}

// neverConnected tells a cluster that has yet to hold anything from one that is cut off.
func neverConnected(cluster api.Object) bool {
	return cluster.Text("apiEndpoint") == "" && !isConnected(cluster) && cluster.Text("state") != "unavailable"
}

// clusters is the kind Cluster.
type clusters struct{ engine }

type clusterObservation struct {
	observation
	registration api.Object
	agentProblem agentProblem
	tokens       markedTokens
	// install is what follows from installing the agent. Only a plan has it.
	install []provider.Consequence
}

func (k clusters) observe(ctx context.Context, v *view, s *subject) (seen clusterObservation, err error) {
	if seen.observation, err = k.engine.observe(ctx, v, s); err != nil || seen.refusal != "" || s.Deleting && s.OnDelete == resource.Retain {
		return seen, err
	}
	if seen.tokens, err = observeTokens(ctx, v, s); err != nil || s.Deleting {
		return seen, err
	}
	connected := isConnected(seen.object)
	if !connected {
		if s.NeedsForecast(events.GrantAdmin, false) {
			seen.install = k.consequencesOfInstall(ctx, s)
		}
		agent := seen.object
		if agent == nil {
			agent = seen.want
		}
		if seen.agentProblem, err = findAgentProblem(ctx, v, agent); err != nil {
			return seen, err
		}
	}
	if seen.object != nil && (!connected || needsManifestURL(s)) {
		seen.registration, err = v.get(ctx, registrationOf(seen.object.ID()))
	}
	return seen, err
}

// isNew reports whether the resource is about to make its first object.
func (seen observation) isNew(s *subject) bool {
	return !s.Deleting && s.ID == "" && s.Import == "" && len(s.Memory.PendingCreates) == 0 && seen.sameName == nil && seen.refusal+seen.cannotCreate == ""
}

func (k clusters) next(s *subject, seen clusterObservation) proposal {
	if seen.agentProblem.blocks(s.Spec["access"] != nil) && seen.isNew(s) {
		return propose(seen.agentProblem.refusal())
	}
	p := k.engine.next(s, seen.observation)
	if s.Deleting && p.Action == provider.ActionDone {
		if arn := s.Memory.SecretOutputs[outputKubeconfig]; arn != "" && s.OnDelete == resource.Retain {
			p.Message += ". Its kubeconfig stays in " + arn + " at $0.40 a month, and is no longer renewed"
		}
		return propose(nextInCleanUp(s, seen.tokens, p.Decision))
	}
	if outputs, exists := p.Outputs.(api.Object); exists {
		p = nextForExistingCluster(s, seen, p)
		addOutputs(s, outputs, outputKubeconfig)
		if arn := s.Memory.SecretOutputs[outputManifest]; arn != "" {
			outputs["clusterRegistrationToken"] = api.Object{
				"id": registrationOf(s.ID).ID, "name": registrationName, "clusterId": s.ID, outputManifest: arn,
			}
		}
	}
	p.Decision = p.Causing(seen.install...)
	return p
}

// nextForExistingCluster adds the stages that follow the object's own: its cloud, its agent and its kubeconfig.
func nextForExistingCluster(s *subject, seen clusterObservation, object proposal) proposal {
	if s.Unconfirmed == StepRegister && seen.registration != nil {
		s.Confirm()
	}
	cloud := awaitCloud(seen.observation)
	p := object.
		then(s, func() proposal { return propose(cloud) }).
		then(s, func() proposal { return nextRegistration(s, seen) }).
		then(s, func() proposal { return nextKubeconfig(s, seen.tokens, seen.object.ID()) })
	switch {
	case p.isFinished() && !isConnected(seen.object) && !isHosted(seen.object) && needsManifestURL(s):
		p.Message = s.ID + " is registered; to connect it, apply the manifest whose URL is in the secret output clusterRegistrationToken.manifestUrl"
	case object.isFinished() && cloud.Action == provider.ActionWait && !p.hasUpkeep() && len(p.Diff) == 0:
		// A run that only does upkeep has asked nothing of the cloud, and must not fail for its errors.
		p.upkeep = provider.Done(object.Message)
	}
	return p
}

func (k clusters) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	switch step.Name {
	case StepRegister:
		return register(ctx, client, s.ID)
	case StepInstallAgent:
		return k.installAgent(ctx, client, s)
	case StepIssueToken:
		return k.issueKubeconfig(ctx, client, s, s.ID)
	}
	return k.engine.do(ctx, client, step, s)
}
