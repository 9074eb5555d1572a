package cloudhsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/shell"
)

const (
	// pollEvery leaves two seconds for the read, so that the end of a wait is
	// noticed within ten.
	pollEvery = 8 * time.Second
	// readLag is how long a write may take to show. AWS promises nothing, and a
	// second cluster or HSM costs more than the wait.
	readLag = 5 * time.Minute
	// A deletion that is repeated too soon is only refused.
	deleteLag = time.Minute
	// staleSpan is how long reads must agree before one that goes back on an
	// earlier read is believed. They may come from a replica that lags.
	staleSpan = 30 * time.Second
	timeout   = 2 * time.Hour
	// migrationPatience allows for the largest cluster, at half an hour an HSM.
	migrationPatience = 16 * time.Hour
)

func wait(format string, args ...any) provider.Decision {
	return provider.Wait(pollEvery, fmt.Sprintf(format, args...)).UpTo(timeout)
}

// situation is a subject with its cluster. Each of its stages gives a decision,
// or nil when it has nothing left to do.
type situation struct {
	*subject
	observation
	defaultTags map[string]string
	// place is where the cluster was looked for, as a connection can be repointed.
	place string
	// home is the region of the secrets, and signingKey the deployment's.
	home, signingKey string
	// pastUpkeep has the stages pass over upkeep, to show what comes after it.
	pastUpkeep bool
}

// readsAgain counts one more read, and is true until the reads cover span. AWS's reads are
// eventually consistent, so a surprising one is believed only when later ones agree.
func (at situation) readsAgain(rereads *int, span time.Duration) bool {
	return readsAgain(at.Polled, rereads, span)
}

func readsAgain(polled bool, rereads *int, span time.Duration) bool {
	if !polled || time.Duration(*rereads)*pollEvery >= span {
		return false
	}
	*rereads++
	return true
}

func (k kind) Next(s *subject, found observation) provider.Decision {
	place := fmt.Sprintf("account %s, region %s", k.account(s.Connection), k.region(s.Connection))
	at := situation{subject: s, observation: found, defaultTags: k.Deployment.DefaultTags, place: place, home: k.Deployment.Region, signingKey: k.Deployment.SigningKey}
	if found.Cluster == nil {
		return at.withoutCluster()
	}
	if d := at.adopt(); d != nil {
		return *d
	}
	at.learn()
	first := at.followAdmin()
	if first == nil {
		d := at.decide()
		if !isUpkeep(d) {
			return at.Memory.Admin.remember(at.Context, at.withCare(at.complete(d)))
		}
		first = &d
	}
	after := at.afterUpkeep()
	return after.complete(after.decide()).AfterUpkeep(*first)
}

// withCare adds the upkeep that gives way to what the document asks for: copies, and then the admin's password.
func (at situation) withCare(d provider.Decision) provider.Decision {
	// A plan shows copying only where a copy is missing, and not for each new backup.
	if at.Deleting || at.Purpose == provider.ForPlan && len(at.gaps()) == 0 || d.Action != provider.ActionDone && !at.Settled {
		return d
	}
	if at.Unconfirmed != "" && !at.effectShows() {
		return d.WithUpkeep(d)
	}
	care := at.tendCopies()
	if care == nil && at.Purpose != provider.ForPlan {
		var warnings []provider.Condition
		care, warnings = at.tendAdmin()
		d.Warnings = append(d.Warnings, warnings...)
	}
	switch {
	case care == nil:
		at.Memory.Copying.Rereads = 0
		return d
	case care.Action == provider.ActionRefuse:
		return d.AfterUpkeep(*care)
	}
	return d.WithUpkeep(*care)
}

// isUpkeep is true of the steps that change nothing that a document declares.
func isUpkeep(d provider.Decision) bool {
	return d.Step.Name == StepKeepAnchor || d.Step.Name == StepLockPassword || d.Step.Name == StepPinBackup || d.Step.Name == StepInheritPasswords
}

// afterUpkeep works on a copy of the memory: what the stages record for a step must
// not be stored while upkeep is taken in its place.
func (at situation) afterUpkeep() situation {
	s := *at.subject
	s.Memory.TagKeys = slices.Clone(s.Memory.TagKeys) // the one part that the stages edit in place
	at.subject, at.pastUpkeep = &s, true
	return at
}

// complete adds what is so whichever stage decided.
func (at situation) complete(d provider.Decision) provider.Decision {
	if !at.Deleting {
		d.Diff = append(at.differences(), d.Diff...)
		d = at.withWarnings(at.withConsequences(d))
	}
	if at.Rollback && !at.Deleting {
		d = at.endRollback(d)
	}
	d.Outputs = at.outputs()
	return d
}

