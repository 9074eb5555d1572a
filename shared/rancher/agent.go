package rancher

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

const (
	maxProjectWaits = 5

	clusterWait = 5 * time.Second
	// controllerPatience is for what one of Rancher's controllers fills in.
	controllerPatience = 5 * time.Minute
	agentPatience      = 15 * time.Minute
	// hostedPatience covers making a cloud cluster and its nodes.
	hostedPatience = time.Hour
)

// nextRegistration stores a cluster's manifest URL or, with access, installs the agent
// and waits for the cluster to be ready.
func nextRegistration(s *subject, seen clusterObservation) proposal {
	cluster, access, url := seen.object, accessOf(s.Spec), manifestURL(seen.registration)
	switch {
	case creationFailed(cluster):
		d := provider.Wait(errorWait, stateOf(cluster)).UpTo(failingPatience)
		d.Diff = []events.Difference{diff.Of("(cluster)", "provisioned", "failed")}
		return propose(d)
	case access != nil && isConnected(cluster):
		s.Memory.Agent = install{}
		return propose(awaitReady(s, cluster, seen.have))
	case access == nil && (!needsManifestURL(s) || isConnected(cluster) && url == ""):
		return propose(provider.Done(""))
	}

	var d provider.Decision
	switch {
	case seen.agentProblem.blocks(access != nil) && (access != nil || url == ""):
		d = seen.agentProblem.refusal()
	case seen.registration == nil:
		d = provider.Act(StepRegister, "asking for a registration token").Once(readLag)
		d.Diff = []events.Difference{diff.Of("clusterRegistrationToken", "present", "missing")}
	case url == "":
		d = provider.Wait(shortWait, "waiting for Rancher to fill in the manifest URL").UpTo(controllerPatience)
	case access != nil:
		d = whileDown(!neverConnected(cluster), nextInstall(s, access, cluster))
	case s.Memory.ManifestDigest != encode.Digest(url):
		return storeRegistration(s, s.ID, outputManifest)
	case !hasProjects(seen.have) && !s.Settled && s.Memory.ProjectWaits < maxProjectWaits:
		// The document asks no more than the token, but a dependant may want these outputs.
		s.Memory.ProjectWaits++
		d = provider.Wait(shortWait, "waiting for Rancher to make the default and system projects")
	default:
		d = seen.agentProblem.doneWithWarning()
	}
	if access != nil {
		d.Diff = append(d.Diff, diff.Of("agent", "connected", "not connected"))
	}
	return propose(d)
}

func nextInstall(s *subject, access *kube.Access, cluster api.Object) provider.Decision {
	timeout := agentPatience
	if isHosted(cluster) {
		timeout = hostedPatience
	}
	// An install that has outlived a run's timeout is made again, by a retry or a repair.
	if last := s.Memory.Agent; last.Stamp == installStamp(s, access) && s.Now.Sub(last.At) < timeout+controllerPatience {
		return provider.Wait(clusterWait, "the agent is installed and has yet to connect (see the logs of cattle-system/cattle-cluster-agent); "+stateOf(cluster)).UpTo(timeout)
	}
	if access.EKS != nil {
		s.Memory.Access = access
	}
	return provider.Act(StepInstallAgent, "installing Rancher's agent")
}

// consequencesOfInstall is for the plan of a cluster that is not connected.
func (k clusters) consequencesOfInstall(ctx context.Context, s *subject) []provider.Consequence {
	access := accessOf(s.Spec)
	if access == nil {
		return nil
	}
	all := []provider.Consequence{provider.Showing(events.GrantAdmin, "the service account of Rancher's agent becomes administrator of the cluster")}
	if access.EKS != nil && access.EKS.CreatesEntries() {
		all = append(all, provider.Showing(events.GrantAdmin, "Muster's own role becomes administrator of EKS cluster %s, to install the agent", access.EKS.ClusterName))
	}
	return append(all, kube.NewReach(k.services).ChangeOfMode(ctx, kube.Target{Access: *access, Address: s.Mark.Address, Connection: s.Connection})...)
}

func installStamp(s *subject, access *kube.Access) string {
	return encode.Digest(s.ID + string(encode.JSON(access)) + s.SecretStamp(access.Kubeconfig))
}

// awaitReady waits for a connected cluster to settle. One that was Ready before
// is not held up by, say, an upgrade.
func awaitReady(s *subject, cluster, projectIDs api.Object) provider.Decision {
	switch {
	case !isReady(cluster) && !s.Settled:
		return provider.Wait(clusterWait, stateOf(cluster)).UpTo(hostedPatience)
	case !s.Settled && !hasProjects(projectIDs):
		return provider.Wait(shortWait, "waiting for Rancher to make the default and system projects").UpTo(controllerPatience)
	}
	return provider.Done(cluster.ID() + " is ready")
}

func hasProjects(outputs api.Object) bool {
	return outputs["defaultProjectId"] != nil && outputs["systemProjectId"] != nil
}

func (k clusters) installAgent(ctx context.Context, client *api.Client, s *subject) error {
	registration, err := k.readRegistration(ctx, client, s.ID)
	if err != nil {
		return err
	}
	// The URL's host is server-url. What gets cluster-admin comes only from the
	// server that the connection names.
	_, file, _ := strings.Cut(manifestURL(registration), manifestPath)
	manifest, err := client.As("").Send(ctx, http.MethodGet, manifestPath+file, nil)
	if err != nil {
		return fmt.Errorf("fetch the agent's manifest: %w", err)
	}
	access := accessOf(s.Spec)
	downstream, err := kube.NewReach(k.services).Open(ctx, kube.Target{Access: *access, Address: s.Mark.Address, Connection: s.Connection})
	if err != nil {
		return err
	}
	if err := downstream.ApplyManifest(ctx, manifest); err != nil {
		return fmt.Errorf("install the agent: %w", err)
	}
	s.Memory.Agent = install{Stamp: installStamp(s, access), At: s.Now}
	return nil
}
