package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// cursor goes through a partition's items, a page at a time.
type cursor struct {
	table *Table
	in    dynamodb.QueryInput
	// page is empty only at the end, once fill has been called.
	page  []item
	ended bool
}

// cursor selects the items whose sort key starts with prefix, and comes after one that may be
// empty. PageSize zero leaves the size to DynamoDB.
func (t *Table) cursor(pk, prefix, after string, pageSize int32) *cursor {
	c := &cursor{table: t, in: dynamodb.QueryInput{
		TableName: t.name, ConsistentRead: aws.Bool(true),
		KeyConditionExpression: aws.String("pk = :pk"), ExpressionAttributeValues: attributes{":pk": text(pk)},
	}}
	if prefix != "" {
		c.in.KeyConditionExpression = aws.String("pk = :pk AND begins_with(sk, :prefix)")
		c.in.ExpressionAttributeValues[":prefix"] = text(prefix)
	}
	if after != "" {
		c.in.ExclusiveStartKey = key{pk, after}.attributes()
	}
	if pageSize > 0 {
		c.in.Limit = &pageSize
	}
	return c
}

func (c *cursor) fill(ctx context.Context) error {
	for len(c.page) == 0 && !c.ended {
		out, err := withBackoff(ctx, c.table.api.Query, new(c.in))
		if err != nil {
			return fmt.Errorf("list the table: %w", err)
		}
		c.page = make([]item, len(out.Items))
		for i, encoded := range out.Items {
			c.page[i] = decodeItem(encoded)
		}
		c.in.ExclusiveStartKey, c.ended = out.LastEvaluatedKey, len(out.LastEvaluatedKey) == 0
	}
	return nil
}

// take gives the first item, and reads on so that the next can be seen.
func (c *cursor) take(ctx context.Context) (i item, err error) {
	i, c.page = c.page[0], c.page[1:]
	return i, c.fill(ctx)
}

// all reads no page before its items are wanted.
func (c *cursor) all(ctx context.Context) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		for !c.ended {
			c.page = nil
			if err := c.fill(ctx); err != nil {
				yield(item{}, err)
				return
			}
			for _, i := range c.page {
				if !yield(i, nil) {
					return
				}
			}
		}
	}
}

func (t *Table) query(ctx context.Context, pk, prefix string, pageSize int32) iter.Seq2[item, error] {
	return t.cursor(pk, prefix, "", pageSize).all(ctx)
}

// earliest gives the first cursor whose next item has the lowest sort key, or nil at the end of all.
func earliest(cursors []*cursor) (first *cursor) {
	for _, c := range cursors {
		if len(c.page) > 0 && (first == nil || c.page[0].SK < first.page[0].SK) {
			first = c
		}
	}
	return first
}
