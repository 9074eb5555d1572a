// Package template reads the CloudFormation template that the CDK app synthesises.
package template

import (
	"encoding/json"
	"github.com/muster/muster/scripts/internal/sandbox/cloudwatch"
	"reflect"
	"strings"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/iam"
)

// Stack is a template with every reference resolved.
type Stack struct {
	Tables  []Table
	Queues  []Queue
	Topics  []Topic
	Aliases []Alias
	// Keys holds each KMS key by its id.
	Keys      map[string]Key
	Buses     []Bus
	Rules     []Rule
	Roles     []Role
	Policies  []Policy
	Functions []Function
	Mappings  []Mapping
	Machines  []Machine
	Schedules []Schedule
	Alarms    []cloudwatch.Alarm
}

// Any gives a stack with placeholders for the prefix and the endpoint.
var Any = Environment{
	Prefix: "{{prefix}}", Endpoint: "{{endpoint}}",
	KeyID: func(logicalID string) string { return uuid.NewSHA1(uuid.Nil, []byte(logicalID)).String() },
}

// For copies Any's stack for one deployment, which is far quicker than resolving it again.
func (s *Stack) For(prefix, endpoint string) *Stack {
	copied := *s
	fill(reflect.ValueOf(&copied).Elem(), func(text string) string {
		return strings.ReplaceAll(strings.ReplaceAll(text, Any.Prefix, prefix), Any.Endpoint, endpoint)
	})
	return &copied
}

// fill rewrites every string in v, copying each slice and map before it goes in.
func fill(v reflect.Value, rewrite func(string) string) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.String:
		v.SetString(rewrite(v.String()))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(rewrite(string(v.Bytes()))))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), rewrite)
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			fill(v.Index(i), rewrite)
		}
	case kind == reflect.Map:
		copied := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			k, e := reflect.New(key.Type()).Elem(), reflect.New(value.Type()).Elem()
			k.Set(key)
			e.Set(value)
			fill(k, rewrite)
			fill(e, rewrite)
			copied.SetMapIndex(k, e)
		}
		v.Set(copied)
	}
}

// Table is also the body of a CreateTable call.
type Table struct {
	TableName              string
	BillingMode            string `json:",omitempty"`
	AttributeDefinitions   json.RawMessage
	KeySchema              json.RawMessage
	GlobalSecondaryIndexes json.RawMessage `json:",omitempty"`
}

// Queue is an SQS queue.
type Queue struct {
	QueueName         string
	VisibilityTimeout int
	RedrivePolicy     json.RawMessage
}

// Key is also the body of a CreateKey call.
type Key struct {
	KeySpec  string `json:",omitempty"`
	KeyUsage string `json:",omitempty"`
}

// Alias is another name for a key.
type Alias struct {
	AliasName   string
	TargetKeyID string `json:"TargetKeyId"`
}

// Bus is also the body of a CreateEventBus call.
type Bus struct{ Name string }

// Rule is an EventBridge rule.
type Rule struct {
	Name         string
	EventBusName string
	State        string
	EventPattern json.RawMessage
	Targets      json.RawMessage
}

// Role is an IAM role whose rights are all inline.
type Role struct {
	RoleName          string
	ManagedPolicyArns []string
	Policies          []struct {
		PolicyDocument struct{ Statement []iam.Statement }
	}
}

// Policy is a managed policy, which the stack offers for people's roles.
type Policy struct {
	ManagedPolicyName string
	PolicyDocument    struct{ Statement []iam.Statement }
}

// Function is a Lambda function.
type Function struct {
	FunctionName string
	Role         string
	Timeout      int
	MemorySize   int
	Environment  struct{ Variables map[string]string }
}

// Mapping feeds a queue to a function.
type Mapping struct {
	EventSourceArn        string
	FunctionName          string
	BatchSize             int
	FunctionResponseTypes []string
	ScalingConfig         struct{ MaximumConcurrency int }
}

// Machine is a state machine.
type Machine struct {
	StateMachineName string
	DefinitionString string
	RoleArn          string
}

// Schedule is an EventBridge Scheduler schedule.
type Schedule struct {
	Name               string
	ScheduleExpression string
	State              string
	Target             struct{ Arn, RoleArn, Input string }
}

// ARN is the role's ARN.
func (r Role) ARN() string { return iamARN + "role/" + r.RoleName }

// Statements joins the role's policies. It is never nil.
func (r Role) Statements() []iam.Statement {
	statements := []iam.Statement{}
	for _, p := range r.Policies {
		statements = append(statements, p.PolicyDocument.Statement...)
	}
	return statements
}

// Topic is an AWS::SNS::Topic.
type Topic struct{ TopicName string }
