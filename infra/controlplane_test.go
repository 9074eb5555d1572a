package infra_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"

	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/infra"
	"github.com/muster/muster/infra/internal/deployment"
	"github.com/muster/muster/infra/internal/snapshot"
)

var controlPlanes = []string{defaults, configured, embedded}

func TestCommittedTemplatesAreCurrent(t *testing.T) {
	for _, c := range []struct {
		stack, path string
		render      func(string) ([]byte, error)
	}{{defaults, snapshot.Path, snapshot.Render}, {member, snapshot.MemberPath, snapshot.RenderMember}, {memberEvents, snapshot.MemberEventsPath, snapshot.RenderMember},
		{activationHost, snapshot.ActivationPath, snapshot.RenderMember}, {activationReader, snapshot.ActivationReaderPath, snapshot.RenderMember}} {
		want, err := c.render(templateFile(c.stack))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join("..", c.path)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run: make snapshot", c.path)
		}
	}
}

func TestEveryNagFindingHasAWrittenReason(t *testing.T) {
	type report struct {
		Lines []struct{ RuleID, ResourceID, Compliance, ExceptionReason, RuleInfo string }
	}
	for _, stack := range append(controlPlanes, member, activationHost, activationReader) {
		lines := readJSON[report](t, filepath.Join(assembly, "AwsSolutions--"+stack+"-NagReport.json")).Lines
		sawWildcard := false
		for _, line := range lines {
			sawWildcard = sawWildcard || line.RuleID == "AwsSolutions-IAM5" && line.Compliance != "Compliant" && strings.HasSuffix(line.ResourceID, "/intake/Role/Resource")
			if line.Compliance != "Compliant" && (line.Compliance != "Suppressed" || line.ExceptionReason == "") {
				t.Errorf("%s: %s is %s: %s", line.ResourceID, line.RuleID, line.Compliance, line.RuleInfo)
			}
		}
		if len(lines) == 0 || slices.Contains(controlPlanes, stack) && !sawWildcard {
			t.Errorf("cdk-nag did not see the roles' policies in %s", stack)
		}
	}
}

func TestCloudFormationCanOrderAndHoldEachStack(t *testing.T) {
	const mostResources, largestTemplate = 500, 1_000_000
	reference := regexp.MustCompile(`"(?:Ref":|Fn::GetAtt":\[)"(\w+)"`)
	for _, stack := range controlPlanes {
		resources := readJSON[template](t, templateFile(stack)).Resources
		if file, _ := os.Stat(templateFile(stack)); len(resources) > mostResources || file.Size() > largestTemplate {
			t.Errorf("%s has %d resources in %d bytes", stack, len(resources), file.Size())
		}
		needs := map[string][]string{}
		for id, resource := range resources {
			needs[id] = resource.DependsOn
			for _, match := range reference.FindAllStringSubmatch(flat(resource.Properties), -1) {
				needs[id] = append(needs[id], match[1])
			}
		}
		for before := -1; before != len(needs); {
			before = len(needs)
			maps.DeleteFunc(needs, func(_ string, others []string) bool {
				return !slices.ContainsFunc(others, func(other string) bool { _, waits := needs[other]; return waits })
			})
		}
		if len(needs) > 0 {
			t.Errorf("%s has a cycle among %v", stack, slices.Sorted(maps.Keys(needs)))
		}
	}
}

func TestEveryRolesNameFitsUnderTheLongestPrefix(t *testing.T) {
	const longestRoleName = 64
	prefix := strings.Repeat("p", 16)
	if (infra.ControlPlaneProps{Prefix: prefix}).Validate() != nil || (infra.ControlPlaneProps{Prefix: prefix + "p"}).Validate() == nil {
		t.Fatalf("the longest prefix is not %d characters", len(prefix))
	}
	for _, pkg := range all.Packages() {
		for _, function := range pkg.Functions {
			if name := prefix + "-" + function.Name + "-ap-southeast-1"; len(name) > longestRoleName {
				t.Errorf("%s has %d characters", name, len(name))
			}
		}
	}
}

