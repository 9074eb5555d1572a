package infra

import (
	"encoding/json"
	"github.com/muster/muster/shared/failure"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/engine"
)

// The few parts of the States Language that a workflow uses.
type (
	machine struct {
		StartAt string
		States  map[string]state
	}
	state struct {
		Type        string
		Resource    string    `json:",omitempty"`
		SecondsPath string    `json:",omitempty"`
		Choices     []choice  `json:",omitempty"`
		Default     string    `json:",omitempty"`
		Retry       []retrier `json:",omitempty"`
		Catch       []catcher `json:",omitempty"`
		Next        string    `json:",omitempty"`
		End         bool      `json:",omitempty"`
	}
	choice struct {
		Variable, StringEquals, Next string
	}
	retrier struct {
		ErrorEquals     []string
		IntervalSeconds int
		MaxAttempts     int
		BackoffRate     int
		MaxDelaySeconds int
		JitterStrategy  string
	}
	catcher struct {
		ErrorEquals []string
		// ResultPath keeps the payload. If it is null, the error is dropped.
		ResultPath *string
		Next       string
	}
)

const (
	pollState   = engine.NextPoll
	wakingState = "say-waking"
	napState    = "nap"
	choiceState = "choose"
	anyError    = "States.ALL"
)

// throttled means that a step never ran. After any other error it may have acted, and only poll-state can tell.
const throttled = "Lambda.TooManyRequestsException"

func waking() (names []string) {
	for _, code := range failure.WakingCodes() {
		names = append(names, "Lambda."+code)
	}
	return names
}

// catchWaking leads to a function outside the VPC, which can say why the run waits.
func catchWaking(field string) []catcher {
	return []catcher{{ErrorEquals: waking(), ResultPath: new("$." + field), Next: wakingState}}
}

func retry(attempts int, errors ...string) []retrier {
	return []retrier{{ErrorEquals: errors, IntervalSeconds: 2, MaxAttempts: attempts, BackoffRate: 2, MaxDelaySeconds: 60, JitterStrategy: "FULL"}}
}

func catchAll(next string) []catcher { return []catcher{{ErrorEquals: []string{anyError}, Next: next}} }

func (p *ControlPlane) addWorkflow(system functions.System) {
	invoke := functions.Grant{Actions: []string{"lambda:InvokeFunction"}}
	arn := func(function string) string {
		arn := *p.Functions[function].FunctionArn()
		invoke.Resources = append(invoke.Resources, arn)
		return arn
	}
	finish := arn(functions.Finish)
	states := map[string]state{
		pollState: {
			Type: "Task", Resource: arn(functions.PollStateOf(system.Name)), Next: choiceState,
			Retry: append(retry(0, waking()...), retry(5, anyError)...), Catch: append(catchWaking("pollWaking"), catchAll(engine.NextFinish)...),
		},
		wakingState:       {Type: "Task", Resource: finish, Retry: retry(5, anyError), Next: napState},
		napState:          {Type: "Wait", SecondsPath: "$.waitSeconds", Next: choiceState},
		engine.NextEnd:    {Type: "Succeed"},
		engine.NextWait:   {Type: "Wait", SecondsPath: "$.waitSeconds", Next: pollState},
		engine.NextFinish: {Type: "Task", Resource: finish, Retry: retry(5, anyError), End: true},
	}
	choices := []choice{{"$.next", engine.NextWait, engine.NextWait}, {"$.next", engine.NextEnd, engine.NextEnd}, {"$.next", pollState, pollState}}
	for _, step := range system.Steps {
		choices = append(choices, choice{"$.next", step.Name, step.Name})
		states[step.Name] = state{
			Type: "Task", Resource: arn(functions.StepOf(system.Name, step.Name)), Next: pollState,
			Retry: retry(8, throttled), Catch: append(catchWaking("stepWaking"), catchAll(pollState)...),
		}
	}
	states[choiceState] = state{Type: "Choice", Choices: choices, Default: engine.NextFinish}
	definition, err := json.Marshal(machine{StartAt: pollState, States: states})
	if err != nil {
		panic(err)
	}

	scope := constructs.NewConstruct(p.Construct, new(system.Name+"-workflow"))
	sample := sendTraces
	sample.Actions = append([]string{"xray:GetSamplingRules", "xray:GetSamplingTargets"}, sample.Actions...)
	role := p.newRole(scope, system.Name+"-workflow", awsiam.NewServicePrincipal(new("states.amazonaws.com"), nil), []functions.Grant{invoke, sample})
	workflow := awsstepfunctions.NewCfnStateMachine(scope, new("Resource"), &awsstepfunctions.CfnStateMachineProps{
		StateMachineName:     p.name(system.Name),
		RoleArn:              role.RoleArn(),
		DefinitionString:     new(string(definition)),
		TracingConfiguration: &awsstepfunctions.CfnStateMachine_TracingConfigurationProperty{Enabled: new(true)},
	})
	explain(workflow, "AwsSolutions-SF1", "Step Functions keeps a Standard workflow's history for 90 days, and each function logs its own step.")
}
