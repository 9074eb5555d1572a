// Package dynamodb stands before kumo's DynamoDB. It refuses what AWS would
// refuse and kumo lets through, cuts pages short, and answers the common calls
// from a sorted copy, as kumo sorts the whole table for each page. kumo is brought
// up to date before it gets any other.
package dynamodb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/template"
	"github.com/muster/muster/shared/encode"
)

// Service holds one deployment's tables.
type Service struct {
	// PageSize is the most items on a page.
	PageSize int
	// Changed is called after each write.
	Changed func()

	mu     sync.RWMutex
	tables map[string]*table
}

// Create makes a table, unless it is there from an earlier deployment.
func (s *Service) Create(ctx context.Context, t template.Table) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[t.TableName] != nil {
		return nil
	}
	var schema []struct{ AttributeName string }
	if err := json.Unmarshal(t.KeySchema, &schema); err != nil {
		return err
	}
	if s.tables == nil {
		s.tables = map[string]*table{}
	}
	s.tables[t.TableName] = &table{hashKey: schema[0].AttributeName, rangeKey: schema[len(schema)-1].AttributeName, partitions: map[string][]row{}, behind: map[[2]string]bool{}}
	return awsapi.DynamoDB.Call(ctx, "CreateTable", t, nil)
}

// Drop deletes the tables.
func (s *Service) Drop(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.tables {
		_ = awsapi.DynamoDB.Call(ctx, "DeleteTable", awsapi.Object{"TableName": name}, nil)
	}
	s.tables = nil
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := s.answer(r)
	if err != nil {
		awsapi.WriteError(w, err)
		return
	}
	awsapi.WriteJSON(w, reply.Code, json.RawMessage(reply.Body.Bytes()))
}

// answer gives a refusal by kumo as a reply, not as an error.
func (s *Service) answer(r *http.Request) (*httptest.ResponseRecorder, error) {
	ctx, operation, body := r.Context(), awsapi.Target(r), awsapi.Body(r)
	actions, err := Actions(r)
	if err != nil {
		return nil, err
	}
	if err := s.validate(actions); err != nil {
		return nil, err
	}
	switch operation {
	case "PutItem", "DeleteItem", "TransactWriteItems":
		return s.write(ctx, operation, body, actions), nil
	case "Query", "Scan":
		return s.page(ctx, body, actions[0])
	case "GetItem":
		return s.get(ctx, body, actions[0]), nil
	case "BatchGetItem":
		return s.getBatch(actions)
	case "DescribeTable", "ListTables", "DescribeTimeToLive":
		return s.forward(ctx, operation, body), nil
	default:
		return nil, errUnserved(operation)
	}
}

// kumo silently ignores parts of an update expression, and Muster writes whole items.
func errUnserved(operation string) error {
	return awsapi.Refuse("UnknownOperationException", "the sandbox does not serve DynamoDB's %s", operation)
}

func (s *Service) get(ctx context.Context, body []byte, a Action) *httptest.ResponseRecorder {
	if item := s.read(a, func(t *table) *bytes.Buffer { return t.get(a) }); item != nil {
		return &httptest.ResponseRecorder{Code: http.StatusOK, Body: item}
	}
	return s.forward(ctx, a.Operation, body)
}

// read gives nil for a call that is left to kumo.
func (s *Service) read(a Action, from func(*table) *bytes.Buffer) *bytes.Buffer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.tables[a.TableName]; t != nil {
		return from(t)
	}
	return nil
}

// getBatch leaves keys unprocessed once a page is full, as AWS may at any time. Its items are in no order.
func (s *Service) getBatch(actions []Action) (*httptest.ResponseRecorder, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	name := actions[0].TableName
	t := s.tables[name]
	if t == nil {
		return nil, awsapi.Refuse("ResourceNotFoundException", "Requested resource not found")
	}
	reply, count := bytes.NewBufferString(fmt.Sprintf(`{"Responses":{%q:[`, name)), 0
	var left []Item
	for _, a := range slices.Backward(actions) {
		if a.TableName != name {
			return nil, errUnserved("BatchGetItem on several tables")
		}
		if count == s.PageSize {
			left = append(left, a.Key)
		} else if item := t.find(a.Key); item != nil {
			if count++; count > 1 {
				reply.WriteByte(',')
			}
			item.encode(reply)
		}
	}
	unprocessed := awsapi.Object{}
	if len(left) > 0 {
		unprocessed[name] = awsapi.Object{"Keys": left, "ConsistentRead": true}
	}
	fmt.Fprintf(reply, `]},"UnprocessedKeys":%s}`, encode.JSON(unprocessed))
	return &httptest.ResponseRecorder{Code: http.StatusOK, Body: reply}, nil
}

func (s *Service) page(ctx context.Context, body []byte, a Action) (*httptest.ResponseRecorder, error) {
	a.Limit = min(cmp.Or(a.Limit, s.PageSize), s.PageSize)
	if page := s.read(a, func(t *table) *bytes.Buffer { return t.query(a) }); page != nil {
		return &httptest.ResponseRecorder{Code: http.StatusOK, Body: page}, nil
	}
	var in map[string]any
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, err
	}
	in["Limit"] = a.Limit
	body, err := json.Marshal(in)
	return s.forward(ctx, a.Operation, body), err
}