func TestEveryFunctionIsTracedOnArmWithItsOwnRoleAndExpiringLogs(t *testing.T) {
	functions, roles := resourcesOf(t, defaults, "AWS::Lambda::Function"), map[string]bool{}
	for id, function := range functions {
		roles[flat(function.Properties["Role"])] = true
		if got := flat([]any{function.Properties["Architectures"], function.Properties["Runtime"], function.Properties["TracingConfig"]}); got != `[["arm64"],"provided.al2023",{"Mode":"Active"}]` {
			t.Errorf("%s: %s", id, got)
		}
	}
	logs := resourcesOf(t, defaults, "AWS::Logs::LogGroup")
	maps.DeleteFunc(logs, func(_ string, group templateResource) bool { return group.Properties["RetentionInDays"] == nil })
	if len(functions) == 0 || len(roles) != len(functions) || len(logs) != len(functions) {
		t.Errorf("%d functions have %d roles and %d expiring log groups", len(functions), len(roles), len(logs))
	}
}

func TestTableAndKeyOutliveTheStackAndAreTakenUpAgain(t *testing.T) {
	for _, resourceType := range []string{"AWS::DynamoDB::Table", "AWS::KMS::Key", "AWS::KMS::Alias"} {
		made := slices.Collect(maps.Values(resourcesOf(t, defaults, resourceType)))
		if len(made) != 1 || made[0].DeletionPolicy != "RetainExceptOnCreate" {
			t.Errorf("%s: %+v", resourceType, made)
		}
		if again := resourcesOf(t, configured, resourceType); len(again) > 0 {
			t.Errorf("the deployment that takes up a retained %s makes another", resourceType)
		}
	}
	for id, function := range resourcesOf(t, configured, "AWS::Lambda::Function") {
		if !strings.Contains(flat(function.Properties["Environment"]), retainedKey) {
			t.Errorf("%s does not sign with the retained key", id)
		}
	}
}

func TestTwoDeploymentsShareNoName(t *testing.T) {
	ownName := regexp.MustCompile(`^(|Alarm|Alias|Dashboard|EventBus|Function|LogGroup|ManagedPolicy|Queue|Role|StateMachine|Table|Topic)Name$`)
	for id, resource := range readJSON[template](t, templateFile(defaults)).Resources {
		for key, value := range resource.Properties {
			// A bare Ref to another resource is that one's name.
			if name := flat(value); ownName.MatchString(key) && !strings.Contains(name, `{"Ref":"Prefix"}`) && !strings.HasPrefix(name, `{"Ref"`) && !strings.HasPrefix(name, `{"Fn::GetAtt"`) {
				t.Errorf("%s: %s is %s, whatever the prefix", id, key, name)
			}
		}
	}
}

func TestSettingsReachTheirResources(t *testing.T) {
	for _, c := range []struct {
		resourceType, want string
		every              bool
	}{
		{"AWS::Scheduler::Schedule", `"ScheduleExpression":"rate(1 day)"`, false},
		{"AWS::Events::EventBusPolicy", ":iam::444455556666:root", false},
		{"AWS::Events::EventBusPolicy", `"StatementId":"staging-`, true},
		{"AWS::IAM::Role", `"arn:aws:iam::*:role/staging-member-*"`, false},
		{"AWS::Events::EventBusPolicy", `"aws:PrincipalAccount":["777788889999"]`, false},
		{"AWS::Events::EventBusPolicy", "o-a1b2c3d4e5", false},
		{"AWS::Lambda::Function", `"MUSTER_DEFAULT_TAGS":"{\"team\":\"platform\"}"`, true},
		{"AWS::Lambda::Function", `"Tags":[{"Key":"team","Value":"platform"}]`, true},
		{"AWS::Lambda::Function", `"MUSTER_ENCRYPTION_KEY":"arn:aws:kms:eu-west-1:111122223333:key/9999`, true},
		{"AWS::Logs::LogGroup", `"RetentionInDays":365`, true},
		{"AWS::Logs::LogGroup", "key/9999", true},
		{"AWS::SQS::Queue", "key/9999", true},
		{"AWS::SNS::Topic", "key/9999", true},
		{"AWS::Events::EventBus", "key/9999", true},
	} {
		resources, having := resourcesOf(t, configured, c.resourceType), 0
		maps.DeleteFunc(resources, func(id string, _ templateResource) bool { return isForTheBus(id) })
		for _, resource := range resources {
			if strings.Contains(flat(resource.Properties), c.want) {
				having++
			}
		}
		if having == 0 || c.every && having < len(resources) {
			t.Errorf("%d of %d %s hold %s", having, len(resources), c.resourceType, c.want)
		}
	}
}