func (at situation) withoutCluster() provider.Decision {
	switch {
	case len(at.Duplicates) > 0:
		return provider.Refuse("clusters %s all carry this resource's tag %s; remove it from all but one, then run muster retry", strings.Join(at.Duplicates, ", "), provider.MarkKey)
	case at.Unconfirmed == StepCreate:
		return wait("waiting for the new cluster to be listed")
	case at.ID != "" && !at.Memory.DeleteExpected && at.readsAgain(&at.Memory.Rereads, staleSpan):
		return wait("cluster %s is not listed; making sure that it is gone", at.ID)
	case at.Deleting:
		at.Confirm()
		return at.deleted()
	case at.ID != "":
		return at.vanished()
	case at.Import != "":
		return provider.Refuse("there is no cluster %s in %s; list what exists with: muster import %s", at.Import, at.place, KindName)
	case at.SourceFault != "":
		return at.refuseSource()
	case at.Leftover != "" && at.Spec.SourceBackupIdentifier == "":
		return provider.Refuse("cluster %[1]s was made under this name before, and is still there; take it up with import: %[1]s, or remove its tag %[2]s to have a second one made",
			at.Leftover, provider.HolderKey)
	}
	if d := at.refuseUnsignable(); d != nil {
		return *d
	}
	d := *cmp.Or(at.checkDestinations(), at.checkSource(), at.checkActivation(), new(provider.Act(StepCreate, "creating the cluster").Once(readLag)))
	d.Diff = diff.Report(diff.Compare(diff.Tree(at.Spec), nil, nil))
	if at.Spec.RestoreFrom != nil && at.Source != nil {
		d.Notes = append(d.Notes, fmt.Sprintf("restores %s, taken %s; keys made since then are not in it", at.Source.ID, at.Source.Taken.UTC().Format(time.RFC3339)))
	}
	return at.withConsequences(d)
}

// vanished never makes the cluster again: an empty one under the old name would
// hide the loss of every key.
func (at situation) vanished() provider.Decision {
	d := provider.Refuse("cluster %s is gone from %s, and Muster does not make another in its place. Find its backups with: %s; "+
		"then delete this resource, and apply it again with sourceBackupIdentifier",
		at.ID, at.place, shell.Command("aws", "cloudhsmv2", "describe-backups", "--filters", "clusterIds="+at.ID))
	d.Diff = []events.Difference{diff.Missing()}
	return d
}

// adopt gives the resource its id, unless the cluster cannot be the one meant.
func (at situation) adopt() *provider.Decision {
	c := at.Cluster
	switch {
	case at.Deleting && at.ID == "" && at.Import != "":
		return new(provider.Done(fmt.Sprintf("cluster %s was never adopted, and is left as it is", c.ID)))
	case at.Deleting:
	case c.State == stateDeleting && at.ID == "":
		return new(provider.Refuse("cluster %s is being deleted", c.ID))
	case c.State == stateDeleting:
		return new(at.vanished())
	default:
		if d := at.refuseFixed(); d != nil {
			return d
		}
	}
	if at.ID == "" && at.Import != "" {
		at.Memory.AdoptedMark = c.Tags[provider.MarkKey]
	}
	at.ID = c.ID
	return nil
}

// learn updates the memory from the observation.
func (at situation) learn() {
	at.Memory.WasActive = at.Memory.WasActive || at.Cluster.isActivated()
	at.Memory.Rereads = 0
	at.Memory.DeleteExpected = at.Cluster.State == stateDeleting || at.Unconfirmed == StepDelete
	at.learnTags()
	at.learnSigning()
	at.learnType()
	at.learnActivation()
	at.learnPassword()
	if at.Unconfirmed == "" || isErrand(at.Unconfirmed) || !at.effectShows() {
		return
	}
	at.Confirm()
	if at.Unconfirmed == StepAddHsm {
		at.Memory.Scaling.Minimum = at.Memory.Scaling.Expected
	}
}

func (at situation) mayHoldKeys() bool { return mayHoldKeys(at.subject, at.Cluster) }

