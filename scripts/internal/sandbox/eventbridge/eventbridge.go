// Package eventbridge routes events. kumo keeps the buses and rules, but its
// own routing drops fields, mismatches patterns and dials a fixed port.
package eventbridge

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sim"
)

// Service routes one deployment's events.
type Service struct {
	// Deliver hands a payload to a queue or a function.
	Deliver func(ctx context.Context, targetARN string, payload []byte, trace string)
	// Observe sees every event that is put on a bus.
	Observe func(bus string, e sim.Event)

	mu    sync.RWMutex
	rules []rule
}

type rule struct {
	bus, name string
	pattern   pattern
	targets   []target
}

type target struct {
	Arn, Input, InputPath string
	InputTransformer      json.RawMessage
}

// BusName takes a bus's name, its ARN, or nothing for the default bus.
func BusName(nameOrARN string) string {
	return cmp.Or(nameOrARN[strings.LastIndexByte(nameOrARN, '/')+1:], "default")
}

// Put sends an event, filling in what it leaves empty.
func (s *Service) Put(ctx context.Context, bus string, e sim.Event, trace string) (id string, err error) {
	e.Version, e.ID = "0", cmp.Or(e.ID, uuid.NewString())
	e.Account, e.Region = cmp.Or(e.Account, awsapi.Account), cmp.Or(e.Region, awsapi.Region)
	e.Time = cmp.Or(e.Time, time.Now()).UTC().Truncate(time.Second)
	e.Resources = append([]string{}, e.Resources...)

	// Escaping HTML would make a detail larger than its sender wrote it.
	var payload strings.Builder
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return "", err
	}
	s.Observe(bus, e)

	s.mu.RLock()
	rules := s.rules
	s.mu.RUnlock()
	var fields map[string]any
	_ = json.Unmarshal([]byte(payload.String()), &fields)
	for _, r := range rules {
		if r.bus != bus || !r.pattern.matches(fields) {
			continue
		}
		for _, t := range r.targets {
			s.Deliver(ctx, t.Arn, []byte(cmp.Or(t.Input, strings.TrimSpace(payload.String()))), trace)
		}
	}
	return e.ID, nil
}

// Entry is one event of a PutEvents call.
type Entry struct {
	EventBusName, Source, DetailType, Detail, TraceHeader string
	Resources                                             []string
	Time                                                  float64
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, err := s.Call(r.Context(), awsapi.Target(r), awsapi.Body(r))
	if err != nil {
		awsapi.WriteError(w, err)
		return
	}
	awsapi.WriteJSON(w, http.StatusOK, out)
}

// Call answers one operation of the API.
func (s *Service) Call(ctx context.Context, operation string, body []byte) (any, error) {
	if operation == "PutEvents" {
		return awsapi.Typed(s.putEvents)(ctx, body)
	}
	var in struct {
		EventBusName, Name, Rule, EventPattern string
		Targets                                []target
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, awsapi.Refuse("SerializationException", "%v", err)
	}
	if _, err := parsePattern(cmp.Or(in.EventPattern, "{}")); err != nil {
		return nil, awsapi.Refuse("InvalidEventPatternException", "%v", err)
	}
	if slices.ContainsFunc(in.Targets, func(t target) bool { return t.InputPath != "" || t.InputTransformer != nil }) {
		return nil, awsapi.Refuse("ValidationException", "the sandbox does not transform a target's input")
	}
	var out json.RawMessage
	reply := awsapi.EventBridge.Send(ctx, operation, body)
	if reply.Code != http.StatusOK {
		return nil, awsapi.ErrorOf(reply)
	}
	if out = reply.Body.Bytes(); strings.HasSuffix(operation, "Rule") || strings.HasSuffix(operation, "Targets") {
		return out, s.reload(ctx, BusName(in.EventBusName), cmp.Or(in.Rule, in.Name))
	}
	return out, nil
}

// reload copies one rule from kumo.
func (s *Service) reload(ctx context.Context, bus, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = slices.DeleteFunc(slices.Clone(s.rules), func(r rule) bool { return r.bus == bus && r.name == name })
	var stored struct {
		EventPattern, State string
		Targets             []target
	}
	which := awsapi.Object{"EventBusName": bus, "Name": name, "Rule": name}
	exists := awsapi.EventBridge.Call(ctx, "DescribeRule", which, &stored) == nil
	if !exists || stored.State == "DISABLED" || stored.EventPattern == "" {
		return nil
	}
	if err := awsapi.EventBridge.Call(ctx, "ListTargetsByRule", which, &stored); err != nil {
		return err
	}
	parsed, err := parsePattern(stored.EventPattern)
	s.rules = append(s.rules, rule{bus, name, parsed, stored.Targets})
	return err
}

func (s *Service) putEvents(ctx context.Context, in struct{ Entries []Entry }) (any, error) {
	size := 0
	for _, e := range in.Entries {
		size += len(e.Source) + len(e.DetailType) + len(e.Detail)
	}
	if len(in.Entries) == 0 || len(in.Entries) > 10 || size >= 1<<20 {
		return nil, awsapi.Refuse("ValidationException", "PutEvents takes 1 to 10 entries, of under 1 MB in all.")
	}
	results, failed := make([]awsapi.Object, len(in.Entries)), 0
	for i, entry := range in.Entries {
		e := sim.Event{Source: entry.Source, DetailType: entry.DetailType, Resources: entry.Resources, Detail: json.RawMessage(entry.Detail)}
		if entry.Time != 0 {
			e.Time = time.Unix(int64(entry.Time), 0)
		}
		if e.Source == "" || e.DetailType == "" || entry.Detail == "" {
			results[i] = awsapi.Object{"ErrorCode": "InvalidArgument", "ErrorMessage": "Source, DetailType and Detail are required."}
		} else if !strings.HasPrefix(strings.TrimSpace(entry.Detail), "{") || !json.Valid(e.Detail) {
			results[i] = awsapi.Object{"ErrorCode": "MalformedDetail", "ErrorMessage": "Detail is malformed."}
		}
		if results[i] != nil {
			failed++
			continue
		}
		id, err := s.Put(ctx, BusName(entry.EventBusName), e, cmp.Or(entry.TraceHeader, awsapi.TraceOf(ctx)))
		if err != nil {
			return nil, err
		}
		results[i] = awsapi.Object{"EventId": id}
	}
	return awsapi.Object{"Entries": results, "FailedEntryCount": failed}, nil
}
