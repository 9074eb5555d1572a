// Command snapshot writes the template that the sandbox runs, and the one for
// member accounts. Run it from the module's root.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
	member := infra.NewMemberStack(app, "Member")
	events := infra.NewMemberEventsStack(app, "MemberEvents")
	app.Synth(nil)
	template, err := snapshot.Render(filepath.Join(dir, *stack.TemplateFile()))
	if err != nil {
		return err
	}
	memberTemplate, err := snapshot.RenderMember(filepath.Join(dir, *member.TemplateFile()))
	if err != nil {
		return err
	}
	eventsTemplate, err := snapshot.RenderMember(filepath.Join(dir, *events.TemplateFile()))
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(snapshot.MemberEventsPath, eventsTemplate, 0o644), os.WriteFile(snapshot.Path, template, 0o644), os.WriteFile(snapshot.MemberPath, memberTemplate, 0o644))
}
