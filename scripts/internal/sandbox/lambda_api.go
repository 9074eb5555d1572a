package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/template"
)

// lambdaPath gives what follows the API's version, such as functions, a name and invocations.
func lambdaPath(r *http.Request) []string {
	return append(strings.Split(strings.Trim(r.URL.Path, "/"), "/")[1:], "", "", "")
}

func invokedName(r *http.Request) string { return nameIn(lambdaPath(r)[1]) }

func lambdaOperation(r *http.Request) string {
	path := lambdaPath(r)
	return map[string]string{
		"POST functions invocations": "Invoke", "GET functions configuration": "GetFunctionConfiguration", "GET functions ": "GetFunction",
		"GET account-settings ": "GetAccountSettings", "GET event-source-mappings ": "ListEventSourceMappings",
	}[r.Method+" "+path[0]+" "+path[2]]
}

func lambdaNeeds(c AWSCall) []iam.Access {
	if c.Operation == "Invoke" {
		c.Operation = "InvokeFunction"
	}
	if invokedName(c.Request) == "" {
		return c.On("*")
	}
	return c.On(c.ARN("function:" + invokedName(c.Request)))
}

// newLambdaAPI holds the control plane to Lambda's rates: GetFunction has its own, and the rest share one.
func (s *Sandbox) newLambdaAPI() http.HandlerFunc {
	getFunction, others := rate.NewLimiter(100, 100), rate.NewLimiter(15, 15)
	return func(w http.ResponseWriter, r *http.Request) {
		operation, name := lambdaOperation(r), invokedName(r)
		switch _, unknown := s.function(name); {
		case operation == "Invoke":
			s.serveInvoke(w, r)
		case operation == "":
			awsapi.WriteError(w, awsapi.Refuse("UnknownOperationException", "the sandbox does not serve this call of Lambda's"))
		case operation == "GetFunction" && !getFunction.Allow(), operation != "GetFunction" && !others.Allow():
			awsapi.WriteError(w, &awsapi.Error{Status: http.StatusTooManyRequests, Code: "TooManyRequestsException", Message: "Rate exceeded"})
		case operation == "GetAccountSettings":
			awsapi.WriteJSON(w, http.StatusOK, awsapi.Object{"AccountLimit": awsapi.Object{"ConcurrentExecutions": 1000, "UnreservedConcurrentExecutions": 1000}})
		case operation == "ListEventSourceMappings":
			awsapi.WriteJSON(w, http.StatusOK, awsapi.Object{"EventSourceMappings": s.mappingsOf(r.URL.Query().Get("FunctionName"))})
		case unknown != nil:
			awsapi.WriteError(w, unknown)
		case operation == "GetFunction":
			awsapi.WriteJSON(w, http.StatusOK, awsapi.Object{"Configuration": s.configuration(name)})
		default:
			awsapi.WriteJSON(w, http.StatusOK, s.configuration(name))
		}
	}
}

func (s *Sandbox) mappingsOf(function string) (all []awsapi.Object) {
	for _, m := range s.Stack().Mappings {
		if function == "" || m.FunctionName == nameIn(function) {
			all = append(all, awsapi.Object{"EventSourceArn": m.EventSourceArn, "FunctionArn": awsapi.ARN("lambda", "function:"+m.FunctionName), "State": "Enabled"})
		}
	}
	return all
}

func (s *Sandbox) configuration(name string) any {
	all := s.Stack().Functions
	f := all[slices.IndexFunc(all, func(f template.Function) bool { return f.FunctionName == name })]
	f.Environment.Variables = s.variables(f)
	state := "Active"
	if dormant, is := s.dormant.Load(name); is {
		state = dormant.(dormancy).state
	}
	return struct {
		template.Function
		FunctionArn, State string
	}{f, awsapi.ARN("lambda", "function:"+name), state}
}

// dormancy is the state of a function that cannot be called, and how long it takes to wake.
type dormancy struct {
	state string
	wakes time.Duration
}

// LeaveIdle does what 14 idle days do to functions in a VPC, which are named without the prefix. The
// next call of each fails, and starts to wake it, which takes so long on the simulators' clock.
func (s *Sandbox) LeaveIdle(wakes time.Duration, functions ...string) {
	for _, function := range functions {
		s.dormant.Store(s.Prefix+"-"+function, dormancy{"Inactive", wakes})
	}
}

// wake gives Lambda's refusal of a function that is not active.
func (s *Sandbox) wake(name string) *awsapi.Error {
	stored, is := s.dormant.Load(name)
	if !is {
		return nil
	}
	if d := stored.(dormancy); d.state == "Inactive" && s.dormant.CompareAndSwap(name, d, dormancy{state: "Pending"}) {
		s.After(d.wakes, func() { s.dormant.Delete(name) })
		return &awsapi.Error{Status: http.StatusBadGateway, Code: "ResourceNotReadyException", Message: "Resources for function " + name + " are being restored. Please try again later."}
	}
	return &awsapi.Error{Status: http.StatusConflict, Code: "ResourceConflictException", Message: "The operation cannot be performed at this time. The function is currently in the following state: Pending"}
}

func (s *Sandbox) serveSchedule(w http.ResponseWriter, r *http.Request) {
	all := s.Stack().Schedules
	if i := slices.IndexFunc(all, func(one template.Schedule) bool { return r.Method+" "+r.URL.Path == "GET /schedules/"+one.Name }); i >= 0 {
		awsapi.WriteJSON(w, http.StatusOK, awsapi.Object{"Name": all[i].Name, "ScheduleExpression": all[i].ScheduleExpression, "State": cmp.Or(all[i].State, "ENABLED")})
		return
	}
	awsapi.WriteError(w, &awsapi.Error{Status: http.StatusNotFound, Code: "ResourceNotFoundException", Message: "The sandbox only gets the stack's own schedules."})
}
