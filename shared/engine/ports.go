package engine

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

// Errors of Store.WriteAll.
var (
	// ErrConflict means that the record changed since it was read.
	ErrConflict = errors.New("the record changed meanwhile")
	// ErrTaken means that another address holds the run slot or a claim.
	ErrTaken = errors.New("held by another address")
)

// Store is the table. Every read is consistent.
type Store interface {
	// Record gives nil for an address that was never used, and a tombstone for one that was deleted.
	Record(ctx context.Context, address resource.Address) (*state.Record, error)
	// Read gets many things in few calls, and a handful in one.
	Read(ctx context.Context, want Want) (Snapshot, error)
	// Records lists, in order, the live records whose address starts with prefix.
	Records(ctx context.Context, prefix string) iter.Seq2[*state.Record, error]
	// Scan is Records from a given address on.
	Scan(ctx context.Context, scan Scan) iter.Seq2[*state.Record, error]
	// WriteAll replaces records in one transaction, which also keeps the lists below true.
	WriteAll(ctx context.Context, rewrites ...Rewrite) error

	// Dependants gives up to most addresses, or all of them if most is zero.
	Dependants(ctx context.Context, of resource.Address, most int) ([]resource.Address, error)
	ClaimHolder(ctx context.Context, claim string) (resource.Address, error)
	// Slots gives the holder of each run slot that is in use.
	Slots(ctx context.Context, via connection.Key) (map[int]resource.Address, error)
	// Queue gives the first addresses that wait for a run slot.
	Queue(ctx context.Context, via connection.Key, most int) ([]resource.Address, error)
	// Unfinished lists the addresses with a lease or unsent messages, and the
	// connections that have a queue.
	Unfinished(ctx context.Context) ([]resource.Address, []connection.Key, error)

	provider.ConnectionReader
	Connections(ctx context.Context) ([]connection.Connection, error)
	// Paused reports whether the whole deployment is paused.
	Paused(ctx context.Context) (bool, error)

	// Team gives nil for one that is not stored.
	Team(ctx context.Context, name string) (*team.Team, error)
	Teams(ctx context.Context) ([]team.Team, error)

	// Log writes entries that go with no change of a record.
	Log(ctx context.Context, entries ...state.Entry) error
	Audit(ctx context.Context, q AuditQuery) iter.Seq2[Logged, error]

	PutReceipt(ctx context.Context, r state.Receipt, expires time.Time) error
	// SweepCursor is the address after which an unfinished sweep goes on.
	SweepCursor(ctx context.Context, system string, via connection.Key) (resource.Address, error)
	SetSweepCursor(ctx context.Context, system string, via connection.Key, after resource.Address) error
}

// Want is what Store.Read is to get.
type Want struct {
	Addresses []resource.Address
	// MayBeNew saves a call if an address has no live record, and costs more if it has.
	MayBeNew    bool
	Connections []connection.Key
	Paused      bool
	// RequestID asks for that request's receipt of each address.
	RequestID string
}

// Snapshot answers a Want.
type Snapshot struct {
	Records state.Records
	// Connections lacks those that are not stored.
	Connections map[connection.Key]connection.Connection
	Paused      bool
	Receipts    map[resource.Address]state.Receipt
}

// Scan selects live records.
type Scan struct {
	Prefix string
	After  resource.Address
	// Limit, unless it is zero, ends the scan after so many records, and keeps its reads as small.
	Limit int
	// Upgrade rewrites the items of an earlier format that the scan meets.
	Upgrade bool
}

// Rewrite is a record as it was read, which may be nil, and as it is to be.
type Rewrite struct {
	Before, After *state.Record
	// Receipts are stored with it, until Expires.
	Receipts []state.Receipt
	Expires  time.Time
	// Entries are logged with it, besides the record's own.
	Entries []state.Entry
}

// AuditQuery selects a part of the audit log. An empty field selects all.
type AuditQuery struct {
	Address resource.Address
	Since   time.Time
	// After is the Key of what has been read already.
	After string
}

// Logged is the entries of one write.
type Logged struct {
	Key     string
	Entries []state.Entry
	// Expires is when the table may drop them, which it can take days to do.
	Expires time.Time
}

// Payload is all that passes through a workflow.
type Payload struct {
	Address    resource.Address `json:"address"`
	Via        connection.Key   `json:"via,omitempty"`
	Run        string           `json:"run"`
	Generation int64            `json:"generation"`
	// Next is a step's name or one of the values below.
	Next        string `json:"next"`
	WaitSeconds int    `json:"waitSeconds"`
	// The workflow sets one of these to Lambda's error, if that is still waking a function.
	PollWaking *struct{} `json:"pollWaking,omitempty"`
	StepWaking *struct{} `json:"stepWaking,omitempty"`
}

// The values of Payload.Next that are not steps.
const (
	NextWait = "wait"
	NextPoll = "poll-state"
	// NextFinish leaves to the finish function what a system's own role cannot do, or failed to.
	NextFinish = "finish"
	NextEnd    = "end"
)

// RunState is what Step Functions knows of a run.
type RunState int

// The states of a run.
const (
	RunMissing RunState = iota
	RunAlive
	RunEnded
)

// Workflows runs the state machines.
type Workflows interface {
	// Start is safe to repeat.
	Start(ctx context.Context, p Payload) error
	State(ctx context.Context, address resource.Address, run string) (RunState, error)
}

// Publisher sends outcome events.
type Publisher interface {
	Publish(ctx context.Context, outcomes []state.Receipt) error
}

// Replier answers a request that named a ReplyTo. It is called until it succeeds.
type Replier interface {
	Reply(ctx context.Context, replyTo string, r state.Receipt) error
}
