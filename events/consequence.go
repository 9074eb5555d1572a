package events

// Consequence is what follows from a change, beyond the fields that differ.
type Consequence struct {
	Name string `json:"name"`
	// Held says that the change is not made until the consequence is allowed.
	Held    bool   `json:"held"`
	Message string `json:"message"`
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
