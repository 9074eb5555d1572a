package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/scripts/internal/sandbox/cloudwatch"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// Environment is what a template is resolved against.
type Environment struct {
	Prefix string
	// Endpoint starts each queue's URL.
	Endpoint string
	// KeyID names a KMS key, which a template cannot do.
	KeyID func(logicalID string) string
}

type resource struct {
	Type       string
	Properties map[string]any
}

// A sort says how resources of one type are named and where they go in the stack.
type sort struct {
	nameProperty string
	// arn is a format that takes the name.
	arn string
	// collect is nil for a type that has no effect on loopback.
	collect func(*Stack, []byte) error
}

func into[T any](list func(*Stack) *[]T) func(*Stack, []byte) error {
	return func(s *Stack, properties []byte) error {
		var value T
		err := json.Unmarshal(properties, &value)
		*list(s) = append(*list(s), value)
		return err
	}
}

func addKey(s *Stack, properties []byte) error {
	var named struct {
		KeyID string
		Key
	}
	err := json.Unmarshal(properties, &named)
	s.Keys[named.KeyID] = named.Key
	return err
}

const iamARN = "arn:aws:iam::" + awsapi.Account + ":"

var sorts = map[string]sort{
	"AWS::DynamoDB::Table":             {"TableName", awsapi.ARN("dynamodb", "table/%s"), into(func(s *Stack) *[]Table { return &s.Tables })},
	"AWS::SQS::Queue":                  {"QueueName", awsapi.ARN("sqs", "%s"), into(func(s *Stack) *[]Queue { return &s.Queues })},
	"AWS::KMS::Key":                    {"KeyId", awsapi.ARN("kms", "key/%s"), addKey},
	"AWS::KMS::Alias":                  {"AliasName", awsapi.ARN("kms", "%s"), into(func(s *Stack) *[]Alias { return &s.Aliases })},
	"AWS::Events::EventBus":            {"Name", awsapi.ARN("events", "event-bus/%s"), into(func(s *Stack) *[]Bus { return &s.Buses })},
	"AWS::Events::Rule":                {"Name", awsapi.ARN("events", "rule/%s"), into(func(s *Stack) *[]Rule { return &s.Rules })},
	"AWS::IAM::Role":                   {"RoleName", iamARN + "role/%s", into(func(s *Stack) *[]Role { return &s.Roles })},
	"AWS::Lambda::Function":            {"FunctionName", awsapi.ARN("lambda", "function:%s"), into(func(s *Stack) *[]Function { return &s.Functions })},
	"AWS::Lambda::EventSourceMapping":  {"", "", into(func(s *Stack) *[]Mapping { return &s.Mappings })},
	"AWS::StepFunctions::StateMachine": {"StateMachineName", awsapi.ARN("states", "stateMachine:%s"), into(func(s *Stack) *[]Machine { return &s.Machines })},
	"AWS::Scheduler::Schedule":         {"Name", awsapi.ARN("scheduler", "schedule/default/%s"), into(func(s *Stack) *[]Schedule { return &s.Schedules })},
	"AWS::Logs::LogGroup":              {"LogGroupName", awsapi.ARN("logs", "log-group:%s:*"), nil},
	"AWS::SNS::Topic":                  {"TopicName", awsapi.ARN("sns", "%s"), into(func(s *Stack) *[]Topic { return &s.Topics })},
	"AWS::IAM::ManagedPolicy":          {"ManagedPolicyName", iamARN + "policy/%s", into(func(s *Stack) *[]Policy { return &s.Policies })},
	"AWS::CloudWatch::Alarm":           {"AlarmName", awsapi.ARN("cloudwatch", "alarm:%s"), into(func(s *Stack) *[]cloudwatch.Alarm { return &s.Alarms })},
	"AWS::CloudWatch::Dashboard":       {},
	"AWS::SNS::TopicPolicy":            {},
	"AWS::SQS::QueuePolicy":            {},
	"AWS::Events::EventBusPolicy":      {},
	"AWS::Lambda::EventInvokeConfig":   {},
	"AWS::Lambda::Permission":          {},
	"AWS::CDK::Metadata":               {},
}

// Template is a parsed template. Resolving it does not change it.
type Template struct {
	Parameters map[string]struct{ Default any }
	Resources  map[string]resource
}

