package apiv1

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
	"github.com/muster/muster/shared/state"
)

// StatusRequest asks for the fleet at a glance.
type StatusRequest struct {
	// Resources asks for a Summary of each resource too.
	Resources bool `json:"resources,omitempty"`
	// First, unless it is zero, lets a large fleet answer with only so many clusters and their
	// templates' members, which takes as long at any size.
	First int `json:"first,omitempty"`
}

// Overview is all that a caller may see, as muster status prints it.
type Overview struct {
	Clusters []Cluster `json:"clusters"`
	// HSMs has the resources of every cloudhsm kind.
	HSMs []HSM `json:"hsms"`
	// Attention has the most pressing first, and Expiring the soonest.
	Attention []Attention `json:"attention"`
	Expiring  []Expiry    `json:"expiring"`
	Totals    Totals      `json:"totals"`
	AllPaused bool        `json:"allPaused,omitempty"`
	// Resources is in order of address.
	Resources []Summary `json:"resources,omitempty"`
	// Partial says that First was heeded, so that all of this is about a part of the fleet.
	Partial bool `json:"partial,omitempty"`
}

// Cluster is a Kubernetes cluster, once however many systems it is registered in.
type Cluster struct {
	// Name is how the addresses of its members end, and Title what EKS, Rancher or Argo CD calls it.
	Name    string            `json:"name"`
	Title   string            `json:"title"`
	Account string            `json:"account,omitempty"`
	Region  string            `json:"region,omitempty"`
	Version string            `json:"version"`
	Labels  map[string]string `json:"labels"`
	// ArgoCD and Rancher are null where it is not registered.
	ArgoCD  *Registration `json:"argocd"`
	Rancher *Registration `json:"rancher"`
	// Members counts the resources in it, and Ready those of them that are. Drifted counts its registrations too.
	Members int `json:"members"`
	Ready   int `json:"ready"`
	Drifted int `json:"drifted"`
}

// Registration is a cluster's state in one system.
type Registration struct {
	Address resource.Address `json:"address"`
	Status  state.Status     `json:"status"`
	// Unreachable says that the cluster does not answer.
	Unreachable bool `json:"unreachable,omitempty"`
}

// State is the registration in one word.
func (r Registration) State() state.Status {
	if r.Unreachable && r.Status == state.Ready {
		return StatusUnreachable
	}
	return r.Status
}

// StatusUnreachable is the State of a registration that is as declared, and whose cluster does not answer.
const StatusUnreachable state.Status = "Unreachable"

// HSM is a CloudHSM cluster, or something in one.
type HSM struct {
	Address resource.Address `json:"address"`
	Status  state.Status     `json:"status"`
	ID      string           `json:"id"`
	// Details is its main outputs in words, such as "2 HSMs".
	Details []string `json:"details"`
}

// Need is why a resource needs a person.
type Need string

// The needs.
const (
	NeedsApproval Need = "held"
	NeedsAction   Need = "waiting"
	NeedsFix      Need = "failed"
	NeedsCheck    Need = "unknown"
	NeedsRepair   Need = "drifted"
	NeedsResume   Need = "paused"
	NeedsReading  Need = "warning"
)

// Needs lists them, the most pressing first.
func Needs() []Need {
	return []Need{NeedsApproval, NeedsAction, NeedsFix, NeedsCheck, NeedsRepair, NeedsResume, NeedsReading}
}

// Attention is resources of one kind that need a person for the same cause.
type Attention struct {
	Need      Need               `json:"need"`
	Addresses []resource.Address `json:"addresses"`
	Message   string             `json:"message"`
	// Consequences are those that hold a change.
	Consequences []events.Consequence `json:"consequences,omitempty"`
	// Command is the next one to run, quoted for a shell.
	Command string `json:"command"`
}

// About gives the same need for some of its resources, with their command.
func (a Attention) About(addresses ...resource.Address) Attention {
	a.Addresses = addresses
	a.Command = a.command()
	return a
}

func (a Attention) command() string {
	words := []string{"muster"}
	switch a.Need {
	case NeedsApproval:
		words = append(words, "approve")
	case NeedsFix, NeedsRepair:
		words = append(words, "retry")
	case NeedsResume:
		words = append(words, "resume")
	case NeedsCheck:
		return "muster drift"
	default:
		return shell.Command("muster", "get", string(a.Addresses[0]))
	}
	for _, address := range a.Addresses {
		words = append(words, string(address))
	}
	return shell.Command(words...)
}

// Expiry is a certificate or a token that ends within 30 days, and that Muster will not renew.
type Expiry struct {
	Address resource.Address `json:"address"`
	// At is zero where only the message has the date.
	At      time.Time `json:"at,omitzero"`
	Message string    `json:"message"`
}

// Totals counts what an Overview is about.
type Totals struct {
	Clusters  int                  `json:"clusters"`
	Resources int                  `json:"resources"`
	ByStatus  map[state.Status]int `json:"byStatus"`
	// NeedAPerson counts the resources in Attention.
	NeedAPerson int `json:"needAPerson"`
}

// Summary is a resource without its spec and its outputs.
type Summary struct {
	Address resource.Address `json:"address"`
	Status  state.Status     `json:"status"`
	// Message is empty if all is well.
	Message    string      `json:"message,omitempty"`
	Need       Need        `json:"need,omitempty"`
	Owner      state.Owner `json:"owner,omitempty"`
	Generation int64       `json:"generation"`
	// Cluster is the Name of the one that it registers or is in.
	Cluster string `json:"cluster,omitempty"`
	// DependsOn includes the registration that a template's member is for.
	DependsOn []resource.Address `json:"dependsOn,omitempty"`
}
