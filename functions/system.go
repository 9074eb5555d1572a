package functions

import (
	"context"
	"slices"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/plan"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/sweep"
)

// System is a system's table of steps, from which its state machine, functions
// and roles are made.
type System struct {
	Name  string
	Build func(*Runtime) provider.System
	// Records names the other systems whose records it writes.
	Records []string
	// MemoryMB, if set, is that of poll-state and the steps.
	MemoryMB int
	// SecretFields says that a spec can refer to secrets, whose rotation is watched.
	SecretFields bool
	// Read is what Observe, List, Find and Check all need. It goes to poll-state,
	// sweep and inspect, and the next three add to it for one of them.
	Read    []Grant
	Poll    []Grant
	Sweep   []Grant
	Inspect []Grant
	Steps   []Step
	// Others are functions outside the state machine.
	Others []Function
}

// Step is one state of the machine, deployed as the function SYSTEM-Name.
type Step struct {
	Name        string
	Description string
	// Grants is all that Do needs for this step. It does not inherit Read.
	Grants []Grant
}

// PollStateOf names the function that decides what a system's run does next.
func PollStateOf(system string) string { return system + "-poll-state" }

// SweepOf names the function that takes an apiv1.SweepRequest.
func SweepOf(system string) string { return system + "-sweep" }

// InspectOf names the function that takes an apiv1.Inspection.
func InspectOf(system string) string { return system + "-inspect" }

// StepOf names a step's function.
func StepOf(system, step string) string { return system + "-" + step }

// Writes names the systems whose records the functions may write.
func (s System) Writes() []string { return append([]string{s.Name}, s.Records...) }

func (s System) runner(rt *Runtime) *engine.Runner {
	rt.Confined = s.Writes()
	return engine.NewRunner(s.Name, rt.Engine, s.Build(rt))
}

// Package lists the system's functions.
func (s System) Package() Package {
	var describeSecrets, listSecrets []Grant
	if s.SecretFields {
		describeSecrets = []Grant{documentSecrets("DescribeSecret")}
		listSecrets = []Grant{ListSecrets()}
	}
	sendDrift := SendEvents()
	if len(s.Records) > 0 {
		sendDrift.Unexercised = "Drift is the members' own, so this sweep sends only what a crash has left in an outbox."
	}
	all := []Function{{
		Name: PollStateOf(s.Name), Description: "Compares a resource with its remote object and names the next step.",
		Timeout: state.StepTimeout, MemoryMB: s.MemoryMB,
		Grants:  slices.Concat(UseEngineFor(s.Writes(), SendEvents()), describeSecrets, s.Read, s.Poll),
		Handler: func(rt *Runtime) lambda.Handler { return lambda.NewHandler(s.runner(rt).PollState) },
	}, {
		Name: SweepOf(s.Name), Description: "Checks the system's resources for drift.",
		Timeout: sweep.Timeout, MemoryMB: 256, HeapMB: sweep.HeapMB,
		Grants: slices.Concat(UseEngineFor(s.Writes(), sendDrift), listSecrets, s.Read, s.Sweep),
		Handler: func(rt *Runtime) lambda.Handler {
			n := s.runner(rt)
			return lambda.NewHandler(func(ctx context.Context, req apiv1.SweepRequest) (apiv1.SweepReport, error) {
				return sweep.Run(ctx, n, req)
			})
		},
	}, {
		Name: InspectOf(s.Name), Description: "Plans, finds objects and tests connections. Writes nothing.",
		Timeout: sweep.Timeout, MemoryMB: 256,
		Grants: slices.Concat([]Grant{ReadRecords("BatchGetItem", "Query")}, listSecrets, s.Read, s.Inspect),
		Handler: func(rt *Runtime) lambda.Handler {
			n := s.runner(rt)
			return lambda.NewHandler(func(ctx context.Context, in apiv1.Inspection) (apiv1.Inspected, error) {
				return plan.Inspect(ctx, n, in), nil
			})
		},
	}}
	for _, step := range s.Steps {
		all = append(all, Function{
			Name: StepOf(s.Name, step.Name), Description: step.Description, Timeout: state.StepTimeout, MemoryMB: s.MemoryMB,
			Grants: slices.Concat([]Grant{ReadRecords("BatchGetItem"), PutRecords([]string{s.Name})}, step.Grants),
			Handler: func(rt *Runtime) lambda.Handler {
				n := s.runner(rt)
				return lambda.NewHandler(func(ctx context.Context, p engine.Payload) (engine.Payload, error) {
					return n.RunStep(ctx, step.Name, p)
				})
			},
		})
	}
	return Package{Main: "functions/" + s.Name + "/main", Functions: append(all, s.Others...)}
}
