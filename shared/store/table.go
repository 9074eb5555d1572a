// Package store keeps Muster's state in one DynamoDB table. There is no index:
// each list is a partition, written in the same transaction as the record that
// it follows from, so every read is consistent.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/muster/muster/shared/engine"
)

// Table implements engine.Store.
type Table struct {
	api     *dynamodb.Client
	name    *string
	systems []string
	// AuditRetention is how long new entries of the audit log are kept.
	AuditRetention time.Duration
}

// New opens the table of a deployment, which is named by its prefix. Systems names, in
// order, those whose records a list of everything covers.
func New(cfg aws.Config, name string, systems []string) *Table {
	return &Table{api: dynamodb.NewFromConfig(cfg), name: &name, systems: systems, AuditRetention: DefaultAuditDays * 24 * time.Hour}
}

type key struct{ PK, SK string }

// item is the one flat shape of everything in the table.
type item struct {
	key
	// Format is that in which the item's own shape last changed. Zero is written as 1.
	Format int
	// Body is JSON.
	Body string
	// Holder is the address that a list item stands for.
	Holder string
	// Digest ties a record to the item of its spec.
	Digest  string
	Version int64
	// Writer lets a write that the SDK repeats recognise its own first try.
	Writer    string
	ExpiresAt int64
}

type (
	items      map[key]item
	attributes = map[string]types.AttributeValue
)

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func (k key) attributes() attributes { return attributes{"pk": text(k.PK), "sk": text(k.SK)} }

func (i item) attributes() attributes {
	encoded := i.key.attributes()
	for name, value := range map[string]string{"body": i.Body, "holder": i.Holder, "digest": i.Digest, "writer": i.Writer} {
		if value != "" {
			encoded[name] = text(value)
		}
	}
	for name, value := range map[string]int64{"format": int64(max(i.Format, 1)), "version": i.Version, "expiresAt": i.ExpiresAt} {
		if value != 0 {
			encoded[name] = number(value)
		}
	}
	return encoded
}

// decodeItem takes an attribute of the wrong type for absent, so that a list goes on past it.
func decodeItem(encoded attributes) item {
	textOf := func(name string) string {
		if value, ok := encoded[name].(*types.AttributeValueMemberS); ok {
			return value.Value
		}
		return ""
	}
	numberOf := func(name string) (n int64) {
		if value, ok := encoded[name].(*types.AttributeValueMemberN); ok {
			n, _ = strconv.ParseInt(value.Value, 10, 64)
		}
		return n
	}
	return item{
		key: key{textOf("pk"), textOf("sk")}, Format: int(numberOf("format")), Body: textOf("body"), Holder: textOf("holder"),
		Digest: textOf("digest"), Version: numberOf("version"), Writer: textOf("writer"), ExpiresAt: numberOf("expiresAt"),
	}
}

func bodyOf[T any](i item) (T, error) {
	var value T
	if i.Format > recordFormat {
		// Writing it back would drop the fields that this release does not know.
		return value, fmt.Errorf("item %s %s has format %d, and this release reads up to %d; upgrade Muster", i.PK, i.SK, i.Format, recordFormat)
	}
	if err := json.Unmarshal([]byte(i.Body), &value); err != nil {
		return value, fmt.Errorf("read item %s %s: %w", i.PK, i.SK, err)
	}
	return value, nil
}

func (t *Table) get(ctx context.Context, k key) (i item, found bool, err error) {
	read, err := t.getAll(ctx, []key{k})
	i, found = read[k]
	return i, found, err
}

// getAll leaves out the items that do not exist.
func (t *Table) getAll(ctx context.Context, keys []key) (items, error) {
	const perCall = 100
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.SK, b.SK), cmp.Compare(a.PK, b.PK)) })
	var mu sync.Mutex
	read := make(items, len(keys))
	err := engine.InParallel(slices.Collect(slices.Chunk(slices.Compact(keys), perCall)), func(_ int, chunk []key) error {
		wanted := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
		for _, k := range chunk {
			wanted.Keys = append(wanted.Keys, k.attributes())
		}
		// Each call gets at least one item, or is refused as throttled.
		left := map[string]types.KeysAndAttributes{*t.name: wanted}
		for len(left) > 0 {
			out, err := withBackoff(ctx, t.api.BatchGetItem, &dynamodb.BatchGetItemInput{RequestItems: left})
			if err != nil {
				return fmt.Errorf("read %s %s: %w", chunk[0].PK, chunk[0].SK, err)
			}
			mu.Lock()
			for _, encoded := range out.Responses[*t.name] {
				i := decodeItem(encoded)
				read[i.key] = i
			}
			mu.Unlock()
			left = out.UnprocessedKeys
		}
		return nil
	})
	return read, err
}

func (t *Table) put(ctx context.Context, i item) error {
	if _, err := withBackoff(ctx, t.api.PutItem, &dynamodb.PutItemInput{TableName: t.name, Item: i.attributes()}); err != nil {
		return fmt.Errorf("write %s %s: %w", i.PK, i.SK, err)
	}
	return nil
}

func bodies[T any](items iter.Seq2[item, error]) ([]T, error) {
	var values []T
	for i, err := range items {
		if err != nil {
			return nil, err
		}
		value, err := bodyOf[T](i)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}
