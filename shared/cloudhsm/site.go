package cloudhsm

import (
	"context"
	"fmt"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

// site is a cluster as a place to run errands in.
type site struct {
	ClusterID string
	// Cluster is nil when there is none.
	Cluster    *cluster
	InstanceID string
	// Lack says what Muster has not been given, and NoLogin that it is the admin's password.
	Lack, NoLogin string
	// AdminPending says that the admin's secret has a second password.
	AdminPending bool
	// InstanceFault says why the instance cannot be used.
	InstanceFault error
}

// sites reads each cluster once, however many of its users are looked at.
type sites struct {
	system
	connection connection.Connection
	read       map[string]site
}

func (k system) sitesOf(c connection.Connection) sites { return sites{k, c, map[string]site{}} }

func (k sites) get(ctx context.Context, clusterID string) (site, error) {
	if known, ok := k.read[clusterID]; ok || clusterID == "" {
		return known, nil
	}
	all, err := k.clusters(ctx, k.connection, clusterID)
	found := site{ClusterID: clusterID, Cluster: all[clusterID]}
	if err == nil && found.Cluster != nil {
		err = k.readMeans(ctx, k.connection, &found)
	}
	if err == nil {
		k.read[clusterID] = found
	}
	return found, err
}

// readMeans learns of the instance from the anchor's tags, as a kind reads no other resource's record.
func (k system) readMeans(ctx context.Context, c connection.Connection, found *site) error {
	own := origin{k.account(c), found.ClusterID}
	anchor, err := k.Secrets.State(ctx, k.secretName(own, AnchorSecret))
	if err != nil {
		return err
	}
	admin, err := k.Secrets.State(ctx, k.secretName(own, PasswordSecret))
	if err != nil {
		return err
	}
	if found.AdminPending = admin.HasPending; !admin.Live() {
		found.NoLogin = fmt.Sprintf("Muster does not have the admin password of cluster %s; store it as the secret %s", own.clusterID, k.secretName(own, PasswordSecret))
	}
	switch found.InstanceID = anchor.Tags[instanceTag]; {
	case !anchor.Live():
		found.Lack = fmt.Sprintf("Muster does not have the trust anchor of cluster %s; declare it as a cloudhsm.Cluster, with certificateAuthority.trustAnchor if Muster did not sign it", own.clusterID)
	case found.InstanceID == "":
		found.Lack = fmt.Sprintf("cluster %s has no activation instance to run cloudhsm-cli on; set activation.instanceId in its document", own.clusterID)
	default:
		found.InstanceFault, err = k.instanceFault(ctx, k.ssm(c), found.InstanceID)
	}
	return err
}

func (s site) isParked() bool {
	return s.Cluster != nil && s.Cluster.State == stateActive && len(s.Cluster.Hsms) == 0
}

// obstacle is nil when a task can be run now. An HSM that is joining would never hear of
// a change, as AWS does not synchronize users.
func (s site) obstacle(c *provider.Context, task string, rereads *int) *provider.Decision {
	var lack string
	switch cluster := s.Cluster; {
	case cluster == nil:
		lack = fmt.Sprintf("there is no cluster %s in the connection's account and region", s.ClusterID)
	case cluster.State == stateCreating || cluster.State == stateUpdating || len(cluster.Hsms.in(stateCreating, stateDeleting)) > 0:
		return new(wait("waiting for the HSMs of cluster %s to stop changing", s.ClusterID))
	case cluster.State == stateMigrating || cluster.State == stateRollingBack:
		return new(wait("users cannot change while AWS migrates cluster %s", s.ClusterID).UpTo(migrationPatience))
	case cluster.State != stateActive:
		lack = fmt.Sprintf("cluster %s is %s, and has users only once it is ACTIVE", s.ClusterID, cluster.status())
	case len(cluster.Hsms) == 0:
		lack = fmt.Sprintf("cluster %s has no HSM; set its hsmCount", s.ClusterID)
	case len(cluster.Hsms.in(stateActive)) < len(cluster.Hsms):
		lack = fmt.Sprintf("cluster %s has an HSM that is not ACTIVE, and would miss the change; have it replaced", s.ClusterID)
	case s.Lack != "":
		lack = s.Lack
	case s.NoLogin != "" && task != taskCheck:
		lack = s.NoLogin
	case s.InstanceFault != nil && c.Purpose == provider.ForRun && !failure.IsFinal(s.InstanceFault):
		return new(wait("%v", s.InstanceFault).UpTo(instancePatience))
	case s.InstanceFault != nil:
		lack = s.InstanceFault.Error()
	default:
		*rereads = 0
		return nil
	}
	// The cluster's own run may have ended a moment ago.
	if readsAgain(c.Purpose == provider.ForRun, rereads, staleSpan) {
		return new(wait("looking again, as %s", lack))
	}
	*rereads = 0
	return new(provider.Refuse("%s", lack))
}

// errand is for a site with no obstacle.
func (s site) errand(task string, user hsmUser) errand {
	return errand{dispatch: dispatch{InstanceID: s.InstanceID}, Task: task, User: user, Via: reachOf(s.Cluster), Hsms: s.Cluster.Hsms.ids()}
}
