package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
)

const (
	// readLag is how long a write can take to show: each of Argo CD's replicas has its own cache.
	readLag = 10 * time.Second
	// maxAttempts bounds the servers that are remembered from creates that failed.
	maxAttempts = 4
)

func (k cluster) Next(s *subject, seen observation) provider.Decision {
	if s.Unconfirmed != "" && seen.fingerprint() != s.Memory.Before {
		s.Confirm()
	}
	if s.Deleting {
		return nextInDelete(s, seen)
	}
	if err := checkAllowed(s, seen); err != nil {
		return provider.Refuse("%v", err)
	}
	s.Memory.Location = seen.at
	s.Memory.recogniseTokens()
	before := s.Memory.clone()

	var d provider.Decision
	if seen.current == nil {
		d = k.nextWithoutEntry(s, seen)
	} else {
		adopt(s, seen)
		d = k.nextWithEntry(s, seen)
		d.Outputs = seen.current.outputs(s.Memory.Version)
	}
	if seen.existing != nil && seen.existing != seen.current {
		d.Change = provider.Replace
		d.Diff = append(d.Diff, diff.Of("server", seen.target, seen.existing.Server))
	}
	if d.Action == provider.ActionRefuse {
		d.Change = provider.ChangeRefuse
	}
	if s.Spec.Access != nil && valueOf(seen.at).Stamp != accessStamp(s) {
		d = withAccessCheck(s, d)
	}
	return withTokenUpkeep(s, seen, d, before)
}

// withAccessCheck asks for a run when spec.access or its secret has changed, since
// only Observe finds out where it now leads. A held change gets its run when it is allowed.
func withAccessCheck(s *subject, d provider.Decision) provider.Decision {
	if !s.AnyHeld(d.Consequences) {
		d = d.WithUpkeep(provider.Act(StepAddCluster, "reading the changed spec.access"))
	}
	d.Notes = append(d.Notes, "the server and the CA that spec.access leads to are not known until apply")
	return d
}

// adopt remembers the entry at the target as the resource's own.
func adopt(s *subject, seen observation) {
	m, e := &s.Memory, seen.current
	if s.ID != e.Server && (seen.existing == nil || seen.existing == e) {
		s.ID = e.Server
	}
	if e.mark() == s.Mark.Nonce {
		s.SawMark()
	}
	m.Attempted = slices.DeleteFunc(m.Attempted, func(server string) bool { return server == s.ID })
	m.Name, m.Project, m.Version = e.Name, e.Project, cmp.Or(e.Info.ServerVersion, m.Version)
}

func (k cluster) nextWithoutEntry(s *subject, seen observation) provider.Decision {
	want := desiredStateOf(s, seen.at)
	name := cmp.Or(want.spec.Name, valueOf(seen.existing).Name, s.Memory.Name)
	d := provider.Act(StepRegister, "registering "+cmp.Or(seen.target, "the cluster"))
	if err := checkCreate(s, seen, name); err != nil {
		d = provider.Refuse("%v", err)
	} else {
		s.Memory.Attempted = withAttempt(s.Memory.Attempted, seen)
		s.Memory.Sent = nil
		s.Memory.Set = diff.Union(s.Memory.Set, want.paths)
		d = k.writeStep(s, seen, d, writeArgs{Create: true, From: valueOf(seen.existing).Server, Config: true})
		d.Change = provider.Create
		d = d.Causing(deletedWorkloads(s, seen)...)
		// Holding only the removal would leave two clusters of one name, which breaks the Applications that use it.
		for _, e := range seen.leaving {
			d = d.Causing(orphanedByRemoval(s, seen, e, name)...)
		}
	}
	d.Claims = claims(seen.target, name)
	switch {
	case seen.existing != nil:
		d.Diff = diff.Report(want.changesTo(seen.existing, s.Memory.Set))
	case s.ID != "":
		d.Diff = append(d.Diff, diff.Missing())
	default:
		if seen.target != "" {
			d.Diff = append(d.Diff, diff.Of("server", seen.target, nil))
		}
		d.Diff = append(d.Diff, diff.Report(want.changesTo(&entry{}, nil))...)
		hidden := desiredStamps(s, seen.at)
		for _, difference := range hiddenDiff(hidden, hidden.Differing(nil)) {
			d.Diff = append(d.Diff, diff.Of(difference.Path, difference.Desired, nil))
		}
	}
	return d
}