// effectShows reports whether the last step that must not be repeated can be seen.
func (at situation) effectShows() bool {
	c, m := at.Cluster, at.Memory
	switch at.Unconfirmed {
	case StepCreate:
		return c.Tags[provider.MarkKey] == at.Mark.Nonce
	case StepAddHsm:
		return len(c.Hsms.in(stateCreating, stateActive, stateDegraded)) >= m.Scaling.Expected
	case StepInitialize:
		return c.State != stateUninitialized || c.Certificates.ClusterCsr != m.Signing.CSR
	case StepActivate:
		// The cluster may be ACTIVE before the command is listed, which alone tells whose password it has.
		return at.Command != nil
	case StepRemoveHsm:
		staying := c.Hsms.in(stateActive, stateDegraded)
		return len(staying.without(m.Scaling.Removing)) == len(staying)
	case StepDelete:
		return c.State == stateDeleting
	case StepCopyBackup:
		return at.copyShows()
	case StepModify:
		return c.State != stateActive || c.HsmType == at.Spec.HsmType
	}
	return true
}

func (at situation) decide() provider.Decision {
	c := at.Cluster
	if at.Unconfirmed != "" && !at.effectShows() {
		return wait("waiting for AWS to show the result of %s", at.Unconfirmed)
	}
	if at.Deleting {
		return at.tearDown()
	}
	if mark := c.Tags[provider.MarkKey]; mark != "" && !owns(at.subject, c) {
		return provider.Refuse("%v", notOurs(c))
	}
	for _, stage := range []func() *provider.Decision{
		at.ensureAnchor, at.ownPasswords, at.awaitCluster, at.guardKeyStore, at.retag, at.checkAuthority, at.checkActivation, at.setRetention, at.scale,
		at.sign, at.activate, at.lock, at.pin, at.migrate, at.checkDestinations,
	} {
		if d := stage(); d != nil {
			return *d
		}
	}
	return at.settle()
}

// awaitCluster waits out the states in which AWS is at work on the cluster.
func (at situation) awaitCluster() *provider.Decision {
	switch c := at.Cluster; c.State {
	case stateCreating:
		return new(wait("AWS is creating cluster %s", c.ID))
	case stateInitializing:
		return new(wait("AWS is initializing cluster %s", c.ID))
	case stateUpdating:
		return new(wait("AWS is updating cluster %s", c.ID))
	case stateDeleting:
		return new(wait("AWS is deleting cluster %s", c.ID))
	case stateMigrating, stateRollingBack:
		return new(wait("AWS is moving cluster %s to %s, one HSM at a time", c.ID, c.HsmType).UpTo(migrationPatience))
	case stateUninitialized, stateInitialized, stateActive, stateDegraded:
		return nil
	}
	return new(at.unhealthy())
}

func (at situation) unhealthy() provider.Decision {
	d := provider.Refuse("cluster %s is %s; look at it in the CloudHSM console, then run muster retry", at.ID, at.Cluster.status())
	d.Diff = []events.Difference{diff.Of("clusterState", stateActive, at.Cluster.State)}
	return d
}

// settle ends a run that has nothing left to do.
func (at situation) settle() provider.Decision {
	c := at.Cluster
	count := len(c.Hsms.serving())
	switch {
	case c.State == stateDegraded:
		return at.unhealthy()
	case len(at.losses()) > 0:
		return at.parkForLosses()
	case c.State == stateActive && len(at.gaps()) > 0:
		return provider.Done(fmt.Sprintf("ACTIVE with %s. %s", countHsms(count), at.gaps()[0].Message))
	case c.State == stateActive && count == 0 && at.whereKeysAre() != "":
		return provider.Done("ACTIVE with 0 HSMs. " + at.whereKeysAre())
	case c.State == stateActive:
		return provider.Done("ACTIVE with " + countHsms(count))
	case count == 0 && at.Spec.Activation != nil && at.Spec.HsmCount == nil:
		return provider.Park("HsmNeeded", "activation needs an HSM, and none is added unasked: set hsmCount, and apply again")
	case count == 0:
		return provider.Done(c.State + " with no HSM; set hsmCount to 1 to go on")
	case c.State == stateUninitialized:
		return provider.Done("UNINITIALIZED; set hsmCount or certificateAuthority to have its CSR signed")
	}
	how := fmt.Sprintf("set spec.activation.instanceId, or on a host in security group %s that trusts the output trustAnchor run: %s && cloudhsm-cli cluster activate",
		c.SecurityGroup, shell.Command("configure-cli", "-a", c.Hsms[0].Address))
	if want := at.Spec.HsmCount; want != nil && *want > count {
		return provider.Park("ActivationNeeded:"+c.Hsms[0].ID, fmt.Sprintf("AWS allows one HSM until the cluster is activated, and Muster then adds %d more by itself. To activate it, %s", *want-count, how))
	}
	return provider.Done("INITIALIZED. Next, activate it: " + how)
}

func countHsms(n int) string {
	if n == 1 {
		return "1 HSM"
	}
	return fmt.Sprintf("%d HSMs", n)
}