func TestTheDashboardGetsNoDefaultTags(t *testing.T) {
	dashboards := resourcesOf(t, configured, "AWS::CloudWatch::Dashboard")
	if len(dashboards) != 1 || strings.Contains(flat(dashboards), `"Tags"`) {
		t.Errorf("want one dashboard without tags, got %.300s", flat(dashboards))
	}
}

func TestFunctionsAssumeOnlyTheListedRolesOrThoseOfThePrefix(t *testing.T) {
	const anyAccount = ":iam::*:role/"
	for stack, want := range map[string]string{defaults: `",{"Ref":"Prefix"},"*"`, configured: `staging-member-*"`} {
		roles := flat(resourcesOf(t, stack, "AWS::IAM::Role"))
		if all, as := strings.Count(roles, anyAccount), strings.Count(roles, anyAccount+want); all == 0 || as != all {
			t.Errorf("%s: %d of %d grants of roles name %s", stack, as, all, want)
		}
	}
}

// isForTheBus is true of the bus's dead-letter queue, which must do without the key.
func isForTheBus(id string) bool { return strings.Contains(id, "DeadEvents") }

func TestOnlyItsOwnRuleMaySendToTheRequestQueues(t *testing.T) {
	for _, stack := range controlPlanes {
		allowed := 0
		for id, policy := range resourcesOf(t, stack, "AWS::SQS::QueuePolicy") {
			document, _ := policy.Properties["PolicyDocument"].(map[string]any)
			statements, _ := document["Statement"].([]any)
			for _, statement := range statements {
				if text := flat(statement); strings.Contains(text, `"Effect":"Allow"`) && !isForTheBus(id) {
					if allowed++; !regexp.MustCompile(`"ArnEquals":\{"aws:SourceArn":.*:rule/.*-requests"`).MatchString(text) {
						t.Errorf("%s of %s allows %s", id, stack, text)
					}
				}
			}
		}
		if allowed != 2 {
			t.Errorf("%s lets the rule into %d queues, want the requests and their dead letters", stack, allowed)
		}
	}
}

func TestPoliciesFitIAMsLimits(t *testing.T) {
	// Fn::Join is longer than what it gives, so the template's text is an upper bound.
	for id, role := range resourcesOf(t, configured, "AWS::IAM::Role") {
		if size := len(flat(role.Properties["Policies"])); size > 10_240 {
			t.Errorf("%s has %d bytes of inline policy", id, size)
		}
	}
	for id, policy := range resourcesOf(t, configured, "AWS::IAM::ManagedPolicy") {
		if size := len(flat(policy.Properties["PolicyDocument"])); size > 6144 {
			t.Errorf("%s has %d bytes", id, size)
		}
	}
}

func TestOnlyTheSystemsFunctionsJoinTheVPC(t *testing.T) {
	for _, function := range resourcesOf(t, configured, "AWS::Lambda::Function") {
		name, _ := function.Properties["FunctionName"].(string)
		want := regexp.MustCompile(`^staging-(argocd|cloudhsm|eks|fleet|rancher)-`).MatchString(name)
		if got := strings.Contains(flat(function.Properties["VpcConfig"]), "subnet-0e4f5a6b"); got != want {
			t.Errorf("%s is in the VPC: %t, want %t", name, got, want)
		}
	}
}

