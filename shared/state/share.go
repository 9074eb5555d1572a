package state

import (
	"fmt"
	"slices"
	"strings"
)

// party is the owner as shareWith names it. All of a team's sets are one party, and so are all of a stack's resources.
func (o Owner) party() string {
	if team := o.Team(); team != "" {
		return "team:" + team
	}
	// A stack's id is arn:...:stack/NAME/UUID.
	if _, rest, found := strings.Cut(string(o), ":stack/"); found && o.isStack() {
		name, _, _ := strings.Cut(rest, "/")
		return "stack:" + name
	}
	party, _, _ := strings.Cut(string(o), "#")
	return party
}

// IsSharedWith reports whether the record's document lists an owner, or the two are one party.
func (r *Record) IsSharedWith(owner Owner) bool {
	party := owner.party()
	_, name, _ := strings.Cut(party, ":")
	return party == r.Owner.party() || slices.Contains(r.Document.ShareWith, party) || slices.Contains(r.Document.ShareWith, name)
}

// Admits reports whether an owner's resources may depend on this one, as far as its own team goes.
// Otherwise a team could take an address first, and be sent what others mean for it.
func (r *Record) Admits(owner Owner) bool { return r.Owner.Team() == "" || r.IsSharedWith(owner) }

// WayToShare says what the record's document must list to be shared with an owner.
func (r *Record) WayToShare(owner Owner) string {
	if owner == "" {
		return "apply this document with --set NAME, and have the document of " + string(r.Address()) + " list that set in shareWith"
	}
	_, name, _ := strings.Cut(owner.party(), ":")
	return fmt.Sprintf("its owner can add shareWith: [%s] to the document of %s", name, r.Address())
}
