//go:build e2e

// Package cdk_test runs the real cdk and aws CLIs, with no AWS account.
package cdk_test

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
)

const (
	root         = "../../../.."
	cdk          = "npx --yes aws-cdk@2 --no-notices"
	aslValidator = "asl-validator@4"
)

func TestMakeSynthNeedsNoAccountAndItsMachinesAreValid(t *testing.T) {
	out := t.TempDir()

	mustRun(t, root, "make", "synth", "CDK="+cdk+" --output "+out)

	resources := resourcesOf(t, out, "muster")
	checkFunctions(t, out, resources)
	var machines []string
	for _, resource := range resources {
		if resource.Type == "AWS::StepFunctions::StateMachine" {
			machines = append(machines, definitionOf(t, resource))
		}
	}
	if len(machines) != len(all.Systems()) {
		t.Fatalf("%d state machines, want one for each of %d systems", len(machines), len(all.Systems()))
	}
	for _, definition := range machines {
		if output, err := validate(t, definition); err != nil {
			t.Errorf("asl-validator: %v\n%s\n%s", err, output, definition)
		}
	}
	if _, err := validate(t, strings.Replace(machines[0], `"Next":"poll-state"`, `"Next":"nowhere"`, 1)); err == nil {
		t.Error("asl-validator passes a machine with a dangling Next, so it checks nothing")
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	output, err := run(t, root, "make", "synth", "CDK="+cdk+" --output "+t.TempDir()+` --context 'muster={"sweepMinuets":5}'`)

	if err == nil || !strings.Contains(output, `cdk.json: context.muster: json: unknown field "sweepMinuets"`) {
		t.Errorf("error = %v, output:\n%s", err, output)
	}
}

func TestAnotherProjectSynthesisesWithTheFunctions(t *testing.T) {
	project := t.TempDir()
	checkout, err := filepath.Abs(root)
	if err == nil {
		err = os.CopyFS(project, os.DirFS("testdata/outside"))
	}
	if err != nil {
		t.Fatal(err)
	}
	mustRun(t, project, "go", "mod", "init", "example.com/outside")
	mustRun(t, project, "go", "mod", "edit", "-replace", "github.com/muster/muster="+checkout)
	mustRun(t, project, "go", "mod", "tidy")

	mustRun(t, project, append(strings.Fields(cdk), "synth", "--quiet", "--app", "go run .")...)

	out := filepath.Join(project, "cdk.out")
	checkFunctions(t, out, resourcesOf(t, out, "platform"))
	if got := resourcesOf(t, out, "payments")["Hsm"].Type; got != "Custom::Muster" {
		t.Errorf("the HSM cluster's type is %q", got)
	}
}

type resource struct {
	Type       string
	Properties struct {
		Code             struct{ S3Key string }
		Environment      struct{ Variables map[string]any }
		DefinitionString struct {
			Join []json.RawMessage `json:"Fn::Join"`
		}
	}
}

func resourcesOf(t *testing.T, assembly, stack string) map[string]resource {
	t.Helper()
	var template struct{ Resources map[string]resource }
	raw, err := os.ReadFile(filepath.Join(assembly, stack+".template.json"))
	if err == nil {
		err = json.Unmarshal(raw, &template)
	}
	if err != nil {
		t.Fatal(err)
	}
	return template.Resources
}

// checkFunctions finds each function's binary among the assets.
func checkFunctions(t *testing.T, assembly string, resources map[string]resource) {
	t.Helper()
	assets := map[any]string{}
	for _, resource := range resources {
		assets[resource.Properties.Environment.Variables[functions.EnvFunction]] = strings.TrimSuffix(resource.Properties.Code.S3Key, ".zip")
	}
	for _, pkg := range all.Packages() {
		asset := assets[pkg.Functions[0].Name]
		for _, function := range pkg.Functions {
			if assets[function.Name] != asset {
				t.Errorf("%s does not share the binary of %s", function.Name, pkg.Main)
			}
		}
		raw, err := os.ReadFile(filepath.Join(assembly, "asset."+asset, "bootstrap"))
		if err != nil {
			t.Fatal(err)
		}
		binary, err := elf.NewFile(bytes.NewReader(raw))
		if err != nil {
			t.Fatal(err)
		}
		if binary.Machine != elf.EM_AARCH64 || binary.Section(".symtab") != nil || binary.Section(".interp") != nil || !bytes.Contains(raw, []byte(pkg.Main)) {
			t.Errorf("the asset of %s is not that package as a stripped, static arm64 binary", pkg.Main)
		}
		t.Logf("%s: %.1f MB", pkg.Main, float64(len(raw))/1e6)
	}
}

// definitionOf puts a function's ARN where the template refers to one.
func definitionOf(t *testing.T, machine resource) string {
	t.Helper()
	var parts []any
	if err := json.Unmarshal(machine.Properties.DefinitionString.Join[1], &parts); err != nil {
		t.Fatal(err)
	}
	var definition strings.Builder
	for _, part := range parts {
		text, isText := part.(string)
		if !isText {
			text = "arn:aws:lambda:eu-west-1:111122223333:function:step"
		}
		definition.WriteString(text)
	}
	return definition.String()
}

func validate(t *testing.T, definition string) (string, error) {
	t.Helper()
	return run(t, root, "npx", "--yes", aslValidator, "--json-definition", definition)
}

// run hides any credentials, so that the CLI has no account to call.
func run(t *testing.T, dir string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") }),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "CDK_DISABLE_CLI_TELEMETRY=true")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustRun(t *testing.T, dir string, args ...string) {
	t.Helper()
	if output, err := run(t, dir, args...); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
}
