// Package store keeps Muster's state in one DynamoDB table. There is no index:
// each list is a partition, written in the same transaction as the record that
// it follows from, so every read is consistent.
package store

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// format is the version of the items that this release writes.
const format = 1

// Table implements lifecycle.Store.
type Table struct {
	api  *dynamodb.Client
	name *string
}

// New opens the table of a deployment, which is named by its prefix.
func New(cfg aws.Config, name string) *Table {
	return &Table{api: dynamodb.NewFromConfig(cfg), name: &name}
}

type key struct {
	PK string `dynamodbav:"pk"`
	SK string `dynamodbav:"sk"`
}

// item is the one flat shape of everything in the table.
type item struct {
	key
	Format int `dynamodbav:"format"`
	// Body is JSON.
	Body string `dynamodbav:"body,omitempty"`
	// Holder is the address that a list item stands for.
	Holder  string `dynamodbav:"holder,omitempty"`
	Version int64  `dynamodbav:"version,omitempty"`
	// Writer lets a write that the SDK repeats recognise its own first try.
	Writer    string `dynamodbav:"writer,omitempty"`
	ExpiresAt int64  `dynamodbav:"expiresAt,omitempty"`

	fault error
}

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func (k key) attributes() attributes { return attributes{"pk": text(k.PK), "sk": text(k.SK)} }

func (i item) attributes() attributes {
	i.Format = format
	encoded, err := attributevalue.MarshalMap(i)
	if err != nil {
		panic(fmt.Sprintf("encode item %v: %v", i.key, err))
	}
	return encoded
}

// decodeItem leaves a fault for whoever reads the body, so that a list goes on past it.
func decodeItem(encoded attributes) item {
	var i item
	if err := attributevalue.UnmarshalMap(encoded, &i); err != nil {
		_ = attributevalue.UnmarshalMap(encoded, &i.key) // the table's schema makes both text
		i.fault = fmt.Errorf("read item %s %s: %w", i.PK, i.SK, err)
	} else if i.Format > format {
		// Writing it back would drop the fields that this release does not know.
		i.fault = fmt.Errorf("item %s %s has format %d, and this release reads up to %d; upgrade Muster", i.PK, i.SK, i.Format, format)
	}
	return i
}

func bodyOf[T any](i item) (T, error) {
	var value T
	if i.fault != nil {
		return value, i.fault
	}
	if err := json.Unmarshal([]byte(i.Body), &value); err != nil {
		return value, fmt.Errorf("read item %s %s: %w", i.PK, i.SK, err)
	}
	return value, nil
}

func (t *Table) get(ctx context.Context, k key) (i item, found bool, err error) {
	out, err := patiently(ctx, t.api.GetItem, &dynamodb.GetItemInput{TableName: t.name, Key: k.attributes(), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return i, false, fmt.Errorf("read %s %s: %w", k.PK, k.SK, err)
	}
	if len(out.Item) == 0 {
		return i, false, nil
	}
	return decodeItem(out.Item), true, nil
}

func (t *Table) put(ctx context.Context, i item) error {
	if _, err := patiently(ctx, t.api.PutItem, &dynamodb.PutItemInput{TableName: t.name, Item: i.attributes()}); err != nil {
		return fmt.Errorf("write %s %s: %w", i.PK, i.SK, err)
	}
	return nil
}

func (t *Table) remove(ctx context.Context, k key) error {
	if _, err := patiently(ctx, t.api.DeleteItem, &dynamodb.DeleteItemInput{TableName: t.name, Key: k.attributes()}); err != nil {
		return fmt.Errorf("delete %s %s: %w", k.PK, k.SK, err)
	}
	return nil
}

// query lists a partition's items whose sort key starts with prefix. PageSize
// zero leaves the size to DynamoDB.
func (t *Table) query(ctx context.Context, pk, prefix string, pageSize int32) iter.Seq2[item, error] {
	in := &dynamodb.QueryInput{
		TableName: t.name, ConsistentRead: aws.Bool(true),
		KeyConditionExpression: aws.String("pk = :pk"), ExpressionAttributeValues: attributes{":pk": text(pk)},
	}
	if prefix != "" {
		in.KeyConditionExpression = aws.String("pk = :pk AND begins_with(sk, :prefix)")
		in.ExpressionAttributeValues[":prefix"] = text(prefix)
	}
	if pageSize > 0 {
		in.Limit = &pageSize
	}
	return func(yield func(item, error) bool) {
		for in := *in; ; {
			page, err := patiently(ctx, t.api.Query, &in)
			if err != nil {
				yield(item{}, fmt.Errorf("list %s: %w", pk, err))
				return
			}
			for _, encoded := range page.Items {
				if !yield(decodeItem(encoded), nil) {
					return
				}
			}
			if in.ExclusiveStartKey = page.LastEvaluatedKey; len(in.ExclusiveStartKey) == 0 {
				return
			}
		}
	}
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
