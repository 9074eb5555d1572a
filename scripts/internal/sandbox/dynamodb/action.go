package dynamodb

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

const (
	maxItemBytes    = 400 << 10
	maxTransaction  = 100
	maxHashKeyBytes = 2048
	maxSortKeyBytes = 1024
)

// Action is a request, or one part of a transaction or a batch.
type Action struct {
	// Operation is the name that IAM knows it by.
	Operation string `json:"-"`

	TableName, IndexName, Select string
	Item, Key, ExclusiveStartKey Item
	Limit                        int
	ScanIndexForward             *bool

	KeyConditionExpression, ConditionExpression, FilterExpression, ProjectionExpression string

	ExpressionAttributeNames                          map[string]string
	ExpressionAttributeValues                         Item
	ReturnValues, ReturnValuesOnConditionCheckFailure string
}

// Item maps attributes to their values in wire form.
type Item map[string]json.RawMessage

// Text is the value of a string attribute, or empty.
func (i Item) Text(name string) string {
	// Most keys have no escapes, and every call reads them several times.
	if text, ok := bytes.CutPrefix(i[name], []byte(`{"S":"`)); ok && bytes.IndexAny(text, `"\`) == len(text)-2 {
		return string(text[:len(text)-2])
	}
	var value struct{ S string }
	_ = json.Unmarshal(i[name], &value)
	return value.S
}

// size counts a value that is not a string by its wire form, which is a little larger.
func (i Item) size() int {
	size := 0
	for name, value := range i {
		size += len(name) + len(value)
	}
	if size <= maxItemBytes {
		return size
	}
	for name, value := range i {
		if text := i.Text(name); text != "" {
			size += len(text) - len(value)
		}
	}
	return size
}

// Actions decodes a request.
func Actions(r *http.Request) ([]Action, error) {
	return awsapi.Decoded(r, func(body []byte) ([]Action, error) { return decode(awsapi.Target(r), body) })
}

func decode(operation string, body []byte) ([]Action, error) {
	var in struct {
		Action
		TransactItems []map[string]Action
		RequestItems  map[string]struct{ Keys []Item }
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, awsapi.Refuse("SerializationException", "%v", err)
	}
	if in.Operation = operation; operation != "TransactWriteItems" && operation != "BatchGetItem" {
		return []Action{in.Action}, nil
	}
	var actions []Action
	for table, wanted := range in.RequestItems {
		for _, key := range wanted.Keys {
			actions = append(actions, Action{Operation: operation, TableName: table, Key: key})
		}
	}
	for _, part := range in.TransactItems {
		for verb, a := range part {
			a.Operation = verb + "Item"
			actions = append(actions, a)
		}
	}
	return actions, nil
}

func (a Action) keys() Item {
	if a.Item != nil {
		return a.Item
	}
	return a.Key
}

// LeadingKey is the partition that an action touches, for IAM's dynamodb:LeadingKeys.
func (s *Service) LeadingKey(a Action) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.tables[a.TableName]
	if t == nil {
		return nil
	}
	if keys := a.keys(); keys != nil {
		return []string{keys.Text(t.hashKey)}
	}
	if partition, _, ok := t.bounds(a); ok {
		return []string{partition}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return awsapi.Refuse("ValidationException", format, args...)
}

func (s *Service) validate(actions []Action) error {
	if len(actions) == 0 || len(actions) > maxTransaction {
		return invalid("A transaction or a batch must have between 1 and %d actions.", maxTransaction)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	touched := map[[3]string]bool{}
	for _, a := range actions {
		if err := a.validate(); err != nil {
			return err
		}
		t := s.tables[a.TableName]
		if t == nil || a.keys() == nil {
			continue
		}
		hash, sort := a.keys().Text(t.hashKey), a.keys().Text(t.rangeKey)
		if hash == "" || sort == "" || len(hash) > maxHashKeyBytes || len(sort) > maxSortKeyBytes {
			return invalid("A partition key must have 1 to %d bytes, and a sort key 1 to %d.", maxHashKeyBytes, maxSortKeyBytes)
		}
		if touched[[3]string{a.TableName, hash, sort}] {
			return invalid("Transaction request cannot include multiple operations on one item")
		}
		touched[[3]string{a.TableName, hash, sort}] = true
	}
	return nil
}

var word = regexp.MustCompile(`[#:]?\w+\(?`)

// reserved holds those of DynamoDB's reserved words that make likely attribute names.
var reserved = strings.Fields(`action at comment connection count cursor data date default end format from group hash
	index item items key keys level limit lock log name next number order owner path position range region resource
	result role schema second section set size source start state status step system table text time timestamp to
	token ttl type until url user value values wait work write year zone`)

func (a Action) validate() error {
	switch {
	case a.Operation == "UpdateItem":
		return errUnserved(a.Operation)
	case a.ReturnValuesOnConditionCheckFailure == "ALL_OLD":
		return errUnserved("ReturnValuesOnConditionCheckFailure")
	case a.Item.size() > maxItemBytes:
		return invalid("Item size has exceeded the maximum allowed size")
	}
	defined := slices.AppendSeq(slices.Collect(maps.Keys(a.ExpressionAttributeNames)), maps.Keys(a.ExpressionAttributeValues))
	used := word.FindAllString(strings.Join([]string{a.KeyConditionExpression, a.ConditionExpression, a.FilterExpression, a.ProjectionExpression}, " "), -1)
	for _, w := range used {
		if slices.Contains(reserved, strings.ToLower(w)) {
			return invalid("Attribute name is a reserved keyword; reserved keyword: %s", w)
		}
		if (w[0] == '#' || w[0] == ':') && !slices.Contains(defined, w) {
			return invalid("%s is used in an expression but is not defined", w)
		}
	}
	for _, placeholder := range defined {
		if !slices.Contains(used, placeholder) {
			return invalid("%s is defined but unused in expressions", placeholder)
		}
	}
	return nil
}
