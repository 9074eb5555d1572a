package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/console"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

// serving is how the console is served.
type serving struct {
	port   int
	noOpen bool
	plan   string
}

func (s *serving) flags(cmd *cobra.Command) {
	cmd.Flags().IntVar(&s.port, "port", 0, "the console's port `N` on 127.0.0.1 (default: any that is free)")
	cmd.Flags().BoolVar(&s.noOpen, "no-open", false, "print the console's URL, and open no browser")
}

func (a *app) uiCommand() *cobra.Command {
	var s serving
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open a read-only console in your browser",
		Long: `Serves the console on loopback until Ctrl-C. It reads through the API with your
credentials, so it shows what you may see. Its URL holds a key: keep it to yourself.`,
		Example: `  muster ui
  muster ui --plan fleet.plan
  muster ui --port 8080 --no-open`,
		Args: arguments(0, 0),
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, stopSignals...)
			defer stop()
			return a.serveConsole(ctx, d, s)
		}),
	}
	s.flags(cmd)
	cmd.Flags().StringVar(&s.plan, "plan", "", "also show the plan that is saved in this `FILE`")
	return cmd
}

func (a *app) serveConsole(ctx context.Context, d *deployment, s serving) (err error) {
	if s.port < 0 || s.port > 65535 {
		return errors.New("--port takes a number from 1 to 65535")
	}
	o := console.Options{API: consoleAPI{d}, Deployment: d.prefix, Port: s.port}
	if s.plan != "" {
		o.Plan = func() (console.Plan, error) { return a.planForConsole(s.plan) }
		if _, err := o.Plan(); err != nil {
			return err
		}
	}
	if o.Caller, err = call(ctx, d, apiv1.WhoAmI, apiv1.None{}); err != nil {
		return err
	}
	// A reader's role may be in a team for its plans, and still reads everything.
	if o.Caller.Level != apiv1.Team {
		o.Caller.Team = ""
	}
	c, err := console.Listen(o)
	if err != nil {
		return err
	}
	if err := a.print(map[string]string{"url": c.URL()}, func() { a.out.line(cyan, "%s", c.URL()) }); err != nil {
		return err
	}
	a.log.wrapped(plain, "", "The console is at this URL until Ctrl-C. The key in it lets anyone on this machine see what you see.")
	if !s.noOpen {
		if err := openBrowser(c.LaunchURL()); err != nil {
			a.log.wrapped(yellow, "", fmt.Sprintf("Open it yourself, as no browser could be started: %v", err))
		}
	}
	return c.Serve(ctx)
}

func openBrowser(url string) error {
	opener := os.Getenv("BROWSER")
	if opener == "" {
		if opener = "xdg-open"; runtime.GOOS == "darwin" {
			opener = "open"
		}
	}
	browser := exec.Command(opener, url)
	if err := browser.Start(); err != nil {
		return err
	}
	go func() { _ = browser.Wait() }() // some stay for as long as their window
	return nil
}

type consoleAPI struct{ *deployment }

func (c consoleAPI) Status(ctx context.Context, req apiv1.StatusRequest) (apiv1.Overview, error) {
	return call(ctx, c.deployment, apiv1.Status, req)
}

func (c consoleAPI) Get(ctx context.Context, address resource.Address) (apiv1.Detail, error) {
	return call(ctx, c.deployment, apiv1.Get, apiv1.GetRequest{Address: address})
}

func (c consoleAPI) Audit(ctx context.Context, address resource.Address) ([]apiv1.Entry, error) {
	return c.audit(ctx, apiv1.AuditRequest{Address: address})
}

func (a *app) planForConsole(path string) (console.Plan, error) {
	saved, err := a.loadPlan(path)
	if err != nil {
		return console.Plan{}, err
	}
	// Of a document, the fold needs only that there is one, and whether it imports.
	s := &prepared{byAddress: map[resource.Address]*resource.Document{}}
	for _, p := range saved.Plan {
		if p.Review.Document != "" {
			s.byAddress[p.Address] = &resource.Document{}
		}
	}
	for _, address := range saved.Imports {
		s.byAddress[address] = &resource.Document{Import: string(address)}
	}
	plan := console.Plan{Summary: summary(saved.Plan, s), Command: shell.Command("muster", "apply", "--plan", path), SavedAt: saved.CreatedAt, Planned: saved.Plan}
	for _, f := range foldPlan(saved.Plan, s) {
		lines, varied := f.lines()
		change := console.Change{Verb: f.word, Kind: f.kind, Each: f.memberLines(varied), Names: f.memberLines(nil)}
		for _, line := range lines[1:] {
			sign, text, _ := strings.Cut(line, " ")
			change.Lines = append(change.Lines, console.Line{Sign: sign, Text: strings.TrimSpace(text)})
		}
		plan.Changes = append(plan.Changes, change)
	}
	return plan, nil
}