// Parse reads a template in JSON.
func Parse(data []byte) (*Template, error) {
	var t Template
	if err := json.Unmarshal(data, &t); err != nil {
		return nil, fmt.Errorf("read the template: %w", err)
	}
	return &t, nil
}

// Resolve fails on a type or an intrinsic function that it does not know.
func (t *Template) Resolve(env Environment) (*Stack, error) {
	r := &resolver{Template: t, env: env, names: map[string]string{}}
	stack := &Stack{Keys: map[string]Key{}}
	for _, id := range slices.Sorted(maps.Keys(t.Resources)) {
		if err := r.collect(stack, id); err != nil {
			return nil, fmt.Errorf("resolve %s: %w", id, err)
		}
	}
	return stack, nil
}

type resolver struct {
	*Template
	env   Environment
	names map[string]string
	err   error
}

func (r *resolver) collect(stack *Stack, id string) error {
	res := r.Resources[id]
	sort, known := sorts[res.Type]
	if !known {
		return fmt.Errorf("the sandbox does not know the type %s", res.Type)
	}
	if sort.collect == nil {
		return nil
	}
	properties := r.object(res.Properties)
	if sort.nameProperty != "" {
		properties[sort.nameProperty] = r.name(id)
	}
	encoded, err := json.Marshal(properties)
	if err := errors.Join(r.err, err); err != nil {
		return err
	}
	return sort.collect(stack, encoded)
}

func (r *resolver) name(id string) string {
	if name, ok := r.names[id]; ok {
		return name
	}
	res, exists := r.Resources[id]
	name := r.env.Prefix + "-" + id
	switch given := res.Properties[sorts[res.Type].nameProperty]; {
	case !exists:
		r.err = fmt.Errorf("%s is not in the template", id)
	case res.Type == "AWS::KMS::Key":
		name = r.env.KeyID(id)
	case given != nil:
		name = fmt.Sprint(r.value(given))
	}
	r.names[id] = name
	return name
}

func (r *resolver) arn(id string) string {
	return fmt.Sprintf(sorts[r.Resources[id].Type].arn, r.name(id))
}

func (r *resolver) object(in map[string]any) map[string]any {
	out := make(map[string]any, len(in))
	for key, v := range in {
		out[key] = r.value(v)
	}
	return out
}

func (r *resolver) value(in any) any {
	switch in := in.(type) {
	case []any:
		out := make([]any, len(in))
		for i, v := range in {
			out[i] = r.value(v)
		}
		return out
	case map[string]any:
		for key, argument := range in {
			if len(in) == 1 && (key == "Ref" || strings.HasPrefix(key, "Fn::")) {
				return r.intrinsic(key, r.value(argument))
			}
		}
		return r.object(in)
	default:
		return in
	}
}

func (r *resolver) intrinsic(function string, argument any) any {
	pair, _ := argument.([]any)
	switch {
	case function == "Ref":
		return r.ref(fmt.Sprint(argument))
	case function == "Fn::GetAtt" && len(pair) == 2 && pair[1] == "Arn":
		return r.arn(fmt.Sprint(pair[0]))
	case function == "Fn::GetAtt" && len(pair) == 2 && strings.HasSuffix(fmt.Sprint(pair[1]), "Name"):
		return r.name(fmt.Sprint(pair[0]))
	case function == "Fn::Join" && len(pair) == 2:
		parts, _ := pair[1].([]any)
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = fmt.Sprint(part)
		}
		return strings.Join(texts, fmt.Sprint(pair[0]))
	}
	r.err = fmt.Errorf("the sandbox cannot resolve %s %v", function, argument)
	return nil
}

func (r *resolver) ref(id string) any {
	given := map[string]string{
		"Prefix": r.env.Prefix, "AWS::StackName": r.env.Prefix, "AWS::Partition": "aws",
		"AWS::Region": awsapi.Region, "AWS::AccountId": awsapi.Account, "AWS::URLSuffix": "amazonaws.com",
	}
	if value, ok := given[id]; ok {
		return value
	}
	if parameter, ok := r.Parameters[id]; ok {
		return parameter.Default
	}
	switch r.Resources[id].Type {
	case "AWS::SQS::Queue":
		return r.env.Endpoint + "/" + awsapi.Account + "/" + r.name(id)
	case "AWS::StepFunctions::StateMachine", "AWS::SNS::Topic", "AWS::IAM::ManagedPolicy":
		return r.arn(id)
	default:
		return r.name(id)
	}
}
