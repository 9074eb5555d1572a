package infra_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/muster/muster/infra"
)

func mustHold(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %s: %s", what, part, text)
		}
	}
}

func TestAnActivationInstanceIsTaggedAndReadsOnlyThePasswordTaggedForIt(t *testing.T) {
	mustHold(t, "the instance", flat(resourcesOf(t, embedded, "AWS::EC2::Instance")),
		`{"Key":"muster.dev/activation","Value":"embedded"}`, "cloudhsm-cli-5.", "sha256sum -c", `"HttpTokens":"required"`)
	mustHold(t, "its policy", flat(resourcesOf(t, embedded, "AWS::IAM::Policy")),
		`:secret:embedded/outputs/cloudhsm/",{"Ref":"AWS::AccountId"},"/*/admin-password-??????"`, "kms:Decrypt",
		`"StringEquals":{"aws:ResourceTag/muster.dev/reader":{"Ref":`)
}

func TestAMembersInstanceReadsThroughARoleThatSeesOnlyItsAccount(t *testing.T) {
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())})
	inMember, atHome := awscdk.NewStack(app, new("InMember"), nil), awscdk.NewStack(app, new("AtHome"), nil)
	infra.NewActivationInstance(inMember, "Activation", infra.ActivationInstanceProps{
		Vpc: awsec2.NewVpc(inMember, new("Vpc"), &awsec2.VpcProps{MaxAzs: new(1.0)}), ControlPlaneAccount: "111122223333",
	})
	const instanceRole = "arn:aws:iam::444455556666:role/activation"
	infra.NewActivationReader(atHome, "Reader", infra.ActivationReaderProps{MemberAccount: "444455556666", InstanceRoleARNs: []string{instanceRole}})
	built := app.Synth(nil)

	instance := flat(built.GetStackByName(inMember.StackName()).Template())
	mustHold(t, "the member's stack", instance, `:iam::111122223333:role/muster-activation-",{"Ref":"AWS::AccountId"}`)
	if strings.Contains(instance, "secretsmanager:") {
		t.Error("the member's instance has rights to secrets of its own")
	}
	mustHold(t, "the reader", flat(built.GetStackByName(atHome.StackName()).Template()),
		`"RoleName":"muster-activation-444455556666"`, `"aws:PrincipalArn":["`+instanceRole+`"]`,
		":secret:muster/outputs/cloudhsm/444455556666/*/admin-password-??????",
		`"aws:userid":"*:${sts:RoleSessionName}"`, `"aws:userid":"*:${aws:ResourceTag/muster.dev/reader}"`)
}

func TestThePlainTemplatesNeedNoBootstrapAndLendNoHistory(t *testing.T) {
	host, reader := flat(readJSON[any](t, "activation-instance.json")), flat(readJSON[any](t, "activation-reader.json"))
	mustHold(t, "the instance's template", host, `{"Key":"muster.dev/activation","Value":{"Ref":"Prefix"}}`, `"SubnetId":{"Ref":"SubnetId"}`,
		`"Condition":"MusterAccountGiven"`, "/*/crypto-user-password-??????", "sha256sum -c")
	mustHold(t, "the reader's template", reader, `"aws:PrincipalArn":{"Ref":"InstanceRoleArns"}`, `"Condition":"EncryptionKeyArnGiven"`)
	for _, unwanted := range []string{"BootstrapVersion", "AvailabilityZone", "history"} {
		if strings.Contains(host+reader, unwanted) {
			t.Errorf("a template has %s", unwanted)
		}
	}
}