// withAttempt forgets the oldest attempt, but never one that left an entry.
func withAttempt(attempted []string, seen observation) []string {
	if slices.Contains(attempted, seen.target) {
		return attempted
	}
	if i := slices.IndexFunc(attempted, func(server string) bool { return len(seen.anySpelling(server)) == 0 }); len(attempted) >= maxAttempts && i >= 0 {
		attempted = slices.Delete(attempted, i, i+1)
	}
	return append(attempted, seen.target)
}

// delta is how an entry differs from its document.
type delta struct {
	// changes are in the fields that Argo CD shows.
	changes []diff.Change
	// unsent and tampered name hidden fields: those whose desired values were not sent
	// yet, and those that someone has changed since.
	unsent, tampered []string
	// regrant says that the cluster lacks the access that spec.access asks for.
	regrant bool
}

func (d delta) hiddenDiffers() bool { return len(d.unsent)+len(d.tampered) > 0 }

func (k cluster) nextWithEntry(s *subject, seen observation) provider.Decision {
	m, e, want := &s.Memory, seen.current, desiredStateOf(s, seen.at)
	access := k.desiredGrant(s, seen.target)
	hidden := desiredStamps(s, seen.at, access.tokenStamp(m.Grants))
	if s.AlreadySent && s.Spec.Access == nil || m.Sent == nil && e.Annotations[sentAnnotation] == hidden.Digest() {
		m.Sent = hidden
		m.recogniseTokens()
	}
	found := delta{changes: want.changesTo(e, m.Set), regrant: s.Spec.Access != nil && !access.isApplied(m.Grants)}
	if s.Spec.authenticates() || len(hidden) > 0 { // what an import does not give is not Muster's
		found.unsent, found.tampered = unsentFields(s, hidden, e), tamperedFields(m.Sent, e, s.Spec)
	}

	var d provider.Decision
	if err := checkUpdate(s, seen, found); err != nil {
		d = provider.Refuse("%v", err)
	} else if len(found.changes) > 0 || found.hiddenDiffers() || found.regrant {
		d = k.nextUpdate(s, seen, want, found)
	} else {
		d = nextWhenUpToDate(s, seen, want)
	}

	differing := found.tampered
	if !s.Settled { // under an unchanged document, an unsent secret was rotated, which is not drift
		differing = sortedSet(slices.Concat(found.unsent, differing))
	}
	d.Diff = append(diff.Report(found.changes), hiddenDiff(hidden, differing)...)
	d.Unchecked = uncheckedFields(hidden, e)
	if !imported(s) || touches(found.changes, "name") {
		d.Claims = claims(e.Server, want.spec.Name)
	}
	return d
}

// nextUpdate gives the write that makes an entry match its document. Credentials that
// are due without the document having changed them are also offered alone, as upkeep,
// so that Argo CD is never left with a dead token while the rest waits.
func (k cluster) nextUpdate(s *subject, seen observation, want desiredState, found delta) provider.Decision {
	e := seen.current
	rotated := s.Settled && (len(found.unsent) > 0 || found.regrant)
	consequences := deletedWorkloads(s, seen)
	var nameTaken error
	if touches(found.changes, "name") {
		nameTaken = checkName(seen, want.spec.Name)
		consequences = append(consequences, orphanedBy(s, seen.applications.byName[e.Name], fmt.Sprintf("Applications target the cluster by its name %q", e.Name))...)
	}
	if nameTaken != nil && !rotated {
		return provider.Refuse("%v", nameTaken)
	}

	sendsConfig := found.hiddenDiffers() || touches(found.changes, "config") || rewritten(s, e)
	if sendsConfig {
		s.Memory.Sent = nil
	}
	if nameTaken == nil && !s.AnyHeld(consequences) {
		// A field that was never written must not be cleared when the document drops it.
		s.Memory.Set = diff.Union(s.Memory.Set, want.paths)
	}
	update := func(onlyHidden bool) provider.Decision {
		d := k.writeStep(s, seen, provider.Act(StepUpdate, "updating "+e.Server), writeArgs{Config: sendsConfig, OnlyHidden: onlyHidden})
		if len(found.unsent) > 0 && (rotated || onlyHidden) {
			d.Message += " with the new " + strings.Join(found.unsent, ", ")
		}
		if found.regrant {
			d.Step.Name = StepAddCluster
		}
		if !found.hiddenDiffers() && (onlyHidden || len(found.changes) == 0) {
			d.Lag = 0 // only the grant changes, and the entry will not show that
		}
		return d
	}
	switch {
	case nameTaken != nil:
		return provider.Refuse("%v", nameTaken).AfterUpkeep(update(true))
	case rotated && len(found.changes)+len(found.tampered) == 0:
		return provider.Done("").WithUpkeep(update(true))
	case rotated || len(found.unsent) > 0 && sameLogin(s):
		return update(false).Causing(consequences...).WithUpkeep(update(true))
	}
	return update(false).Causing(consequences...)
}

