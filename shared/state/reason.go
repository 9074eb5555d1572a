package state

// Reason is why a resource has its status. Reasons are stored, so none may be renamed.
type Reason string

// Cause is a reason with what its message needs.
type Cause struct {
	Reason Reason `json:"reason,omitempty"`
	// Key tells two cases of one reason apart: for PersonNeeded, it is the kind's own reason.
	Key string `json:"key,omitempty"`
	// Detail is text for people, from a kind or a server. Nothing is decided by it.
	Detail string `json:"detail,omitempty"`
	Count  int64  `json:"count,omitempty"`
}

// Reasons of a Result.
const (
	Available            Reason = "Available"
	PersonNeeded         Reason = "PersonNeeded"
	ConsequenceHeld      Reason = "ConsequenceHeld"
	RollbackRefused      Reason = "RollbackRefused"
	DependenciesNotReady Reason = "DependenciesNotReady"
	DependantsRemain     Reason = "DependantsRemain"
	Refused              Reason = "Refused"
	Denied               Reason = "Denied"
	ReconcileError       Reason = "ReconcileError"
	RetriesExhausted     Reason = "RetriesExhausted"
	WaitTimedOut         Reason = "WaitTimedOut"
	NoEffect             Reason = "NoEffect"
	TooManySteps         Reason = "TooManySteps"
	RunKeptDying         Reason = "RunKeptDying"
	Misplaced            Reason = "Misplaced"
	CheckFailed          Reason = "CheckFailed"
	ItemUnreadable       Reason = "ItemUnreadable"
	ObjectMissing        Reason = "ObjectMissing"
	FieldsDiffer         Reason = "FieldsDiffer"
	RepairDue            Reason = "RepairDue"
	NotRepairable        Reason = "NotRepairable"
	RepairHeld           Reason = "RepairHeld"
	RepairBackingOff     Reason = "RepairBackingOff"
	Removed              Reason = "Removed"
	Retained             Reason = "Retained"
	// Unrecorded is the reason of what table format 1 stored, which was a message alone.
	Unrecorded Reason = "Unrecorded"
)

// Reasons of a Run.
const (
	Requested        Reason = "Requested"
	Looking          Reason = "Looking"
	Progressing      Reason = "Progressing"
	BackingOff       Reason = "BackingOff"
	AwaitingEffect   Reason = "AwaitingEffect"
	AwaitingCreate   Reason = "AwaitingCreate"
	AwaitingOldStep  Reason = "AwaitingOldStep"
	AwaitingOldRun   Reason = "AwaitingOldRun"
	AwaitingFunction Reason = "AwaitingFunction"
	OtherChanged     Reason = "OtherChanged"
	Restarted        Reason = "Restarted"
	Rechecking       Reason = "Rechecking"
	Retrying         Reason = "Retrying"
	Repairing        Reason = "Repairing"
	TakingBack       Reason = "TakingBack"
)
