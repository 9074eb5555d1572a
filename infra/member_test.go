package infra_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// memberResources gives the compact properties of the member template's resources of one type.
func memberResources(t *testing.T, file, resourceType string) []string {
	t.Helper()
	raw, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	const largestInlineTemplate = 51200
	if len(raw) > largestInlineTemplate || strings.Contains(string(raw), "cdk-bootstrap") {
		t.Error("the template cannot go in a StackSet as it is")
	}
	var template struct {
		Resources map[string]struct {
			Type       string
			Properties any
		}
	}
	if err := json.Unmarshal(raw, &template); err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, resource := range template.Resources {
		if properties, _ := json.Marshal(resource.Properties); resource.Type == resourceType {
			found = append(found, string(properties))
		}
	}
	if len(found) == 0 {
		t.Fatalf("the template has no %s", resourceType)
	}
	return found
}

func TestAMemberAdmitsOnlyMustersFunctionsWithTheExternalID(t *testing.T) {
	for _, role := range memberResources(t, "member-account.json", "AWS::IAM::Role") {
		guarded := strings.Contains(role, `"StringEquals":{"sts:ExternalId":{"Ref":"ExternalId"}}`) && strings.Contains(role, `"ArnLike":{"aws:PrincipalArn"`)
		if !guarded {
			t.Errorf("this role is not guarded: %s", role)
		}
	}
}

func TestAMemberForwardsOnlyEKSsEventsToMustersBus(t *testing.T) {
	for _, rule := range memberResources(t, "member-events.json", "AWS::Events::Rule") {
		if !strings.Contains(rule, `"source":["aws.eks"]`) || !strings.Contains(rule, `{"Ref":"MusterAccount"},":event-bus/",{"Ref":"Prefix"}`) {
			t.Errorf("rule = %s", rule)
		}
	}
}

// A bus may refuse a rule when it is made, which would roll back all else in its stack.
func TestAMembersRoleDoesNotDependOnTheBus(t *testing.T) {
	if rules := resourcesOf(t, member, "AWS::Events::Rule"); len(rules) > 0 {
		t.Errorf("the role's template has %d rules", len(rules))
	}
}

func TestAnEncryptedBusHasADeadLetterQueueThatNeedsNoKeyOfItsOwn(t *testing.T) {
	for _, stack := range []string{configured, embedded} {
		for _, bus := range resourcesOf(t, stack, "AWS::Events::EventBus") {
			found := false
			for id, queue := range resourcesOf(t, stack, "AWS::SQS::Queue") {
				found = found || strings.Contains(flat(bus.Properties["DeadLetterConfig"]), `"`+id+`"`) && queue.Properties["SqsManagedSseEnabled"] == true
			}
			if !found {
				t.Errorf("%s: the bus is %s", stack, flat(bus.Properties))
			}
		}
	}
}
