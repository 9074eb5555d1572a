package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// digestOf takes in the random id of the deployment's KMS key, which no saved plan holds. Whoever
// has only the file then cannot test guesses of a hidden value.
func (s *session) digestOf(doc resource.Document) string {
	return encode.Digest(s.Deployment.SigningKey + string(encode.JSON(doc)))
}

// reviewOf sums up all that a reviewer relies on. It leaves messages out, and whether a consequence
// is held. Document is a digest, or empty for a delete.
func (s *session) reviewOf(p apiv1.Planned, owner state.Owner, document string) apiv1.Review {
	review := apiv1.Review{Document: document, Generation: p.Storage.Generation}
	var consequences []string
	for _, c := range p.Consequences {
		if consequences = append(consequences, c.Name+" "+c.ID); c.ID != "" {
			review.Approved = append(review.Approved, c.ID)
		}
	}
	slices.Sort(consequences)
	d := s.Deployment
	review.Plan = encode.Digest(fmt.Sprintln(d.Account, d.Region, d.Prefix, string(owner), p.Change, p.Stored, p.MovedFrom, p.Retained, p.Unknown, consequences, string(encode.JSON(p.Diff))))
	return review
}

// staleness says how a plan differs from the one that was reviewed, if it does.
func staleness(now apiv1.Planned, saved apiv1.Review) string {
	switch {
	case now.Error != "":
		return "could not be checked: " + now.Error
	case now.Review.Document != saved.Document:
		return "its document has changed"
	case now.Change == provider.ChangeRefuse:
		return "would now be refused: " + now.Message
	case now.Review.Generation != saved.Generation:
		return "the stored resource has changed"
	case now.Review.Plan != saved.Plan:
		var paths []string
		for _, d := range now.Diff {
			paths = append(paths, d.Path)
		}
		return state.Printable("its planned fields, consequences or owner have changed; it now differs in " + cmp.Or(strings.Join(paths, ", "), "nothing"))
	}
	return ""
}

// checkReviewed refuses a saved plan that lacks one of the documents or deletes, has one more, or saw a delete otherwise.
func (d *declared) checkReviewed(removals []apiv1.Removal) error {
	left := maps.Clone(d.Reviewed)
	var errs []error
	differs := func(address resource.Address, how string) {
		if delete(left, address); how != "" {
			errs = append(errs, fmt.Errorf("%s: %s", address, how))
		}
	}
	for _, doc := range d.docs {
		if left[doc.Address()].Document == "" {
			differs(doc.Address(), "its document is new")
		}
		delete(left, doc.Address())
	}
	for _, removal := range removals {
		if saved, planned := left[removal.Address]; planned {
			differs(removal.Address, staleness(removal.Planned, saved))
		} else {
			differs(removal.Address, "would now be pruned")
		}
	}
	for _, address := range slices.Sorted(maps.Keys(left)) {
		differs(address, "is no longer among the documents or the deletes")
	}
	if len(errs) > 0 {
		return refusal("the saved plan no longer holds; nothing was written, so plan again\n%w", refuseAll(errs))
	}
	return nil
}

// asReviewed makes an apply depend on its saved plan. The record may be nil.
func (s *session) asReviewed(req *state.Request, saved apiv1.Review, r *state.Record) error {
	address := req.Document.Address()
	req.IfGeneration, req.Approved = &saved.Generation, saved.Approved
	if s.digestOf(req.Document) != saved.Document {
		return addressed{refusal("the document of %s is not the one that was planned; plan again", address), address}
	}
	if err := r.CheckPlanned(*req); err != nil && !r.HasTaken(*req) {
		return addressed{failure.Final(err), address}
	}
	return nil
}