// unsentFields lists the hidden fields whose desired values Argo CD may not hold.
func unsentFields(s *subject, hidden provider.Stamps, e *entry) []string {
	fields := s.Memory.Sent.Differing(hidden)
	// With nothing remembered, only the annotation shows that the entry holds more than the document gives.
	surplus := s.Memory.Sent == nil && e.Annotations[sentAnnotation] != "" && !imported(s)
	if len(fields) == 0 && (surplus || s.Memory.Refused) {
		return []string{"config"}
	}
	return fields
}

// rewritten reports whether someone replaced the whole entry, which erases its
// credentials. Those from spec.access are sent again only once they are refused.
func rewritten(s *subject, e *entry) bool {
	return e.mark() == "" && !imported(s) && s.Spec.Access == nil
}

// writeStep completes a decision to create or update, and records any grant that it may make.
func (k cluster) writeStep(s *subject, seen observation, d provider.Decision, args writeArgs) provider.Decision {
	s.Memory.Before = seen.fingerprint()
	if s.Spec.Access != nil {
		s.Memory.Grants = k.desiredGrant(s, seen.target).intended(s)
		if args.Config {
			d.Step.Name = StepAddCluster
		}
	}
	args.Server = seen.target
	return d.With(args).Once(readLag)
}

// nextWhenUpToDate removes what an entry that matches its document has replaced, and is then done.
func nextWhenUpToDate(s *subject, seen observation, want desiredState) provider.Decision {
	if d, due := nextRemoval(s, seen); due {
		return d
	}
	s.Memory.Set, s.Memory.Declared = want.paths, declaredIn(s, want)
	return withWarning(s, seen, provider.Done(strings.Join(s.Memory.Left, "; ")))
}

// withWarning adds the most pressing warning, if there is one.
func withWarning(s *subject, seen observation, d provider.Decision) provider.Decision {
	e, end := seen.current, expiryOf(s.Spec.Config.TLS.CertData)
	switch stage, phrase := s.Expiry(end); {
	case len(seen.exact(e.Server)) > 1:
		return d.Warn("DuplicateEntries", errDuplicates(e).Error())
	case e.Info.ConnectionState.Status == "Failed":
		return d.Warn("ConnectionFailed", fmt.Sprintf("Argo CD cannot read %s; the output info.connectionState.message says why", e.Server))
	case !end.IsZero() && stage != "":
		return d.Warn("Certificate"+stage+":"+end.Format(time.DateOnly), fmt.Sprintf("the client certificate of %s %s; give a new certData and keyData", e.Server, phrase))
	}
	return d
}

func claims(server, name string) (all []provider.Claim) {
	if name != "" {
		all = append(all, provider.Claim{Key: "name " + name, Label: "name " + name})
	}
	if server != "" {
		all = append(all, provider.Claim{Key: "server " + canonical(server), Label: "server " + canonical(server)})
	}
	return all
}

// fingerprint changes with every write to the resource's entries.
func (seen observation) fingerprint() string {
	var parts []any
	for _, e := range append([]*entry{seen.current}, seen.leaving...) {
		if e != nil {
			parts = append(parts, e.Server, e.readable())
		}
	}
	return encode.Digest(string(encode.JSON(parts)))
}
