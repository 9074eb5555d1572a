// Command snapshot writes the template that the sandbox runs, and the plain ones for
// member accounts and activation instances. Run it from the module's root.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/muster/muster/infra"
	"github.com/muster/muster/infra/internal/snapshot"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "snapshot:", err)
		os.Exit(1)
	}
}

func run() error {
	defer jsii.Close()
	dir, err := os.MkdirTemp("", "muster-snapshot")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	app := snapshot.NewApp(dir)
	stack := snapshot.NewStack(app)
	plain := map[string]awscdk.Stack{
		snapshot.MemberPath:           infra.NewMemberStack(app, "Member"),
		snapshot.MemberEventsPath:     infra.NewMemberEventsStack(app, "MemberEvents"),
		snapshot.ActivationPath:       infra.NewActivationStack(app, "Activation"),
		snapshot.ActivationReaderPath: infra.NewActivationReaderStack(app, "ActivationReader"),
	}
	app.Synth(nil)
	for path, stack := range plain {
		template, err := snapshot.RenderMember(filepath.Join(dir, *stack.TemplateFile()))
		if err == nil {
			err = os.WriteFile(path, template, 0o644)
		}
		if err != nil {
			return err
		}
	}
	template, err := snapshot.Render(filepath.Join(dir, *stack.TemplateFile()))
	if err != nil {
		return err
	}
	return os.WriteFile(snapshot.Path, template, 0o644)
}
