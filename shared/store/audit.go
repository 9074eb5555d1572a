package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// The entries of one write are stored twice, under their address and by time, and a third
// time if people are to be told of them. No code writes to a key of the log again.

const (
	// DefaultAuditDays is how long entries are kept unless the deployment says otherwise.
	DefaultAuditDays = 400
	// AuditPartitions matches the audit log, for IAM.
	AuditPartitions = "audit#*"
	// NoticePartition holds the entries whose notices have yet to be sent.
	NoticePartition = "notices"

	noticeLife = 7 * 24 * time.Hour
	// sortableTime has a fixed width.
	sortableTime = "2006-01-02T15:04:05.000Z"
)

func auditOf(address resource.Address) string { return "audit#" + string(address) }
func auditShard(n uint32) string              { return "audit#" + strconv.Itoa(int(n)) }

// Log writes entries that go with no other change.
func (t *Table) Log(ctx context.Context, entries ...state.Entry) error {
	return t.transactLogged(ctx, entries)
}

func (t *Table) transactLogged(ctx context.Context, entries []state.Entry, writes ...types.TransactWriteItem) error {
	if err := t.transact(ctx, append(writes, t.entryWrites(entries, 0)...)); err != nil {
		return fmt.Errorf("write to the table: %w", err)
	}
	return nil
}

// entryWrites orders entries of one millisecond by their record's version.
func (t *Table) entryWrites(entries []state.Entry, version int64) (writes []types.TransactWriteItem) {
	if len(entries) == 0 {
		return nil
	}
	at, writer := entries[len(entries)-1].At, rand.Text()
	add := func(partition string, entries []state.Entry, life time.Duration) {
		i := item{
			key:  key{partition, fmt.Sprintf("%s#%010d#%s", at.UTC().Format(sortableTime), version, writer)},
			Body: string(encode.JSON(entries)), Writer: writer, ExpiresAt: at.Add(life).Unix(),
		}
		writes = append(writes, t.putIf(i, ifAbsent, attributes{":writer": text(writer)}))
	}
	add(auditShard(shardOf(resource.Address(writer))), entries, t.AuditRetention)
	for _, own := range engine.GroupBy(entries, func(e state.Entry) resource.Address { return e.Address }) {
		if own[0].Address != "" {
			add(auditOf(own[0].Address), own, t.AuditRetention)
		}
	}
	if due := slices.DeleteFunc(slices.Clone(entries), func(e state.Entry) bool { return e.Notice == "" }); len(due) > 0 {
		add(NoticePartition, due, noticeLife)
	}
	return writes
}

// unlogged gives the entries that a write moves to the log.
func unlogged(rewrites []engine.Rewrite) (entries []state.Entry) {
	for _, w := range rewrites {
		entries = append(append(entries, w.After.Entries()...), w.Entries...)
	}
	return entries
}

// Audit lists the log in order of time, or one address's part of it.
func (t *Table) Audit(ctx context.Context, q engine.AuditQuery) iter.Seq2[engine.Logged, error] {
	after := max(q.After, q.Since.UTC().Format(sortableTime))
	partitions := []string{auditOf(q.Address)}
	if q.Address == "" {
		partitions = nil
		for n := range uint32(shards) {
			partitions = append(partitions, auditShard(n))
		}
	}
	return t.logged(ctx, partitions, after)
}

// Notices lists the entries whose notices have yet to be sent, oldest first.
func (t *Table) Notices(ctx context.Context) iter.Seq2[engine.Logged, error] {
	return t.logged(ctx, []string{NoticePartition}, "")
}

// DropNotices takes the keys of notices that have been sent.
func (t *Table) DropNotices(ctx context.Context, keys []string) error {
	const perWrite = 100
	for some := range slices.Chunk(keys, perWrite) {
		var writes []types.TransactWriteItem
		for _, k := range some {
			writes = append(writes, t.deleteIf(key{NoticePartition, k}, "", nil))
		}
		if err := t.transactLogged(ctx, nil, writes...); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) logged(ctx context.Context, partitions []string, after string) iter.Seq2[engine.Logged, error] {
	return func(yield func(engine.Logged, error) bool) {
		cursors := make([]*cursor, len(partitions))
		for i, partition := range partitions {
			cursors[i] = t.cursor(partition, "", after, 0)
		}
		err := engine.InParallel(cursors, func(_ int, c *cursor) error { return c.fill(ctx) })
		for err == nil && earliest(cursors) != nil {
			var i item
			var entries []state.Entry
			if i, err = earliest(cursors).take(ctx); err == nil {
				entries, err = bodyOf[[]state.Entry](i)
			}
			if err == nil && !yield(engine.Logged{Key: i.SK, Entries: entries, Expires: time.Unix(i.ExpiresAt, 0)}, nil) {
				return
			}
		}
		if err != nil {
			yield(engine.Logged{}, err)
		}
	}
}
