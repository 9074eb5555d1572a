package sandbox

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/dynamodb"
	"github.com/muster/muster/scripts/internal/sandbox/eventbridge"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
)

// authorize holds a role to its policy, and notes what it used or was refused.
func (s *Sandbox) authorize(roleARN string, needs ...iam.Access) *awsapi.Error {
	policy := s.IAM.Role(roleARN).Policy
	for _, access := range needs {
		if policy != nil && !iam.Allows(policy, access) {
			refusal := iam.Denied(roleARN, access)
			if s.deployment.Load().roles[roleARN] {
				s.noteProblem(refusal)
			}
			return refusal
		}
		s.noteUse(roleARN, access)
	}
	return nil
}

// On needs the call's own operation on each resource.
func (c AWSCall) On(resources ...string) []iam.Access {
	needs := make([]iam.Access, len(resources))
	for i, resource := range resources {
		needs[i] = iam.Access{Action: c.Service + ":" + c.Operation, Resource: resource}
	}
	return needs
}

// ARN names a resource of the call's service, in the caller's account and region.
func (c AWSCall) ARN(resource string) string {
	return "arn:aws:" + c.Service + ":" + c.Caller.Region + ":" + c.Caller.Account + ":" + resource
}

// Decode reads the call's JSON body. The service itself refuses a malformed one.
func (c AWSCall) Decode(into any) { _ = json.Unmarshal(awsapi.Body(c.Request), into) }

// tableNeeds gives each action all the keys that a transaction or a batch uses it on. AWS does not
// say that it judges them one by one, and this is the stricter reading.
func (s *Sandbox) tableNeeds(c AWSCall) (needs []iam.Access) {
	const leadingKeys = "dynamodb:LeadingKeys"
	actions, _ := dynamodb.Actions(c.Request)
	for _, a := range actions {
		need := iam.Access{Action: "dynamodb:" + a.Operation, Resource: c.ARN("table/" + a.TableName), Keys: map[string][]string{}}
		if i := slices.IndexFunc(needs, func(n iam.Access) bool { return n.Action == need.Action && n.Resource == need.Resource }); i >= 0 {
			need = needs[i]
		} else {
			needs = append(needs, need)
		}
		for _, key := range s.Table.LeadingKey(a) {
			if !slices.Contains(need.Keys[leadingKeys], key) {
				need.Keys[leadingKeys] = append(need.Keys[leadingKeys], key)
			}
		}
	}
	return needs
}

func (s *Sandbox) secretNeeds(c AWSCall) []iam.Access {
	var in struct {
		Name, SecretID string
		Tags           []struct{}
	}
	c.Decode(&in)
	if c.Operation == "ListSecrets" {
		return c.On("*")
	}
	needs := c.On(s.Secrets.In(c.Caller.Region).ARN(cmp.Or(in.SecretID, in.Name)))
	if len(in.Tags) > 0 {
		needs = append(needs, iam.Access{Action: "secretsmanager:TagResource", Resource: needs[0].Resource})
	}
	return needs
}

func workflowNeeds(c AWSCall) []iam.Access {
	var in struct{ StateMachineARN, ExecutionARN string }
	c.Decode(&in)
	return c.On(cmp.Or(in.ExecutionARN, in.StateMachineARN, "*"))
}

func busNeeds(c AWSCall) []iam.Access {
	var in struct{ Entries []eventbridge.Entry }
	if c.Decode(&in); c.Operation != "PutEvents" {
		return c.On("*")
	}
	needs := make([]iam.Access, len(in.Entries))
	for i, e := range in.Entries {
		needs[i] = c.On(c.ARN("event-bus/" + eventbridge.BusName(e.EventBusName)))[0]
		needs[i].Keys = map[string][]string{"events:source": {e.Source}, "events:detail-type": {e.DetailType}}
	}
	return needs
}

func queueNeeds(c AWSCall) []iam.Access {
	var in struct{ QueueURL, QueueName string }
	c.Decode(&in)
	c.Operation = strings.TrimSuffix(c.Operation, "Batch")
	return c.On(c.ARN(path.Base(cmp.Or(in.QueueURL, in.QueueName))))
}

func (s *Sandbox) keyNeeds(c AWSCall) []iam.Access {
	var in struct{ KeyID, SigningAlgorithm, MessageType string }
	c.Decode(&in)
	switch c.Operation {
	case "CreateCustomKeyStore", "UpdateCustomKeyStore", "ConnectCustomKeyStore":
		return append(c.On("*"), iam.Access{Action: "cloudhsm:DescribeClusters", Resource: "*"})
	case "DescribeCustomKeyStores", "DisconnectCustomKeyStore", "DeleteCustomKeyStore", "ListKeys":
		return c.On("*")
	}
	id, _, _ := s.stackKey(in.KeyID)
	needs := c.On(c.ARN("key/" + id))
	if c.Operation == "Sign" {
		needs[0].Keys = map[string][]string{"kms:SigningAlgorithm": {in.SigningAlgorithm}, "kms:MessageType": {cmp.Or(in.MessageType, "RAW")}}
	}
	return needs
}

func roleNeeds(c AWSCall) []iam.Access {
	if c.Operation == "GetCallerIdentity" {
		return nil
	}
	form := iam.Form(c.Request)
	needs := c.On(form.Get("RoleArn"))
	needs[0].Keys = map[string][]string{"sts:ExternalId": form["ExternalId"], "sts:RoleSessionName": form["RoleSessionName"]}
	return needs
}

func scheduleNeeds(c AWSCall) []iam.Access {
	return c.On(c.ARN("schedule/default/" + path.Base(c.Request.URL.Path)))
}

func invoking(functionARN string) iam.Access {
	return iam.Access{Action: "lambda:InvokeFunction", Resource: functionARN}
}
