// Package snapshot makes the template that the sandbox runs.
package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/infra"
)

// Path is where the snapshot is kept, from the module's root.
const Path = "scripts/internal/sandbox/template.json"

// NewApp makes an app that writes only templates, into dir.
func NewApp(dir string) awscdk.App {
	return awscdk.NewApp(&awscdk.AppProps{
		Outdir:             &dir,
		AnalyticsReporting: new(false),
		StackTraces:        new(false),
		TreeMetadata:       new(false),
	})
}

// NewStack declares a deployment with default settings, whose prefix is a parameter.
func NewStack(app awscdk.App) awscdk.Stack {
	stack := awscdk.NewStack(app, new("Muster"), &awscdk.StackProps{
		Synthesizer: awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: new(false)}),
	})
	prefix := awscdk.NewCfnParameter(stack, new("Prefix"), &awscdk.CfnParameterProps{Default: infra.DefaultPrefix})
	// The CDK leaves the id Default out of logical ids.
	infra.NewControlPlane(stack, "Default", infra.ControlPlaneProps{Prefix: *prefix.ValueAsString(), Code: Unbuilt})
	return stack
}

// Unbuilt is code whose key is the main package's path.
func Unbuilt(scope constructs.Construct, main string) awslambda.Code {
	return awslambda.Code_FromBucket(awss3.Bucket_FromBucketName(scope, &main, new("unbuilt")), &main, nil)
}

// Render lays a synthesised template out so that a change shows as a few lines.
func Render(templateFile string) ([]byte, error) {
	raw, err := os.ReadFile(templateFile)
	if err != nil {
		return nil, err
	}
	var template struct {
		Parameters map[string]any
		Resources  map[string]map[string]any
	}
	if err := json.Unmarshal(raw, &template); err != nil {
		return nil, fmt.Errorf("read %s: %w", templateFile, err)
	}
	resources := map[string]any{}
	for id, resource := range template.Resources {
		delete(resource, "Metadata")
		resources[id] = resource
	}
	return []byte(layOut(map[string]any{"Parameters": template.Parameters, "Resources": resources}, "") + "\n"), nil
}

// longestLine leaves room for an ARN spelled as Fn::Join.
const longestLine = 240

func layOut(value any, indent string) string {
	line := compact(value)
	if len(line) <= longestLine {
		return line
	}
	var parts []string
	inner := indent + " "
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, inner+compact(key)+": "+layOut(value[key], inner))
		}
	case []any:
		for _, item := range value {
			parts = append(parts, inner+layOut(item, inner))
		}
	default:
		return line
	}
	return line[:1] + "\n" + strings.Join(parts, ",\n") + "\n" + indent + line[len(line)-1:]
}

func compact(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // The value was decoded from JSON.
	}
	return strings.TrimSpace(out.String())
}
