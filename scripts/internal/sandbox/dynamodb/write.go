package dynamodb

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/shared/encode"
)

// write leaves every refusal to kumo.
func (s *Service) write(ctx context.Context, operation string, body []byte, actions []Action) *httptest.ResponseRecorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := &httptest.ResponseRecorder{Code: http.StatusOK, Body: bytes.NewBufferString("{}")}
	if slices.ContainsFunc(actions, func(a Action) bool { return !s.tables[a.TableName].surelyAllows(a) }) {
		s.catchUp(ctx, actions)
		reply = awsapi.DynamoDB.Send(ctx, operation, body)
	}
	if reply.Code != http.StatusOK {
		reply.Body = bytes.NewBuffer(bytes.ReplaceAll(reply.Body.Bytes(), []byte(`"Code":""`), []byte(`"Code":"None"`)))
		return reply
	}
	for _, a := range actions {
		if t := s.tables[a.TableName]; t != nil && a.Operation != "ConditionCheckItem" {
			t.set(a)
		}
	}
	s.Changed()
	return reply
}

// surelyAllows knows conditions that join tests of existence and equality with OR. The table may be nil.
func (t *table) surelyAllows(a Action) bool {
	if t == nil || a.ReturnValues != "" || a.ExpressionAttributeNames != nil || a.keys() == nil {
		return false
	}
	stored := t.find(a.keys())
	return a.ConditionExpression == "" || slices.ContainsFunc(strings.Split(a.ConditionExpression, " OR "), func(test string) bool {
		name, value, isEquality := strings.Cut(test, " = ")
		switch {
		case strings.Contains(a.ConditionExpression, " AND ") || strings.Contains(a.ConditionExpression, "NOT "):
			return false
		case isEquality:
			return stored[name] != nil && bytes.Equal(stored[name], a.ExpressionAttributeValues[value])
		}
		return test == "attribute_not_exists("+t.hashKey+")" && stored == nil
	})
}

// forward hands kumo a read that the copy does not answer.
func (s *Service) forward(ctx context.Context, operation string, body []byte) *httptest.ResponseRecorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, t := range s.tables {
		for key := range t.behind {
			t.tell(ctx, name, Item{t.hashKey: encode.JSON(awsapi.Object{"S": key[0]}), t.rangeKey: encode.JSON(awsapi.Object{"S": key[1]})})
		}
	}
	return awsapi.DynamoDB.Send(ctx, operation, body)
}

// catchUp tells kumo of the items that a write's conditions are about.
func (s *Service) catchUp(ctx context.Context, actions []Action) {
	for _, a := range actions {
		if t := s.tables[a.TableName]; t != nil && (a.ConditionExpression != "" || a.ReturnValues != "") {
			t.tell(ctx, a.TableName, Item{t.hashKey: a.keys()[t.hashKey], t.rangeKey: a.keys()[t.rangeKey]})
		}
	}
}

func (t *table) tell(ctx context.Context, name string, key Item) {
	delete(t.behind, [2]string{key.Text(t.hashKey), key.Text(t.rangeKey)})
	if item := t.find(key); item != nil {
		awsapi.DynamoDB.Send(ctx, "PutItem", encode.JSON(awsapi.Object{"TableName": name, "Item": item}))
	} else {
		awsapi.DynamoDB.Send(ctx, "DeleteItem", encode.JSON(awsapi.Object{"TableName": name, "Key": key}))
	}
}
