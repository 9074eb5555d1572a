package lifecycle

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
)

// Errors of Store.Write.
var (
	// ErrConflict means that the record changed since it was read.
	ErrConflict = errors.New("the record changed meanwhile")
	// ErrTaken means that another address holds the run slot or a claim.
	ErrTaken = errors.New("held by another address")
)

// Store is the table. Every read is consistent.
type Store interface {
	// Record gives nil for an address that was never used, and a tombstone for
	// one that was deleted.
	Record(ctx context.Context, address resource.Address) (*Record, error)
	// Records lists, in order, the live records whose address starts with prefix.
	Records(ctx context.Context, prefix string) iter.Seq2[*Record, error]
	// Write replaces before, which may be nil, with after. In the same
	// transaction it keeps the lists below true.
	Write(ctx context.Context, before, after *Record) error
	// WriteBoth is Write for two records in one transaction.
	WriteBoth(ctx context.Context, from, to Rewrite) error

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

	Connection(ctx context.Context, key connection.Key) (c connection.Connection, found bool, err error)
	Connections(ctx context.Context) ([]connection.Connection, error)
	// Paused reports whether the whole deployment is paused.
	Paused(ctx context.Context) (bool, error)

	PutReceipt(ctx context.Context, r Receipt, expires time.Time) error
	// SweepCursor is the address after which an unfinished sweep goes on.
	SweepCursor(ctx context.Context, system string, via connection.Key) (resource.Address, error)
	SetSweepCursor(ctx context.Context, system string, via connection.Key, after resource.Address) error
}

// Rewrite is a record as it was read, and as it is to be.
type Rewrite struct{ Before, After *Record }

// Payload is all that passes through a workflow.
type Payload struct {
	Address    resource.Address `json:"address"`
	Run        string           `json:"run"`
	Generation int64            `json:"generation"`
	// Next is a step's name, NextWait or NextFinish.
	Next        string `json:"next"`
	WaitSeconds int    `json:"waitSeconds"`
}

// The values of Payload.Next that are not steps.
const (
	NextWait   = "wait"
	NextFinish = "finish"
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
	Publish(ctx context.Context, outcomes []Receipt) error
}

// Replier answers a request that named a ReplyTo. It is called until it succeeds.
type Replier interface {
	Reply(ctx context.Context, replyTo string, r Receipt) error
}
