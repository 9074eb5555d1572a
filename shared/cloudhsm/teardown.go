package cloudhsm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

func (at situation) tearDown() provider.Decision {
	c, m := at.Cluster, &at.Memory
	// The anchor of a cluster that is retained must be stored, and that waits for initialization.
	if c.State == stateDeleting || c.State == stateInitializing {
		return *at.awaitCluster()
	}
	if d := at.ensureAnchor(); d != nil {
		return *d
	}
	if m.Activation.Unlocked {
		if d := cmp.Or(at.awaitActivation(), at.lock()); d != nil {
			return *d
		}
	}
	if !at.Destroys(!at.mayHoldKeys()) {
		return at.retained()
	}
	if !owns(at.subject, c) {
		return provider.Refuse("%v", notOurs(c))
	}
	// The state trails an activation, after which the cluster is no longer harmless.
	if d := cmp.Or(at.guardKeyStore(), at.awaitActivation(), at.awaitCluster(), at.awaitHsms(stateCreating, stateDeleting)); d != nil {
		return *d
	}
	if len(c.Hsms) > 0 {
		return *at.shrink(c.Hsms, "removing "+countHsms(len(c.Hsms)))
	}
	if d := at.awaitLastBackup(); d != nil {
		return *d
	}
	if d := at.awaitBackup(); d != nil {
		return *d
	}
	if d := cmp.Or(at.pin(), at.copyOut()); d != nil {
		return *d
	}
	m.KeysAt, m.DeleteExpected = at.whereKeysAre(), true
	if last := at.Backups.newest(stateReady); last != nil && last.Shared {
		m.KeysAt += ". That backup is another account's, which decides how long it lasts"
	} else if last != nil {
		m.KeysAt += ". That backup does not expire"
	}
	return provider.Act(StepDelete, "deleting the cluster").Once(deleteLag)
}

func (at situation) retained() provider.Decision {
	why := "it has been ACTIVE, so it may hold keys"
	switch {
	case at.OnDelete == resource.Retain:
		why = "onDelete says so"
	case !at.mayHoldKeys():
		why = "it was imported"
	case !at.Memory.WasActive:
		why = "it is " + at.Cluster.State + ", so it may hold keys"
	}
	bill := "With no HSM it costs nothing"
	if n := len(at.Cluster.Hsms); n > 0 {
		bill = fmt.Sprintf("With %s it still costs %s", countHsms(n), cost(n))
	}
	return provider.Retain(fmt.Sprintf("cluster %s is retained, as %s. %s", at.ID, why, bill))
}

func (at situation) deleted() provider.Decision {
	switch m := at.Memory; {
	case at.ID == "":
		return provider.Done("there was no cluster")
	case m.KeysAt != "":
		return provider.Done(fmt.Sprintf("cluster %s is gone. %s. What Muster stored in Secrets Manager stays", at.ID, m.KeysAt))
	}
	return provider.Done(fmt.Sprintf("cluster %s is gone from %s", at.ID, at.place))
}

// shrink removes HSMs, once those being made are done and the keys are safe.
func (at situation) shrink(going hsms, message string) *provider.Decision {
	// The state trails an activation, after which an HSM may hold keys.
	if d := cmp.Or(at.awaitActivation(), at.awaitHsms(stateCreating)); d != nil {
		return d
	}
	if !keepsHealthyHsm(at.Cluster, going.ids()) {
		if d := at.awaitBackup(); d != nil {
			return d
		}
		at.expectLastBackup()
	}
	m := &at.Memory.Scaling
	m.Removing, m.Minimum = going.ids(), len(at.Cluster.Hsms)-len(going)
	return new(provider.Act(StepRemoveHsm, message).With(m.Removing).Once(deleteLag))
}

func keepsHealthyHsm(c *cluster, going []string) bool {
	return len(c.Hsms.in(stateActive).without(going)) > 0
}

// checkBeforeDelete reads the cluster again just before a deletion, and refuses one that is
// not this resource's to make. IAM cannot limit DeleteHsm to any cluster, so
// nothing else stands in its way.
func (k kind) checkBeforeDelete(ctx context.Context, s *subject, going []string) (*cluster, error) {
	c, err := k.reread(ctx, s)
	switch {
	case err != nil:
		return nil, beforeWrite(err)
	case !owns(s, c):
		return nil, failure.Final(notOurs(c))
	case s.Deleting && !s.Destroys(!mayHoldKeys(s, c)):
		return nil, failure.NoEffect(fmt.Errorf("cluster %s has just become %s", c.ID, c.State))
	}
	if store, err := k.storeAtRisk(ctx, s, c); err != nil {
		return nil, beforeWrite(err)
	} else if store != nil {
		return nil, failure.Final(inUseByKMS(store))
	}
	if !mayHoldKeys(s, c) || keepsHealthyHsm(c, going) {
		return c, nil
	}
	kept, err := k.backupsOf(ctx, s, c)
	if err != nil {
		return nil, beforeWrite(err)
	}
	if kept.newest(stateReady) == nil {
		return nil, failure.Final(noBackup(c))
	}
	return c, nil
}

func (k kind) removeHsms(ctx context.Context, s *subject, going []string) error {
	m := &s.Memory.Scaling
	for removed, id := range going {
		c, err := k.checkBeforeDelete(ctx, s, going)
		if err == nil {
			_, err = k.client(s.Connection).DeleteHsm(ctx, &cloudhsmv2.DeleteHsmInput{ClusterId: &s.ID, HsmId: &id}, sendOnce)
			err = sortWrite(s, "remove HSM "+id, ignoreGone(err))
		}
		switch {
		case err == nil:
		case failure.InDoubt(err):
			m.Removing = going[:removed+1]
		case removed > 0:
			// An error would tell the run that nothing was removed. The next call meets it again.
			m.Removing = going[:removed]
			return nil
		default:
			return err
		}
		if broken := c.Hsms.in(stateDegraded); removed == 0 && len(broken) > 0 {
			m.Failures, m.Failure = m.Failures+1, broken[0].Message
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k kind) deleteCluster(ctx context.Context, s *subject) error {
	if _, err := k.checkBeforeDelete(ctx, s, nil); err != nil {
		return err
	}
	_, err := k.client(s.Connection).DeleteCluster(ctx, &cloudhsmv2.DeleteClusterInput{ClusterId: &s.ID}, sendOnce)
	return sortWrite(s, "delete cluster "+s.ID, ignoreGone(err))
}
