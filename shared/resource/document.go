// Package resource reads, checks and normalises documents: the one format of
// files, events and CloudFormation properties.
package resource

import (
	"encoding/json"
	"slices"
	"strings"
)

// Address names one resource, as kind/name.
type Address string

// AddressOf joins a kind and a name.
func AddressOf(kind, name string) Address { return Address(kind + "/" + name) }

// Kind is the part before the slash, such as argocd.Cluster.
func (a Address) Kind() string {
	kind, _, _ := strings.Cut(string(a), "/")
	return kind
}

// Name is the part after the slash.
func (a Address) Name() string {
	_, name, _ := strings.Cut(string(a), "/")
	return name
}

// System is the part before the dot, such as argocd.
func (a Address) System() string {
	system, _, _ := strings.Cut(string(a), ".")
	return system
}

// The kinds that make and own other resources, which are their members.
const (
	EKSEnrollment     = "eks.Enrollment"
	Template          = "fleet.Template"
	RancherEnrollment = "rancher.Enrollment"
)

// FleetWorkflow runs those kinds, as it alone may write other systems' records.
const FleetWorkflow = "fleet"

// ParentKinds lists the kinds that have members.
func ParentKinds() []string { return []string{EKSEnrollment, Template, RancherEnrollment} }

// IsParent reports whether the address is of a kind that has members.
func (a Address) IsParent() bool { return slices.Contains(ParentKinds(), a.Kind()) }

// Workflow names the state machine and the functions that run the address.
func (a Address) Workflow() string {
	if a.IsParent() {
		return FleetWorkflow
	}
	return a.System()
}

// OnDelete says what deleting an address does to its remote object. Empty
// leaves that to the kind.
type OnDelete string

// The values of onDelete.
const (
	Destroy OnDelete = "destroy"
	Retain  OnDelete = "retain"
)

// OnDrift says what a sweep does about a difference.
type OnDrift string

// The values of onDrift.
const (
	Report OnDrift = "report"
	Repair OnDrift = "repair"
	Ignore OnDrift = "ignore"
)

// DefaultConnection is the connection of a document that names none.
const DefaultConnection = "default"

// Document is a checked and normalised declaration. Connection and OnDrift are
// always filled in, and two documents that mean the same encode to the same
// bytes.
type Document struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Spec is a compact JSON object with sorted keys, canonical property names
	// and typed scalars. References stand in it as written.
	Spec       json.RawMessage `json:"spec"`
	Connection string          `json:"connection"`
	OnDelete   OnDelete        `json:"onDelete,omitempty"`
	OnDrift    OnDrift         `json:"onDrift"`
	DependsOn  []Address       `json:"dependsOn,omitempty"`
	Import     string          `json:"import,omitempty"`
	ReadOnly   bool            `json:"readOnly,omitempty"`
	// AlreadySent says that the object to import holds those values of the spec that cannot be read back.
	AlreadySent bool `json:"alreadySent,omitempty"`
	// Allow names the consequences that hold no change to this resource.
	Allow []string `json:"allow,omitempty"`
	// MovedFrom is the address that the resource had before a rename.
	MovedFrom Address `json:"movedFrom,omitempty"`
	// ShareWith names the other teams, sets and stacks that may refer to the resource and its secret outputs.
	ShareWith []string `json:"shareWith,omitempty"`
}

// Address is the document's kind/name.
func (d Document) Address() Address { return AddressOf(d.Kind, d.Name) }

// Reference stands for another resource's output.
type Reference struct {
	FromResource Address `json:"fromResource"`
	// Output is a dotted path, such as info.serverVersion.
	Output string `json:"output"`
}

// Secret is the value of a secret field: where the secret is, never what it is.
type Secret struct {
	// FromSecret is a name in Secrets Manager, or the ARN of a secret output.
	FromSecret string `json:"fromSecret"`
	// Key picks one field of a secret that is a JSON object.
	Key string `json:"key,omitempty"`
}
