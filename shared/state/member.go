package state

import (
	"reflect"
	"slices"

	"github.com/muster/muster/shared/resource"
)

// Membership is what a parent keeps with one of its members. No remote system sees it.
type Membership struct {
	// Cluster names the cluster that the member is for, as the addresses of a template's members end.
	Cluster string `json:"cluster"`
	// Build tells the cluster from an earlier one of its name.
	Build string `json:"build,omitempty"`
	// Parent is the nonce of the parent's mark, which outlasts a move and a transfer.
	Parent string `json:"parent,omitempty"`
	// Digest is of the document as the parent wrote it, before it was checked and normalised.
	Digest string `json:"digest,omitempty"`
	// Facts, on a registration, holds the values of the cluster's placeholders.
	Facts map[string]string `json:"facts,omitempty"`
	// Twins lists all the registrations that the enrollment keeps for the cluster.
	Twins []resource.Address `json:"twins,omitempty"`
	// CA is a digest of each certificate that the cluster's API server is trusted by.
	CA []string `json:"ca,omitempty"`
	// Anchors, on a template's member, are the resources whose delete waits for this one's: its cluster's
	// registration, and then the member before it. Of is the nonce of that registration, which outlasts a move.
	Anchors []resource.Address `json:"anchors,omitempty"`
	Of      string             `json:"of,omitempty"`
}

// AnyCluster is what every template depends on, so that the table lists them in one place.
const AnyCluster resource.Address = resource.Template + "/*"

// RegistrationKinds lists the kinds that stand for a Kubernetes cluster, Rancher's first.
func RegistrationKinds() []string {
	return []string{"rancher.Cluster", "rancher.ClusterV2", "argocd.Cluster"}
}

// IsRegistration reports whether the record stands, or stood, for a Kubernetes cluster.
func (r *Record) IsRegistration() bool {
	return slices.Contains(RegistrationKinds(), r.Document.Kind) && !r.Document.ReadOnly
}

// Needs lists the addresses that have the record among their dependants.
func (r *Record) Needs() []resource.Address {
	needs := append(r.Document.Dependencies(), r.Member.Anchors...)
	if r.Document.Kind == resource.Template && r.Live() {
		needs = append(needs, AnyCluster)
	}
	return needs
}

// releaseNeeds wakes the deletes that may have been waiting for what the record no longer needs.
func (t *transition) releaseNeeds(before []resource.Address) {
	needed := t.Needs()
	if dropped := slices.DeleteFunc(before, func(a resource.Address) bool { return slices.Contains(needed, a) }); len(dropped) > 0 {
		t.post(Message{Wake: dropped})
	}
}

// Noted is a parent's news about a member whose document stays as it is. It starts no run, which would repair drift.
type Noted struct {
	// From is the member's owner as the parent saw it, and To the one that it has from now on.
	From, To Owner
	Member   Membership
}

func (e Noted) apply(t *transition) error {
	if !t.Live() || t.Owner != e.From {
		return nil
	}
	if t.Owner != e.To {
		t.Owner = e.To
		t.log(Entry{What: WhatRequest, Origin: Muster, Message: "handed over to " + e.To.String()})
	}
	t.note(e.Member)
	return nil
}

func (t *transition) note(member Membership) {
	if reflect.DeepEqual(t.Member, member) {
		return
	}
	needs := t.Needs()
	t.Member = member
	if t.releaseNeeds(needs); t.IsRegistration() && !t.Busy() {
		t.post(Message{WakeDependants: true})
	}
}

// MembersOwner is the owner of the record's members.
func (r *Record) MembersOwner() Owner { return ParentOwner(r.Address()).In(r.Owner.Team()) }

// DestroysMembers reports whether the members that a parent lets go of are deleted, and not released.
// A template's each have an onDelete of their own.
func DestroysMembers(parent resource.Address, onDelete resource.OnDelete) bool {
	return onDelete == resource.Destroy || onDelete == "" && parent.Kind() == resource.Template
}
