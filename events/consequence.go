package events

// Consequence is what follows from a change, beyond the fields that differ.
type Consequence struct {
	Name string `json:"name"`
	// Held says that the change is not made until the consequence is allowed.
	Held    bool   `json:"held"`
	Message string `json:"message"`
	// ID stands for exactly this loss. An approval names it, so a different loss is held again.
	ID string `json:"id,omitempty"`
	// ApproversOf names the connections whose approvers alone can let a held change go on.
	ApproversOf []string `json:"approversOf,omitempty"`
}

// WithoutIDs gives consequences as events and commands print them.
func WithoutIDs(consequences []Consequence) (shown []Consequence) {
	for _, c := range consequences {
		c.ID = ""
		shown = append(shown, c)
	}
	return shown
}

// Consequences that hold a change until they are allowed.
const (
	DeleteWorkloads    = "deleteWorkloads"
	OrphanApplications = "orphanApplications"
	ReplaceMachines    = "replaceMachines"
	MassDelete         = "massDelete"
	ShortCertificate   = "shortCertificate"
)

// Consequences that are only shown.
const (
	GrantAdmin     = "grantAdmin"
	ChangeAuthMode = "changeAuthMode"
	Cost           = "cost"
)

// Consequences lists the names that allow takes.
func Consequences() []string {
	return []string{DeleteWorkloads, OrphanApplications, ReplaceMachines, MassDelete, ShortCertificate, GrantAdmin, ChangeAuthMode, Cost}
}
