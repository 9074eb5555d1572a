package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/state"
)

// mostReceipts leaves a transaction room for the lists of two records.
const mostReceipts = 8

// Write replaces before, which may be nil, with after.
func (t *Table) Write(ctx context.Context, before, after *state.Record) error {
	return t.WriteAll(ctx, engine.Rewrite{Before: before, After: after})
}

// WriteAll replaces records in one transaction, raises their versions and moves their entries to the
// audit log. Claims may pass between them.
func (t *Table) WriteAll(ctx context.Context, rewrites ...engine.Rewrite) error {
	var writes, receipts []types.TransactWriteItem
	for _, w := range rewrites {
		writes = append(writes, t.recordWrites(w)...)
		for _, i := range receiptItems(w.Receipts, w.Expires) {
			if len(receipts) < mostReceipts {
				receipts = append(receipts, t.putIf(i, "", nil))
			} else if err := t.put(ctx, i); err != nil {
				return err
			}
		}
	}
	entries := t.entryWrites(unlogged(rewrites), storedOf(rewrites[0].Before).Version+1)
	if err := t.transact(ctx, slices.Concat(writes, t.listChanges(rewrites), receipts, entries)); err != nil {
		return fmt.Errorf("write the record of %s: %w", rewrites[0].After.Address(), sortWriteError(err, len(writes)))
	}
	for _, w := range rewrites {
		w.After.Stored, w.After.Unlogged = state.Stored{Version: storedOf(w.Before).Version + 1, Format: recordFormat}, nil
	}
	return nil
}

func storedOf(r *state.Record) state.Stored {
	if r == nil {
		return state.Stored{}
	}
	return r.Stored
}

// Conditions on a record's items. The writer lets a call that the SDK repeats recognise its own first try.
const (
	ifAbsent          = "attribute_not_exists(pk) OR writer = :writer"
	ifUnchanged       = "version = :version OR writer = :writer"
	ifGoneOrUnchanged = "attribute_not_exists(pk) OR version = :version"
)

// recordWrites puts a record where it now belongs, and takes it from where it was.
func (t *Table) recordWrites(w engine.Rewrite) (writes []types.TransactWriteItem) {
	was, address := storedOf(w.Before), w.After.Address()
	next := itemOf(w.After)
	next.Version, next.Writer = was.Version+1, rand.Text()
	writer, version := attributes{":writer": text(next.Writer)}, attributes{":version": number(was.Version)}
	both := attributes{":writer": writer[":writer"], ":version": version[":version"]}
	elsewhere := liveKey(address)
	if w.After.Live() {
		elsewhere = tombstoneKey(address)
	}
	current := was.Format == recordFormat
	switch {
	case current && keyOf(w.Before) == next.key:
		writes = append(writes, t.putIf(next, ifUnchanged, both))
	case current:
		writes = append(writes, t.putIf(next, ifAbsent, writer), t.deleteIf(elsewhere, ifGoneOrUnchanged, version))
	case was.Version == 0:
		writes = append(writes, t.putIf(next, ifAbsent, writer), t.deleteIf(elsewhere, ifGoneOrUnchanged, version),
			t.putIf(fence(address, next.Writer), ifNoFormat1Record, nil))
	default:
		writes = append(writes, t.putIf(next, ifAbsent, writer), t.putIf(fence(address, next.Writer), ifUnchanged, both))
	}
	hadItem := current && hasLargeSpec(w.Before)
	switch {
	case next.Digest != "" && (!hadItem || !bytes.Equal(w.Before.Document.Spec, w.After.Document.Spec)):
		writes = append(writes, t.putIf(item{key: specKey(address), Format: recordFormat, Digest: next.Digest, Body: string(w.After.Document.Spec)}, "", nil))
	case next.Digest == "" && hadItem:
		writes = append(writes, t.deleteIf(specKey(address), "", nil))
	}
	return writes
}

func (t *Table) putIf(i item, condition string, values attributes) types.TransactWriteItem {
	return types.TransactWriteItem{Put: &types.Put{TableName: t.name, Item: i.attributes(), ConditionExpression: orNil(condition), ExpressionAttributeValues: values}}
}

func (t *Table) deleteIf(k key, condition string, values attributes) types.TransactWriteItem {
	return types.TransactWriteItem{Delete: &types.Delete{TableName: t.name, Key: k.attributes(), ConditionExpression: orNil(condition), ExpressionAttributeValues: values}}
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// transact makes a lone put a plain call, which costs half as much.
func (t *Table) transact(ctx context.Context, writes []types.TransactWriteItem) (err error) {
	if put := writes[0].Put; len(writes) == 1 && put != nil {
		_, err = withBackoff(ctx, t.api.PutItem, &dynamodb.PutItemInput{
			TableName: t.name, Item: put.Item, ConditionExpression: put.ConditionExpression, ExpressionAttributeValues: put.ExpressionAttributeValues,
		})
		return err
	}
	_, err = withBackoff(ctx, t.api.TransactWriteItems, &dynamodb.TransactWriteItemsInput{TransactItems: writes})
	return err
}

// sortWriteError is told how many of a transaction's first items are records.
func sortWriteError(err error, records int) error {
	if code := failure.AWSCode(err); code == "ConditionalCheckFailedException" || code == "TransactionConflictException" {
		return engine.ErrConflict
	}
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if !ok {
		return err
	}
	for place, reason := range cancelled.CancellationReasons {
		switch code := aws.ToString(reason.Code); {
		case code == "ConditionalCheckFailed" && place >= records:
			return engine.ErrTaken
		case code == "ConditionalCheckFailed", code == "TransactionConflict":
			return engine.ErrConflict
		}
	}
	return err
}
