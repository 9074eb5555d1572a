package infra_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"

	"github.com/muster/muster/infra"
)

func TestDocumentsAreCheckedAtSynthesis(t *testing.T) {
	type spec = map[string]any
	stack := awscdk.NewStack(nil, nil, nil)
	token := *awscdk.NewCfnParameter(stack, new("Text"), nil).ValueAsString()
	number := *awscdk.NewCfnParameter(stack, new("Count"), &awscdk.CfnParameterProps{Type: new("Number")}).ValueAsNumber()
	named := infra.Options{Name: "a"}
	hsm := func(s spec) infra.ResourceProps {
		return infra.ResourceProps{Options: named, Kind: "cloudhsm.Cluster", Spec: s}
	}
	registration := func(options infra.Options, bearerToken any) infra.ResourceProps {
		return infra.ResourceProps{Options: options, Kind: "argocd.Cluster", Spec: spec{"server": token, "config": spec{"bearerToken": bearerToken}}}
	}
	secret := spec{"fromSecret": "muster/inputs/a"}
	for name, c := range map[string]struct {
		props  infra.ResourceProps
		output string
		want   string
	}{
		"tokens":                        {props: hsm(spec{"HsmType": token, "mode": token, "subnetIds": []string{token}, "hsmCount": number})},
		"tokens for name and secret":    {props: registration(infra.Options{Name: token}, spec{"fromSecret": token})},
		"token for the prefix":          {props: registration(infra.Options{Name: "a", Prefix: token}, secret)},
		"allow and movedFrom":           {props: registration(infra.Options{Name: "a", Allow: []string{"deleteWorkloads"}, MovedFrom: "argocd.Cluster/b"}, secret)},
		"unknown consequence":           {props: registration(infra.Options{Name: "a", Allow: []string{"all"}}, secret), want: "allow"},
		"misspelt property":             {props: hsm(spec{"hsmTyp": token, "subnetIds": []string{token}}), want: "hsmType"},
		"bad value beside a token":      {props: hsm(spec{"hsmType": "hsm2m.medium", "mode": "FIPS", "subnetIds": []string{token}, "hsmCount": -1}), want: "hsmCount"},
		"literal secret":                {props: registration(named, "hunter2"), want: "bearerToken"},
		"token for a secret's value":    {props: registration(named, token), want: "bearerToken"},
		"another deployment's secret":   {props: registration(infra.Options{Name: "a", Prefix: "other"}, secret), want: "other/inputs/"},
		"unknown kind":                  {props: infra.ResourceProps{Options: named, Kind: "argocd.Clustr"}, want: "argocd.Cluster"},
		"unknown output":                {props: registration(named, secret), output: "info.version", want: "no output"},
		"timeout beyond CloudFormation": {props: registration(infra.Options{Name: "a", ServiceTimeout: 2 * time.Hour}, secret), want: "ServiceTimeout"},
	} {
		resource := infra.NewResource(stack, name, c.props)
		if c.output != "" {
			resource.Output(c.output)
		}

		got := strings.Join(infra.Strings(resource.Construct.Node().Validate()), "\n")

		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: problems = %q, want %q", name, got, c.want)
		}
	}
}

func TestResourceBesideItsControlPlaneWaitsForAllOfIt(t *testing.T) {
	stack := readJSON[template](t, templateFile(embedded))
	payments := stack.Resources["Payments"]
	if len(payments.DependsOn) != 1 {
		t.Fatalf("each resource adds %d dependencies to the template, want the door alone", len(payments.DependsOn))
	}
	door := stack.Resources[payments.DependsOn[0]]
	for id := range stack.Resources {
		if strings.HasPrefix(id, "Muster") && id != payments.DependsOn[0] && !strings.Contains(flat(door), `"`+id+`"`) {
			t.Errorf("%s could be removed before the resource that needs it", id)
		}
	}
	for _, want := range []string{`:function:embedded-custom-resource"`, `"subnetIds":{"Ref":"Subnets"}`, `"kind":"cloudhsm.Cluster"`} {
		if got := flat(payments.Properties); payments.Type != "Custom::Muster" || !strings.Contains(got, want) {
			t.Errorf("%s %s lacks %s", payments.Type, got, want)
		}
	}
	if got := flat(stack.Outputs["Output0"].Value); got != `{"Fn::GetAtt":["Payments","clusterCertificates.clusterCsr"]}` {
		t.Errorf("the CSR's token is %s", got)
	}
}

func TestExampleRegistersItsEKSClusterWithBothSystems(t *testing.T) {
	const access = `"access":{"eks":{"clusterName":{"Ref":"Cluster"}}}`
	resources := resourcesOf(t, example, "Custom::Muster")
	for id, want := range map[string]string{
		"InArgoCD": access, "InRancher": access, "Checkout": `"clusterId":{"fromResource":{"Ref":"InRancher"},"output":"id"}`,
	} {
		if got := flat(resources[id].Properties["spec"]); !strings.Contains(got, want) {
			t.Errorf("%s has the spec %s, want %s in it", id, got, want)
		}
	}
}

func TestChartValuesGoIntoATemplateAsText(t *testing.T) {
	stack := awscdk.NewStack(nil, nil, nil)
	values := map[string]any{"enabled": false}
	infra.NewResource(stack, "App", infra.ResourceProps{Options: infra.Options{Name: "a"}, Kind: "rancher.AppV2", Spec: map[string]any{
		"clusterId": "c", "namespace": "n", "repoName": "r", "chartName": "c", "values": values,
	}})

	if got, want := flat(assertions.Template_FromStack(stack, nil).ToJSON()), `"values":"{\"enabled\":false}"`; !strings.Contains(got, want) {
		t.Errorf("%s lacks %s", got, want)
	}
}
