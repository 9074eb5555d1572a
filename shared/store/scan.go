package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// Records lists, in order, the live records whose address starts with prefix.
func (t *Table) Records(ctx context.Context, prefix string) iter.Seq2[*state.Record, error] {
	return t.Scan(ctx, engine.Scan{Prefix: prefix})
}

// Scan holds one page of each of a system's partitions at a time.
func (t *Table) Scan(ctx context.Context, scan engine.Scan) iter.Seq2[*state.Record, error] {
	return func(yield func(*state.Record, error) bool) {
		if after(scan) == "" && string(scan.After) > scan.Prefix {
			return // all that has the prefix comes before After
		}
		yield = limited(yield, scan.Limit)
		for rest := scan; ; {
			upTo, err := t.scanStretch(ctx, rest, yield)
			if err != nil && !errors.Is(err, errStopped) {
				yield(nil, err)
			}
			if rest.After = upTo; err != nil || upTo == "" {
				return
			}
		}
	}
}

// scanStretch goes as far as one read of format 1's items does: up to the address that it gives, or else to the end.
func (t *Table) scanStretch(ctx context.Context, scan engine.Scan, yield func(*state.Record, error) bool) (resource.Address, error) {
	// These are read first, so that one which is upgraded meanwhile is not missed.
	old, upTo, err := t.format1Items(ctx, scan)
	isPast := false
	within := func(r *state.Record, _ error) bool {
		isPast = upTo != "" && r.Address() > upTo
		return !isPast && yield(r, nil)
	}
	for _, system := range t.systemsOf(scan) {
		if err != nil {
			break
		}
		own := slices.DeleteFunc(slices.Clone(old), func(i item) bool { return resource.Address(i.SK).System() != system })
		err = t.scanSystem(ctx, scan, system, own, within)
	}
	if isPast {
		return upTo, nil
	}
	return upTo, err
}

func limited(yield func(*state.Record, error) bool, limit int) func(*state.Record, error) bool {
	given := 0
	return func(r *state.Record, err error) bool {
		given++
		return yield(r, err) && given != limit
	}
}

var errStopped = errors.New("the caller has seen enough")

func (t *Table) systemsOf(scan engine.Scan) []string {
	if system, _, whole := strings.Cut(scan.Prefix, "."); whole {
		return []string{system}
	}
	return slices.DeleteFunc(slices.Clone(t.systems), func(system string) bool {
		return !strings.HasPrefix(system, scan.Prefix) || system < scan.After.System()
	})
}

// scanSystem merges a system's partitions, and its items of format 1, by address.
func (t *Table) scanSystem(ctx context.Context, scan engine.Scan, system string, old []item, yield func(*state.Record, error) bool) error {
	cursors := make([]*cursor, shards)
	for shard := range cursors {
		cursors[shard] = t.cursor(partition("resource", system, uint32(shard)), scan.Prefix, after(scan), int32(scan.Limit/2))
	}
	if err := engine.InParallel(cursors, func(_ int, c *cursor) error { return c.fill(ctx) }); err != nil {
		return err
	}
	cursors = append(cursors, &cursor{page: old, ended: true})
	for last := ""; ; {
		// Of two items with one address, that of the later format comes first and counts.
		first := earliest(cursors)
		if first == nil {
			return nil
		}
		i, err := first.take(ctx)
		if err != nil {
			return err
		}
		if i.SK == last || strings.HasSuffix(i.SK, specSuffix) {
			continue
		}
		last = i.SK
		var spec item
		if len(first.page) > 0 && first.page[0].SK == i.SK+specSuffix {
			spec = first.page[0]
		}
		r := recordOf(i, spec)
		if i.Digest != spec.Digest || i.Version == 0 {
			if r, err = t.Record(ctx, resource.Address(i.SK)); err != nil {
				return err
			}
		}
		if r.Live() && !yield(r, nil) {
			return errStopped
		}
	}
}

// after is the sort key that a scan starts behind.
func after(scan engine.Scan) string {
	if !strings.HasPrefix(string(scan.After), scan.Prefix) || scan.After == "" {
		return ""
	}
	return string(scan.After) + specSuffix
}
