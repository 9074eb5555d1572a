package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// The partitions that follow from records.
const (
	claims     = "claim"
	queue      = "queue"
	unfinished = "unfinished"
)

// ListPartitions matches what is written along with records, for IAM.
var ListPartitions = []string{claims, queue, unfinished, "dependants#*", "slots#*", "receipts#*", "sweep", heard}

func dependantsOf(a resource.Address) string { return "dependants#" + string(a) }
func slotsOf(via connection.Key) string      { return "slots#" + string(via) }

// listed gives the list items that a record calls for, and whether each is one
// that only a single address may hold.
func listed(r *state.Record) map[key]bool {
	items := map[key]bool{}
	if r == nil {
		return items
	}
	address := string(r.Address())
	if r.Lease != nil || len(r.Outbox) > 0 {
		items[key{unfinished, address}] = false
	}
	if r.HoldsSlot() {
		items[key{slotsOf(r.Lease.Via), strconv.Itoa(r.Lease.Slot)}] = true
	} else if r.AwaitsSlot() {
		items[key{queue, fmt.Sprintf("%s#%015d#%s", r.Via, r.Queued.At.UnixMilli(), address)}] = false
	}
	for _, dependency := range r.Needs() {
		items[key{dependantsOf(dependency), address}] = false
	}
	if r.Successor == "" {
		for _, claim := range r.Remote.Claims {
			items[key{claims, claim}] = true
		}
	}
	return items
}

// listing is who holds a list item, and whether only one address may.
type listing struct {
	holder    string
	exclusive bool
}

func (t *Table) listChanges(rewrites []engine.Rewrite) []types.TransactWriteItem {
	was, is := map[key]listing{}, map[key]listing{}
	for _, w := range rewrites {
		for k, exclusive := range listed(w.Before) {
			was[k] = listing{string(w.After.Address()), exclusive}
		}
		for k, exclusive := range listed(w.After) {
			is[k] = listing{string(w.After.Address()), exclusive}
		}
	}
	var changes []types.TransactWriteItem
	for k := range was {
		if _, stays := is[k]; !stays {
			changes = append(changes, t.deleteIf(k, "", nil))
		}
	}
	for k, now := range is {
		if was[k] == now {
			continue
		}
		put := t.putIf(item{key: k, Holder: now.holder}, "", nil)
		if _, handedOver := was[k]; now.exclusive && !handedOver {
			put = t.putIf(item{key: k, Holder: now.holder}, "attribute_not_exists(pk) OR holder = :holder", attributes{":holder": text(now.holder)})
		}
		changes = append(changes, put)
	}
	return changes
}

// holders lists up to most addresses, or all of them if most is zero.
func (t *Table) holders(ctx context.Context, pk, prefix string, most int) ([]resource.Address, error) {
	var addresses []resource.Address
	for i, err := range t.query(ctx, pk, prefix, int32(min(most, 1000))) {
		if err != nil {
			return nil, err
		}
		if addresses = append(addresses, resource.Address(i.Holder)); len(addresses) == most {
			break
		}
	}
	return addresses, nil
}

// Dependants lists up to most of the addresses whose documents depend on one, or
// all of them if most is zero.
func (t *Table) Dependants(ctx context.Context, of resource.Address, most int) ([]resource.Address, error) {
	return t.holders(ctx, dependantsOf(of), "", most)
}

// ClaimHolder gives the address that holds a claim, or "".
func (t *Table) ClaimHolder(ctx context.Context, claim string) (resource.Address, error) {
	i, _, err := t.get(ctx, key{claims, claim})
	return resource.Address(i.Holder), err
}

// Slots gives the holder of each run slot that is in use.
func (t *Table) Slots(ctx context.Context, via connection.Key) (map[int]resource.Address, error) {
	held := map[int]resource.Address{}
	for i, err := range t.query(ctx, slotsOf(via), "", 0) {
		if err != nil {
			return nil, err
		}
		slot, err := strconv.Atoi(i.SK)
		if err != nil {
			return nil, fmt.Errorf("read a slot of %s: %w", via, err)
		}
		held[slot] = resource.Address(i.Holder)
	}
	return held, nil
}

// Queue gives the addresses that have waited longest for a run slot.
func (t *Table) Queue(ctx context.Context, via connection.Key, most int) ([]resource.Address, error) {
	return t.holders(ctx, queue, string(via)+"#", most)
}

// Unfinished lists the addresses with a lease or unsent messages, and the
// connections that have a queue.
func (t *Table) Unfinished(ctx context.Context) ([]resource.Address, []connection.Key, error) {
	addresses, err := t.holders(ctx, unfinished, "", 0)
	if err != nil {
		return nil, nil, err
	}
	var queues []connection.Key
	for i, err := range t.query(ctx, queue, "", 0) {
		if err != nil {
			return nil, nil, err
		}
		via, _, _ := strings.Cut(i.SK, "#")
		if len(queues) == 0 || queues[len(queues)-1] != connection.Key(via) {
			queues = append(queues, connection.Key(via))
		}
	}
	return addresses, queues, nil
}
