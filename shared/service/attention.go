package service

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

// needOf is empty for a resource that is well, or will move on by itself or with another.
func needOf(r *state.Record) (need apiv1.Need, message string) {
	isMissing := func(b state.Blocker) bool { return b.Status == state.Deleted }
	switch status := r.Status(); {
	case r.Paused:
		return apiv1.NeedsResume, "Muster writes nothing for it, and keeps its requests"
	case r.Busy():
		return "", ""
	case len(r.Held()) > 0:
		// Its own message names its address, and so would be like no other's.
		var causes []string
		for _, c := range r.Held() {
			causes = append(causes, strings.Join(append([]string{c.Name + ": " + c.Message}, c.ApproversOf...), ", guarded by "))
		}
		return apiv1.NeedsApproval, strings.Join(causes, "; ")
	case status == state.Waiting && (len(r.WaitingOn()) == 0 || slices.ContainsFunc(r.Result.Blockers, isMissing)),
		status == state.Waiting && r.Result.Reason == state.DependantsRemain && !r.IsRegistration() && len(r.Member.Anchors) == 0:
		return apiv1.NeedsAction, r.Message()
	case status == state.Failed:
		return apiv1.NeedsFix, r.Message()
	case status == state.Unknown:
		return apiv1.NeedsCheck, r.Message()
	case status == state.Drifted:
		return apiv1.NeedsRepair, r.Message()
	case slices.ContainsFunc(r.Warnings, func(w provider.Condition) bool { return !isAboutExpiry(w) }):
		return apiv1.NeedsReading, r.Warning()
	}
	return "", ""
}

type sameCause struct {
	need          apiv1.Need
	kind, message string
}

func (o *overview) addNeed(r *state.Record) apiv1.Need {
	need, message := needOf(r)
	if need == "" {
		return ""
	}
	key := sameCause{need, r.Document.Kind, message}
	if need == apiv1.NeedsApproval {
		key.kind = ""
	}
	if _, seen := o.needs[key]; !seen {
		o.needs[key] = len(o.Attention)
		o.Attention = append(o.Attention, apiv1.Attention{Need: need, Message: message, Consequences: events.WithoutIDs(r.Held())})
	}
	alike := &o.Attention[o.needs[key]]
	alike.Addresses = append(alike.Addresses, r.Address())
	o.Totals.NeedAPerson++
	return need
}

// rankNeeds puts an enrollment or a template last, as its trouble is most often a member's.
func (o *overview) rankNeeds() {
	rank := func(a apiv1.Attention) int {
		if a.Addresses[0].IsParent() && a.Need == apiv1.NeedsAction {
			return 2*slices.Index(apiv1.Needs(), apiv1.NeedsFix) + 1
		}
		return 2 * slices.Index(apiv1.Needs(), a.Need)
	}
	slices.SortStableFunc(o.Attention, func(a, b apiv1.Attention) int { return rank(a) - rank(b) })
	for i, a := range o.Attention {
		o.Attention[i] = a.About(a.Addresses...)
	}
}

func isAboutExpiry(w provider.Condition) bool {
	reason, _, _ := strings.Cut(w.Reason, ":")
	return strings.HasSuffix(reason, "Expiring") || strings.HasSuffix(reason, "Expired")
}

// expiriesOf takes a kind's own warnings, and the output expiresAt of what has none.
func expiriesOf(r *state.Record, now time.Time) (all []apiv1.Expiry) {
	for _, w := range r.Warnings {
		if isAboutExpiry(w) {
			_, date, _ := strings.Cut(w.Reason, ":")
			at, _ := time.Parse(time.DateOnly, date) // not every reason has one
			all = append(all, apiv1.Expiry{Address: r.Address(), At: at, Message: w.Message})
		}
	}
	var seen struct{ ExpiresAt time.Time }
	if len(all) > 0 || json.Unmarshal(r.Outputs, &seen) != nil || seen.ExpiresAt.IsZero() || renewsItself(r) {
		return all
	}
	if stage, phrase := (&provider.Context{Now: now}).Expiry(seen.ExpiresAt); stage != "" {
		all = append(all, apiv1.Expiry{Address: r.Address(), At: seen.ExpiresAt, Message: phrase + ", and Muster does not renew it"})
	}
	return all
}

func renewsItself(r *state.Record) bool {
	spec := struct{ Renew bool }{true}
	_ = json.Unmarshal(r.Document.Spec, &spec) // a reference leaves the default
	return r.Document.Kind == "rancher.Token" && spec.Renew
}
