package store

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Format 1 kept every record and tombstone in one partition. Such an item is upgraded
// whenever it is read, and moves with its next write.

// Format1Partition is where such items are, and their fences.
const Format1Partition = "resource"

const (
	// fenceLife outlasts any deployment, and any run of the functions that it replaces.
	fenceLife         = 24 * time.Hour
	ifNoFormat1Record = "attribute_not_exists(pk) OR attribute_exists(expiresAt)"
	// mostUpgrades bounds what one scan spends on them. The next goes on.
	mostUpgrades = 2000
	// largestHeld bounds the bodies that a scan holds. It reads the others one by one.
	largestHeld = 16 << 20
)

func format1Key(address resource.Address) key { return key{Format1Partition, string(address)} }

// fence stands where a function of the last release looks for a record. That refuses an
// item of a later format, whereas without one it would take the address for unused.
func fence(address resource.Address, writer string) item {
	return item{key: format1Key(address), Format: recordFormat, Writer: writer, ExpiresAt: time.Now().Add(fenceLife).Unix()}
}

func (i item) isFence() bool { return i.ExpiresAt != 0 }

// format1Items lists those that a scan covers, tombstones too. One without a Version must be read again.
// Every record has a fence on its first day, so a scan with a limit stops early, at upTo.
func (t *Table) format1Items(ctx context.Context, scan engine.Scan) (old []item, upTo resource.Address, err error) {
	var upgrades errgroup.Group
	upgrades.SetLimit(engine.AtOnce)
	defer func() { _ = upgrades.Wait() }() // one that fails is still read, and the next scan tries again
	held, seen, most, last := 0, 0, 2*scan.Limit, ""
	for i, err := range t.cursor(Format1Partition, scan.Prefix, after(scan), int32(most+min(most, 1))).all(ctx) {
		if err != nil {
			return nil, "", err
		}
		if seen++; most > 0 && seen > most {
			return old, resource.Address(last), nil
		}
		if last = i.SK; i.isFence() {
			continue
		}
		if scan.Upgrade && len(old) < mostUpgrades {
			upgrades.Go(func() error {
				if r := recordOf(i, item{}); !r.Unreadable() {
					return t.Write(ctx, r, new(*r))
				}
				return nil
			})
		}
		if held += len(i.Body); held > largestHeld {
			old = append(old, item{key: i.key})
		} else {
			old = append(old, i)
		}
	}
	return old, "", nil
}

// format1 is a record as that format has it. It shares the types whose JSON has not changed.
type format1 struct {
	state.Desired
	state.Observed
	state.Mailbox
	Remote  state.Remote  `json:"remote"`
	History []state.Entry `json:"history"`
	Repairs []time.Time   `json:"repairs"`

	Status        state.Status         `json:"status"`
	Message       string               `json:"message"`
	WaitingOn     []resource.Address   `json:"waitingOn"`
	Held          []events.Consequence `json:"held"`
	Passing       bool                 `json:"passing"`
	Refused       bool                 `json:"refused"`
	FailedSecrets string               `json:"failedSecrets"`
	Warning       string               `json:"warning"`

	Queued *struct {
		state.Queued
		Restarts    int              `json:"restarts"`
		HoldSeconds int              `json:"holdSeconds"`
		Progress    *format1Progress `json:"progress"`
	} `json:"queued"`
	Lease *struct {
		state.Lease
		format1Progress
	} `json:"lease"`
}

type format1Progress struct {
	state.Budget
	Generation int64 `json:"generation"`
}

func (p format1Progress) budget() state.Budget {
	p.SpentOn = p.Generation
	return p.Budget
}

func upgrade(i item) (state.Record, error) {
	old, err := bodyOf[format1](i)
	r := state.Record{Desired: old.Desired, Remote: old.Remote, Observed: old.Observed, Mailbox: old.Mailbox, Unlogged: old.History, Result: old.result()}
	if r.Repairs = old.Repairs; old.Warning != "" {
		r.Warnings = []provider.Condition{{Reason: string(state.Unrecorded), Message: old.Warning}}
	}
	if q := old.Queued; q != nil {
		r.Queued, r.Budget = &q.Queued, cmp.Or(q.Progress, &format1Progress{}).budget()
		r.Restarts, r.HoldSeconds = q.Restarts, q.HoldSeconds
	}
	if l := old.Lease; l != nil {
		r.Lease, r.Budget = &l.Lease, l.budget()
	}
	if r.Attempt != nil {
		r.Attempt.Step.UpkeepOnly = r.KeepsDrift()
	}
	if r.Busy() {
		r.Activity, r.Result = r.Result.Cause, state.Result{}
	}
	return r, err
}

func (old format1) result() state.Result {
	result := state.Result{Phase: old.Status, Cause: state.Cause{Reason: state.Unrecorded, Detail: old.Message}}
	for _, address := range old.WaitingOn {
		result.Blockers = append(result.Blockers, state.Blocker{Address: address})
	}
	switch {
	case old.Status == state.Waiting && len(old.Held) > 0 && len(old.WaitingOn) == 0:
		return state.HeldFor(old.Held)
	case old.Status != state.Failed:
		return result
	case old.Passing:
		result.Retry = state.RetryWithBackoff
	case old.Refused:
		result.Retry = state.RetryOnceLifted
	}
	if result.Secrets = old.FailedSecrets; len(old.History) > 0 {
		result.FailedAt = old.History[len(old.History)-1].At
	}
	return result
}
