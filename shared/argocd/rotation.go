package argocd

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/provider"
)

const (
	// suspicionPause keeps a cluster that refuses every token from being given one in each sweep.
	suspicionPause = 6 * time.Hour
	// checkLasts is for a run that ends before it can forget its check.
	checkLasts = 5 * time.Minute
)

// withTokenUpkeep adds what the token in the resource's entry needs. Before is the memory as
// it was until d was decided. It stands while d is held, which can outlast the token.
func withTokenUpkeep(s *subject, seen observation, d provider.Decision, before memory) provider.Decision {
	done, held := d.Choose(s.Context).Action == provider.ActionDone, s.AnyHeld(d.Consequences)
	decided := s.Memory
	if held {
		s.Memory = before
	}
	step, due := nextForToken(s, seen, done || held)
	if !due {
		if s.Memory = decided; done {
			s.Memory.Checked = time.Time{}
		}
		return d
	}
	if d.Action == provider.ActionRefuse {
		return d.AfterUpkeep(step)
	}
	return d.WithUpkeep(step)
}

// nextForToken goes by what was sent, and not by the document. Ending says that a run has nothing else to do.
func nextForToken(s *subject, seen observation, ending bool) (d provider.Decision, due bool) {
	e := cmp.Or(seen.existing, seen.current)
	g := heldGrant(s, e)
	if g == nil || s.Purpose == provider.ForPlan || len(seen.exact(e.Server)) > 1 || g.hasMoved(s, seen.at) {
		return d, false
	}
	step := func(task tokenTask, message string) provider.Decision {
		return provider.Act(StepAddCluster, message).With(writeArgs{Server: e.Server, Token: task})
	}
	switch task, why := replacement(s, seen, e, *g); {
	case task != "":
		s.Memory.Before = seen.fingerprint()
		return step(task, "replacing Argo CD's token "+why).Once(readLag), true
	case g.Token.Spent:
		return step(revokeOld, "revoking the tokens that Argo CD no longer uses"), true
	}
	return step(checkToken, "checking Argo CD's token"), ending && s.Purpose == provider.ForRun && !isChecked(s)
}

func isChecked(s *subject) bool { return s.Now.Sub(s.Memory.Checked).Abs() < checkLasts }

// heldGrant gives the grant whose token an entry holds, or nil.
func heldGrant(s *subject, e *entry) *grant {
	if e == nil || s.Spec.Access == nil {
		return nil
	}
	if i := indexOfGrant(s.Memory.Grants, e.Server); i >= 0 && s.Memory.Grants[i].Token.Owner != "" {
		return &s.Memory.Grants[i]
	}
	return nil
}

// hasMoved reports whether the way to a grant's service account now leads to another cluster.
func (g grant) hasMoved(s *subject, at *location) bool {
	return g.Access.Rancher == nil && g.Access.SameCluster(*s.Spec.Access) && !sameServer(valueOf(at).Server, g.Endpoint)
}

// replacement says whether a token is to be replaced, and why.
func replacement(s *subject, seen observation, e *entry, g grant) (task tokenTask, why string) {
	t, shown := g.Token, e.Annotations[sentAnnotation]
	desired := desiredStamps(s, seen.at, t.stamp()).Digest()
	switch {
	case t.Revoked:
		return replaceToken, "that was revoked"
	case (seen.tokenRefused || e.saysRefused()) && (!t.OnSuspicion || s.Now.Sub(t.Made) > suspicionPause):
		return replaceSuspect, "that the cluster refuses"
	case t.Rotations < s.Rotations:
		return replaceToken, "on request"
	case t.isOld(s, rotationPeriod(s.Spec, g.Access)):
		return replaceToken, "for its age"
	case t.Digest != "" && shown != t.Digest && shown != desired && (shown != "" || t.Spent):
		// A write whose outcome was never stored has given Argo CD another, so none can be revoked yet.
		return replaceToken, "again"
	}
	return "", ""
}

// failsWith reports whether Argo CD's controller cannot read the cluster, and says one of some fragments.
func (e *entry) failsWith(fragments ...string) bool {
	state := e.Info.ConnectionState
	return state.Status == "Failed" && slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(strings.ToLower(state.Message), f) })
}

// saysRefused knows the words of client-go, Kubernetes and Rancher for a 401.
func (e *entry) saysRefused() bool {
	return e.failsWith("provide credentials", "unauthorized", "must authenticate")
}
