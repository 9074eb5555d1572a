// Package ssm simulates Systems Manager's Run Command, and instances that can
// activate an HSM.
package ssm

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Options sets up a Simulator.
type Options struct {
	Now func() time.Time
	// ReadLag hides a new command from reads for so long.
	ReadLag time.Duration
	// Parameters are read-only, and made when they are read.
	Parameters map[string]func() string
}

// Instance is a managed instance. Every account and region has it.
type Instance struct {
	ID      string
	Tags    map[string]string
	Offline bool
	// Run runs a shell script on the instance in the given account and region.
	Run func(at sim.Caller, script string) Result
}

// Result is how a script ended.
type Result struct {
	ExitCode       int
	Stdout, Stderr string
}

// Command is one script that was sent to one instance.
type Command struct {
	ID, InstanceID, Comment, Script string
	// Result is nil while the script runs.
	Result *Result

	account, region string
	sentAt          time.Time
}

// Simulator is Systems Manager.
type Simulator struct {
	api  awsrpc.Service
	opts Options

	mu        sync.Mutex
	instances []Instance
	commands  []*Command
}

// New starts a simulator with no instances.
func New(opts Options) *Simulator {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Simulator{opts: opts}
	s.api = awsrpc.Service{
		"DescribeInstanceInformation": awsrpc.Handle(s.describeInstances),
		"SendCommand":                 awsrpc.Handle(s.sendCommand),
		"ListCommands":                awsrpc.Handle(s.listCommands),
		"ListCommandInvocations":      awsrpc.Handle(s.listInvocations),
		"GetParameter":                awsrpc.Handle(s.getParameter),
		"GetCommandInvocation":        awsrpc.Handle(s.getInvocation),
	}
	return s
}

func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.api.ServeHTTP(w, r) }

// PutInstance adds an instance, or replaces the one with its id.
func (s *Simulator) PutInstance(instance Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances = append(slices.DeleteFunc(s.instances, func(i Instance) bool { return i.ID == instance.ID }), instance)
}

// TagsOf gives an instance's tags.
func (s *Simulator) TagsOf(id string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, instance := range s.instances {
		if instance.ID == id {
			return instance.Tags
		}
	}
	return nil
}

// Commands is every command sent so far, oldest first.
func (s *Simulator) Commands() []Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Command
	for _, c := range s.commands {
		all = append(all, *c)
	}
	return all
}

type describeInput struct {
	awsrpc.Paging
	Filters []struct {
		Key    string
		Values []string
	}
}

type instanceInformation struct {
	InstanceID                             string `json:"InstanceId"`
	PingStatus, PlatformType, ResourceType string
}

type describeOutput struct {
	InstanceInformationList []instanceInformation
	NextToken               string `json:",omitempty"`
}

func (s *Simulator) describeInstances(_ sim.Caller, in describeInput) (out describeOutput, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	matching := slices.Clone(s.instances)
	for _, filter := range in.Filters {
		tag, byTag := strings.CutPrefix(filter.Key, "tag:")
		if byTag && len(in.Filters) > 1 {
			return out, awsrpc.Errorf("ValidationException", "Tag filters cannot be combined with other filter types.")
		}
		if !byTag && filter.Key != "InstanceIds" {
			return out, awsrpc.Errorf("InvalidFilterKey", "The simulator has no filter %q.", filter.Key)
		}
		matching = slices.DeleteFunc(matching, func(i Instance) bool {
			if byTag {
				return !slices.Contains(filter.Values, i.Tags[tag])
			}
			return !slices.Contains(filter.Values, i.ID)
		})
	}
	var found []instanceInformation
	for _, instance := range matching {
		ping := "Online"
		if instance.Offline {
			ping = "ConnectionLost"
		}
		found = append(found, instanceInformation{instance.ID, ping, "Linux", "EC2Instance"})
	}
	out.InstanceInformationList, out.NextToken, err = awsrpc.Page(found, in.Paging, 50)
	return out, err
}

type parameter struct{ Name, Type, Value string }

func (s *Simulator) getParameter(_ sim.Caller, in parameter) (out struct{ Parameter parameter }, err error) {
	value, found := s.opts.Parameters[in.Name]
	if !found {
		return out, awsrpc.Errorf("ParameterNotFound", "There is no parameter %s.", in.Name)
	}
	out.Parameter = parameter{in.Name, "String", value()}
	return out, nil
}
