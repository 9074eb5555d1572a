package sandbox

import (
	"context"
	"net/http"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/dynamodb"
	"github.com/muster/muster/scripts/internal/sandbox/eventbridge"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"github.com/muster/muster/scripts/internal/sandbox/secretsmanager"
	"github.com/muster/muster/scripts/internal/sandbox/stepfunctions"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/store"
)

// AWSService is an API behind the front door.
type AWSService struct {
	Handler http.Handler
	// Operation names a request. The default reads X-Amz-Target.
	Operation func(*http.Request) string
	// Needs lists what IAM must allow for a call. The default is the operation on "*".
	Needs func(AWSCall) []iam.Access
}

// AWSCall is a request that is about to be served.
type AWSCall struct {
	Request            *http.Request
	Service, Operation string
	Caller             sim.Caller
}

// serveAWS puts a service behind the front door, under its signing name.
func (s *Sandbox) serveAWS(signingName string, service AWSService) {
	if service.Operation == nil {
		service.Operation = awsapi.Target
	}
	if service.Needs == nil {
		service.Needs = func(c AWSCall) []iam.Access { return c.On("*") }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.services[signingName] = service
}

func (s *Sandbox) service(signingName string) (AWSService, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	service, ok := s.services[signingName]
	return service, ok
}

func (s *Sandbox) openFrontDoor(ctx context.Context) error {
	s.Table = &dynamodb.Service{PageSize: s.options.PageSize, Changed: s.work.signal}
	s.Secrets = secretsmanager.New(s.Now, s.options.PageSize)
	s.Workflows = stepfunctions.New(stepfunctions.Options{Invoke: s.runTaskAfterHop, Sleep: s.sleepAfterHop, Go: s.work.run})
	s.topics = s.newTopics()
	s.bus = &eventbridge.Service{Deliver: s.deliverAfterHop, Observe: s.noteEvent}

	s.serveAWS("dynamodb", AWSService{Handler: s.Table, Needs: s.tableNeeds})
	s.serveAWS("secretsmanager", AWSService{Handler: s.Secrets.Regional(), Needs: s.secretNeeds})
	s.serveAWS("states", AWSService{Handler: s.Workflows, Needs: workflowNeeds})
	s.serveAWS("events", AWSService{Handler: s.bus, Needs: busNeeds})
	s.serveAWS("sqs", AWSService{Handler: http.HandlerFunc(s.serveQueues), Needs: queueNeeds})
	s.serveAWS("sns", AWSService{Handler: s.topics, Operation: s.IAM.Operation, Needs: topicNeeds})
	s.serveAWS("kms", AWSService{Handler: http.HandlerFunc(s.serveKeys), Needs: s.keyNeeds})
	s.serveAWS("sts", AWSService{Handler: s.IAM, Operation: s.IAM.Operation, Needs: roleNeeds})
	s.serveAWS("lambda", AWSService{Handler: s.newLambdaAPI(), Operation: lambdaOperation, Needs: lambdaNeeds})
	s.serveAWS("scheduler", AWSService{Handler: http.HandlerFunc(s.serveSchedule), Operation: func(*http.Request) string { return "GetSchedule" }, Needs: scheduleNeeds})

	listener, err := listen(ctx)
	if err != nil {
		return err
	}
	s.URL = "http://" + listener.Addr().String()
	s.Store = store.New(s.AWS(), s.Prefix, catalog.SystemNames())
	s.processes = &lambda.Processes{Host: listener.Addr().String(), Log: s.options.Log}
	s.serve(listener, s)
	return nil
}

// ServeHTTP is the front door. It routes an AWS call by the service in its signature.
func (s *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scope, signed := awsapi.ScopeOf(r)
	service, served := s.service(scope.Service)
	if served {
		s.delayCall(scope.Service, r)
	}
	switch {
	case strings.HasPrefix(r.URL.Path, lambda.RuntimePath):
		s.processes.ServeHTTP(w, r)
	case strings.HasPrefix(r.URL.Path, responsePath):
		s.serveResponse(w, r)
	case !signed:
		awsapi.WriteError(w, &awsapi.Error{Status: http.StatusForbidden, Code: "MissingAuthenticationToken", Message: "sign the request; any keys will do"})
	case !served:
		awsapi.WriteError(w, awsapi.Refuse("UnknownOperationException", "the sandbox does not serve %s", scope.Service))
	default:
		call := AWSCall{Request: r, Service: scope.Service, Operation: service.Operation(r), Caller: s.CallerOf(scope)}
		if s.IAM.RoleOf(scope.AccessKeyID).Policy != nil {
			if refusal := s.authorize(call.Caller.ARN, service.Needs(call)...); refusal != nil {
				refuse(w, scope, refusal)
				return
			}
		}
		ctx := awsapi.WithTrace(sim.WithCaller(r.Context(), call.Caller), r.Header.Get(awsapi.TraceHeader))
		if scope.Service == "secretsmanager" {
			service.Handler = s.SecretLag.Around(service.Handler)
		}
		service.Handler.ServeHTTP(w, r.WithContext(ctx))
	}
}

func refuse(w http.ResponseWriter, scope awsapi.Scope, refusal *awsapi.Error) {
	if code, isQuery := map[string]string{"sts": "AccessDenied", "sns": "AuthorizationError"}[scope.Service]; isQuery {
		refusal.Code = code
		awsapi.WriteQueryError(w, refusal)
		return
	}
	awsapi.WriteError(w, refusal)
}

// CallerOf tells who signed a request. Every key's secret is iam.SecretKey.
func (s *Sandbox) CallerOf(scope awsapi.Scope) sim.Caller {
	role := s.IAM.RoleOf(scope.AccessKeyID)
	return sim.Caller{Account: role.Account(), Region: scope.Region, ARN: role.ARN}
}

// nameCall gives the fault layer a request's service and operation.
func (s *Sandbox) nameCall(r *http.Request) (service, operation string) {
	s.mu.RLock()
	standIn := s.standIns[r.URL.Host]
	s.mu.RUnlock()
	scope, _ := awsapi.ScopeOf(r)
	api, isAWS := s.service(scope.Service)
	switch {
	case strings.HasPrefix(r.URL.Path, responsePath):
		return "cloudformation", "Respond"
	case standIn != nil && standIn.operation != nil:
		return standIn.service, standIn.operation(r)
	case standIn != nil:
		return standIn.service, ""
	case isAWS:
		return scope.Service, api.Operation(r)
	default:
		return "", ""
	}
}

// Reroute hands a service's calls to another handler, once IAM has allowed them.
func (s *Sandbox) Reroute(signingName string, to http.Handler) {
	service, _ := s.service(signingName)
	service.Handler = to
	s.serveAWS(signingName, service)
}