func TestJoiningTheVPCDeniesNoFunctionItsOwnGrants(t *testing.T) {
	denied := map[string]string{}
	for _, role := range resourcesOf(t, configured, "AWS::IAM::Role") {
		match := regexp.MustCompile(`"Action":(\[[^]]*]),"Condition":\{"ArnEquals":\{"lambda:SourceFunctionArn".*?:function:staging-([a-z-]+)"`).FindStringSubmatch(flat(role.Properties))
		if match != nil {
			denied[match[2]] = match[1]
		}
	}
	if got := denied["argocd-register"]; !strings.Contains(got, "ec2:CreateNetworkInterface") {
		t.Errorf("argocd-register is denied only %s", got)
	}
	for _, pkg := range all.Packages() {
		for _, function := range pkg.Functions {
			for _, grant := range function.Grants {
				for _, action := range grant.Actions {
					if strings.Contains(denied[function.Name], flat(action)) {
						t.Errorf("%s is denied %s, which it needs", function.Name, action)
					}
				}
			}
		}
	}
}

func TestAlarmsReachTheTopic(t *testing.T) {
	silenceIsAnAlarm := map[string]bool{}
	for id, alarm := range resourcesOf(t, configured, "AWS::CloudWatch::Alarm") {
		name, _ := alarm.Properties["AlarmName"].(string)
		silenceIsAnAlarm[name] = alarm.Properties["TreatMissingData"] == "breaching"
		if period, _ := alarm.Properties["Period"].(float64); period > 86400 {
			t.Errorf("%s has a period of over a day", id)
		}
		if !strings.HasPrefix(flat(alarm.Properties["AlarmActions"]), `[{"Ref":"Alarms`) {
			t.Errorf("%s notifies %v", id, alarm.Properties["AlarmActions"])
		}
	}
	for name, want := range map[string]bool{"failed": false, "action-needed": false, "drift": false, "dead-letters": false, "sweep-missed": true, "janitor-failing": true} {
		if got, found := silenceIsAnAlarm["staging-"+name]; !found || got != want {
			t.Errorf("alarm %s: found = %t, fires on silence = %t", name, found, got)
		}
	}
	if policies := flat(resourcesOf(t, configured, "AWS::SNS::TopicPolicy")); !strings.Contains(policies, "cloudwatch.amazonaws.com") {
		t.Errorf("the topic does not let CloudWatch publish: %s", policies)
	}
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for want, props := range map[string]infra.ControlPlaneProps{
		`prefix "My_Muster"`:      {Prefix: "My_Muster"},
		`prefix "default"`:        {Prefix: "default"},
		"sweep interval 30s":      {SweepInterval: 30 * time.Second},
		`account "1234"`:          {SenderAccounts: []string{"1234"}},
		"member organization":     {MemberOrganization: "acme"},
		"describe-key":            {RetainedSigningKeyARN: "alias/muster-signing"},
		"of 31 days":              {LogRetentionDays: 31},
		`default tag "aws:team"`:  {DefaultTags: map[string]string{"aws:team": "a"}},
		`default tag "owners"`:    {DefaultTags: map[string]string{"owners": "ann, bob"}},
		`connection role "admin"`: {ConnectionRoleARNs: []string{"admin"}},
		"not an alias":            {EncryptionKey: awskms.Alias_FromAliasName(awscdk.NewStack(nil, nil, nil), new("Key"), new("alias/mine"))},
		"name its VPC":            {Network: &infra.Network{}},
	} {
		if err := props.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}

func TestMistakesInCDKJSONAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`{"encryptionKeyArn": "alias/mine"}`:                                          "encryptionKeyArn",
		`{"encryptionKeyArn": "arn:aws:kms:eu-west-1:111122223333:alias/mine"}`:       "encryptionKeyArn",
		`{"network": {"vpcId": "vpc-0a1b"}}`:                                          "subnetIds",
		`{"network": {"vpcId": "vpc-0a1b", "subnetIds": ["subnet-0a, subnet-0b"]}}`:   "is not an id",
		`{"network": {"vpcId": "vpc-0a1b", "subnetIds": ["subnet-0a", "subnet-0a"]}}`: "subnet-0a is given twice",
		`{"sweepMinutes": 0.5}`:                                                       "sweepMinutes",
	} {
		app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), Context: &map[string]any{"muster": settings}})
		if _, err := deployment.NewStack(app, snapshot.Unbuilt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %s", settings, err, want)
		}
	}
}
