package infra_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/muster/muster/infra"
	"github.com/muster/muster/infra/examples/eks"
	"github.com/muster/muster/infra/internal/deployment"
	"github.com/muster/muster/infra/internal/snapshot"
	"github.com/muster/muster/shared/cloudhsm"
)

// The stacks of the one synthesis that all these tests read.
const (
	defaults = "Muster"
	// configured comes from settings as in cdk.json, and takes up a retained table and key.
	configured = "staging"
	// embedded is a control plane in a user's stack, beside its key and a resource.
	embedded         = "Embedded"
	member           = "Member"
	memberEvents     = "MemberEvents"
	activationHost   = "Activation"
	activationReader = "ActivationReader"
	example          = "Example"
)

const retainedKey = "arn:aws:kms:eu-west-1:111122223333:key/11111111-2222-3333-4444-555555555555"

var assembly string

func TestMain(m *testing.M) {
	var err error
	if assembly, err = os.MkdirTemp("", "muster-infra"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(assembly) }()
	defer jsii.Close()
	synthesise()
	m.Run()
}

func allSettings() map[string]any {
	return map[string]any{
		"prefix": configured, "sweepMinutes": 1440, "defaultTags": map[string]string{"team": "platform"}, "logRetentionDays": "365",
		"senderAccounts": []string{"444455556666"}, "memberAccounts": []string{"777788889999"}, "memberOrganization": "o-a1b2c3d4e5",
		"retainedSigningKeyArn": retainedKey, "connectionRoleArns": []string{"arn:aws:iam::*:role/staging-member-*"},
		"encryptionKeyArn": "arn:aws:kms:eu-west-1:111122223333:key/99999999-2222-3333-4444-555555555555",
		"network":          map[string]any{"vpcId": "vpc-0a1b2c3d", "subnetIds": []string{"subnet-0a1b2c3d", "subnet-0e4f5a6b"}},
	}
}

func synthesise() {
	app := snapshot.NewApp(assembly)
	app.Node().SetContext(new("muster"), allSettings())
	fromSettings, err := deployment.NewStack(app, snapshot.Unbuilt)
	if err != nil {
		panic(err)
	}
	for _, stack := range []awscdk.Stack{snapshot.NewStack(app), fromSettings, newEmbedded(app), infra.NewMemberStack(app, member), infra.NewMemberEventsStack(app, memberEvents),
		infra.NewActivationStack(app, activationHost), infra.NewActivationReaderStack(app, activationReader)} {
		awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(&cdknag.NagPackProps{
			ReportFormats: &[]cdknag.NagReportFormat{cdknag.NagReportFormat_JSON},
		}), nil)
	}
	eks.NewStack(app, example)
	app.Synth(nil)
}

func newEmbedded(app awscdk.App) awscdk.Stack {
	stack := awscdk.NewStack(app, new(embedded), nil)
	key := awskms.NewKey(stack, new("Key"), &awskms.KeyProps{EnableKeyRotation: new(true)})
	plane := infra.NewControlPlane(stack, "Muster", infra.ControlPlaneProps{Prefix: "embedded", EncryptionKey: key, SenderAccounts: []string{"444455556666"}, Code: snapshot.Unbuilt})
	subnets := awscdk.NewCfnParameter(stack, new("Subnets"), &awscdk.CfnParameterProps{Type: new("CommaDelimitedList")}).ValueAsList()
	activation := infra.NewActivationInstance(stack, "Activation", infra.ActivationInstanceProps{
		Prefix: "embedded", EncryptionKey: key,
		Vpc: awsec2.Vpc_FromVpcAttributes(stack, new("Vpc"), &awsec2.VpcAttributes{
			VpcId: new("vpc-0a1b2c3d"), AvailabilityZones: &[]*string{awscdk.Fn_Select(new(0.0), awscdk.Fn_GetAzs(nil))},
			PrivateSubnetIds: jsii.Strings("subnet-0a1b2c3d"), PrivateSubnetRouteTableIds: jsii.Strings("rtb-0a1b2c3d"),
		}),
	})
	cluster := infra.NewHsmCluster(stack, "Payments", infra.HsmClusterProps{
		Options: infra.Options{Name: "payments", ControlPlane: plane},
		Spec: cloudhsm.Spec{
			HsmType: "hsm2m.medium", Mode: "FIPS", SubnetIDs: infra.Strings(subnets), HsmCount: new(1),
			Activation: &cloudhsm.Activation{InstanceID: activation.InstanceID},
		},
	})
	for i, output := range []*string{cluster.CSR(), cluster.SecurityGroupID(), cluster.TrustAnchor(), cluster.AdminPasswordARN()} {
		awscdk.NewCfnOutput(stack, new(fmt.Sprint("Output", i)), &awscdk.CfnOutputProps{Value: output})
	}
	return stack
}

type template struct {
	Resources map[string]templateResource
	Outputs   map[string]struct{ Value json.RawMessage }
}

type templateResource struct {
	Type, DeletionPolicy string
	DependsOn            []string
	Properties           map[string]any
}

func templateFile(stack string) string { return filepath.Join(assembly, stack+".template.json") }

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	raw, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// resourcesOf gives a stack's resources of one type, by logical id.
func resourcesOf(t *testing.T, stack, resourceType string) map[string]templateResource {
	t.Helper()
	found := map[string]templateResource{}
	for id, resource := range readJSON[template](t, templateFile(stack)).Resources {
		if resource.Type == resourceType {
			found[id] = resource
		}
	}
	return found
}

// flat is a value as compact JSON with sorted keys.
func flat(value any) string {
	raw, _ := json.Marshal(value)
	return string(raw)
}
