package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

const anyNumber = 1 << 30

// arguments checks how many there are without repeating them, as one may be a
// secret that was meant for stdin.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("too many arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// insteadOfFlag answers flags that people bring from other tools.
var insteadOfFlag = map[string]string{
	"dry-run":  "muster plan shows what apply would do",
	"region":   "set AWS_REGION, or pick a profile with --profile",
	"token":    "muster connect takes --token-file FILE, which keeps the token out of the shell's history",
	"insecure": "verification cannot be turned off; muster connect takes the server's CA with --ca-file FILE",
}

func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if advice, known := insteadOfFlag[unknown.GetSpecifiedName()]; known {
			return fmt.Errorf("%w; %s", err, advice)
		}
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "duration" {
		return fmt.Errorf("--%s takes a number with a unit, such as 90s, 30m or 2h, and not %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

func fileFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVarP(paths, "file", "f", nil, "the `PATH` of a file or folder, or - for stdin; may be repeated")
}

// fileRootFlag goes with -f, on any command that has it.
func (a *app) fileRootFlag(cmd *cobra.Command) {
	if cmd.Flags().Lookup("file") != nil {
		cmd.Flags().StringArrayVar(&a.fileRoots, "file-root", nil, "let fromFile and links reach into `DIR`, outside the repository or folder; may be repeated")
	}
}

// writingCommands are those that take --note.
var writingCommands = []string{"apply", "approve", "delete", "retry", "rotate", "release", "transfer", "pause", "resume", "drift", "connect", "disconnect", "migrate", "set", "remove"}

func (a *app) noteFlag(cmd *cobra.Command) {
	if slices.Contains(writingCommands, cmd.Name()) {
		cmd.Flags().StringVar(&a.note, "note", "", "a `TEXT` for the audit log, such as a ticket or a pull request")
	}
	for _, below := range cmd.Commands() {
		a.noteFlag(below)
	}
}

// requireFiles adds -f, and takes arguments as more paths so that -f *.yaml works.
func requireFiles(cmd *cobra.Command, paths *[]string) {
	fileFlag(cmd, paths)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *paths = append(*paths, args...); len(*paths) == 0 && !cmd.Flags().Changed("plan") {
			return fmt.Errorf("name the documents with -f; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// allowance is the value of --allow.
type allowance []string

func (a *allowance) String() string { return strings.Join(*a, ",") }
func (a *allowance) Type() string   { return "names" }

func (a *allowance) Set(text string) (err error) {
	*a, err = resource.ParseAllow(append(*a, strings.Split(text, ",")...))
	return err
}

func (a *allowance) flag(cmd *cobra.Command) {
	cmd.Flags().Var(a, "allow", "do not hold a change for the consequence `NAME`, this once; may be repeated")
	completeFlag(cmd, "allow", events.Consequences()...)
}

// waiting is how long a command follows its requests.
type waiting struct {
	timeout time.Duration
	noWait  bool
}

// timeToCompare is how long an apply may spend on its unchanged documents' objects.
func (p *waiting) timeToCompare() time.Duration {
	if p.noWait {
		return min(p.timeout, 10*time.Second)
	}
	return p.timeout
}

func (p *waiting) timeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&p.timeout, "timeout", time.Hour, "stop following after this long; the work goes on")
}

func (p *waiting) flags(cmd *cobra.Command) {
	p.timeoutFlag(cmd)
	cmd.Flags().BoolVar(&p.noWait, "no-wait", false, "return once the requests are taken")
}

func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func (a *app) completeKind(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.DeleteFunc(a.kinds.Names(), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeAddress(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	var addresses []string
	if d, err := a.open(ctx, apiv1.Reader); err == nil {
		page, _ := d.list(ctx, apiv1.List, apiv1.ListRequest{Prefix: typed}) // a prompt has no place for an error
		for _, r := range page.Resources {
			addresses = append(addresses, string(r.Address()))
		}
	}
	return addresses, cobra.ShellCompDirectiveNoFileComp
}
