//go:build e2e

package cloudhsm_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/encode"
)

const (
	subnets  = `["subnet-0a1b2c3d","subnet-0e4f5a6b"]`
	instance = "i-0a1b2c3d4e5f60718"
)

// deploy plays CloudFormation's part for a template, and checks the attributes that its outputs read.
func deploy(t *testing.T, text []byte) {
	var template struct {
		Resources map[string]struct {
			Type       string
			Properties map[string]any
		}
		Outputs map[string]struct{ Value map[string][]string }
	}
	check(t, json.Unmarshal(text, &template))
	w, attributes := sandboxtest.New(t), map[string]map[string]string{}
	refs := strings.NewReplacer(`{"Ref":"Cluster"}`, `"cloudhsm.Cluster/payments"`, `{"Ref":"SubnetIds"}`, subnets, `{"Ref":"InstanceId"}`, strconv.Quote(instance))
	for _, id := range []string{"Cluster", "Tokenizer", "KeyStore"} {
		resource := template.Resources[id]
		if token := string(encode.JSON(resource.Properties["ServiceToken"])); !strings.Contains(token, ":function:muster-custom-resource") {
			t.Errorf("the service token of %s is %s", id, token)
		}
		delete(resource.Properties, "ServiceToken")
		w.Invoke(functions.CustomResource, map[string]any{
			"RequestType": "Create", "RequestId": id, "StackId": "payments", "LogicalResourceId": id, "ResponseURL": w.ResponseURL(id),
			"ResourceType": resource.Type, "ResourceProperties": json.RawMessage(refs.Replace(string(encode.JSON(resource.Properties)))),
		}, nil)
		var answer struct {
			Status, Reason string
			Data           map[string]string
		}
		if check(t, json.Unmarshal([]byte(w.AwaitResponse(id)), &answer)); answer.Status != "SUCCESS" {
			t.Fatalf("%s: %s", id, answer.Reason)
		}
		attributes[id] = answer.Data
	}
	for name, start := range map[string]string{"PasswordArn": "arn:aws:secretsmanager:", "CustomKeyStoreId": "cks-"} {
		if from := template.Outputs[name].Value["Fn::GetAtt"]; !strings.HasPrefix(attributes[from[0]][from[1]], start) {
			t.Errorf("the output %s is %q", name, attributes[from[0]][from[1]])
		}
	}
}

func copyOf(t *testing.T, example string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "infra/examples", example))))
	return dir
}

func TestTheTypeScriptExampleDeploys(t *testing.T) {
	dir := copyOf(t, "typescript")
	env := append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "CDK_DISABLE_CLI_TELEMETRY=true")
	run(t, dir, env, "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
	run(t, dir, env, "npx", "cdk", "synth", "--quiet", "--no-notices")
	template, err := os.ReadFile(filepath.Join(dir, "cdk.out", "Payments.template.json"))
	check(t, err)
	deploy(t, template)
}

func TestTheTerraformExampleDeploys(t *testing.T) {
	prefix, err := servers.Install(t.Context(), "opentofu")
	check(t, err)
	dir, tofu := copyOf(t, "terraform"), filepath.Join(prefix, "bin", "tofu")
	run(t, dir, nil, tofu, "fmt", "-check", "-diff")
	// The template needs no provider.
	check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`output "template" { value = local.template }`), 0o600))
	run(t, dir, nil, tofu, "apply", "-auto-approve", "-var", "subnet_ids="+subnets, "-var", "instance_id="+instance)
	run(t, dir, nil, "sh", "-c", `"$0" output -raw template > template.json`, tofu)
	template, err := os.ReadFile(filepath.Join(dir, "template.json"))
	check(t, err)
	deploy(t, template)
}
