package ssm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

type sendInput struct {
	DocumentName, Comment string
	InstanceIDs           []string `json:"InstanceIds"`
	Parameters            map[string][]string
}

type commandView struct {
	CommandID                     string   `json:"CommandId"`
	InstanceIDs                   []string `json:"InstanceIds"`
	DocumentName, Comment, Status string
	Parameters                    map[string][]string
	RequestedDateTime             float64
}

type sendOutput struct{ Command commandView }

const shellDocument = "AWS-RunShellScript"

func (c *Command) view() commandView {
	status := "InProgress"
	if c.Result != nil && c.Result.ExitCode == 0 {
		status = "Success"
	} else if c.Result != nil {
		status = "Failed"
	}
	return commandView{c.ID, []string{c.InstanceID}, shellDocument, c.Comment, status, map[string][]string{"commands": {c.Script}}, awsrpc.Timestamp(c.sentAt)}
}

func (s *Simulator) sendCommand(caller sim.Caller, in sendInput) (out sendOutput, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.instances, func(i Instance) bool { return !i.Offline && slices.Equal(in.InstanceIDs, []string{i.ID}) })
	switch {
	case in.DocumentName != shellDocument:
		return out, awsrpc.Errorf("InvalidDocument", "The simulator has only %s.", shellDocument)
	case len(in.Parameters["commands"]) == 0:
		return out, awsrpc.Errorf("InvalidParameters", "The parameter commands is required.")
	case len(in.Comment) > 100:
		return out, awsrpc.Errorf("ValidationException", "Comment must have at most 100 characters.")
	case at < 0:
		return out, awsrpc.Errorf("InvalidInstanceId", "Instances [%v] not in a valid state for account %s", in.InstanceIDs, caller.Account)
	}
	instance := s.instances[at]
	c := &Command{
		ID: uuid.NewString(), InstanceID: instance.ID, Comment: in.Comment, Script: strings.Join(in.Parameters["commands"], "\n"),
		account: caller.Account, region: caller.Region, sentAt: s.opts.Now(),
	}
	s.commands = append(s.commands, c)
	go func() {
		result := instance.Run(sim.Caller{Account: c.account, Region: c.region}, c.Script)
		s.mu.Lock()
		defer s.mu.Unlock()
		c.Result = &result
	}()
	return sendOutput{c.view()}, nil
}

type commandQuery struct {
	awsrpc.Paging
	CommandID  string `json:"CommandId"`
	InstanceID string `json:"InstanceId"`
	Filters    []commandFilter
}

type commandFilter struct{ Key, Value string }

// visible is the commands that a query finds, newest first.
func (s *Simulator) visible(caller sim.Caller, q commandQuery) (found []*Command) {
	for _, c := range slices.Backward(s.commands) {
		if c.account == caller.Account && c.region == caller.Region && !s.opts.Now().Before(c.sentAt.Add(s.opts.ReadLag)) &&
			(q.CommandID == "" || q.CommandID == c.ID) && (q.InstanceID == "" || q.InstanceID == c.InstanceID) {
			found = append(found, c)
		}
	}
	return found
}

type listOutput struct {
	Commands  []commandView
	NextToken string `json:",omitempty"`
}

func (s *Simulator) listCommands(caller sim.Caller, in commandQuery) (out listOutput, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []commandView
	for _, c := range s.visible(caller, in) {
		if c.Result == nil || !slices.Contains(in.Filters, commandFilter{"ExecutionStage", "Executing"}) {
			found = append(found, c.view())
		}
	}
	out.Commands, out.NextToken, err = awsrpc.Page(found, in.Paging, 50)
	return out, err
}

type invocation struct {
	CommandID                                   string `json:"CommandId"`
	InstanceID                                  string `json:"InstanceId"`
	Comment, Status, StatusDetails              string
	ResponseCode                                int
	StandardOutputContent, StandardErrorContent string
	CommandPlugins                              []plugin `json:",omitempty"`
}

type plugin struct{ Name, Status, Output string }

func (s *Simulator) getInvocation(caller sim.Caller, in commandQuery) (invocation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.visible(caller, in)
	if in.CommandID == "" || in.InstanceID == "" || len(found) == 0 {
		return invocation{}, awsrpc.Errorf("InvocationDoesNotExist", "There is no such command for that instance.")
	}
	return found[0].invocation(), nil
}

type invocationsOutput struct {
	CommandInvocations []invocation
	NextToken          string `json:",omitempty"`
}

func (s *Simulator) listInvocations(caller sim.Caller, in commandQuery) (out invocationsOutput, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []invocation
	for _, c := range s.visible(caller, in) {
		v := c.invocation()
		v.CommandPlugins = []plugin{{"aws:runShellScript", v.Status, v.StandardOutputContent + v.StandardErrorContent}}
		found = append(found, v)
	}
	out.CommandInvocations, out.NextToken, err = awsrpc.Page(found, in.Paging, 50)
	return out, err
}

func (c *Command) invocation() invocation {
	status := c.view().Status
	out := invocation{CommandID: c.ID, InstanceID: c.InstanceID, Comment: c.Comment, Status: status, StatusDetails: status, ResponseCode: -1}
	if r := c.Result; r != nil {
		out.ResponseCode, out.StandardOutputContent, out.StandardErrorContent = r.ExitCode, r.Stdout, r.Stderr
		if r.ExitCode != 0 {
			out.StandardErrorContent += fmt.Sprintf("failed to run commands: exit status %d", r.ExitCode)
		}
	}
	return out
}
