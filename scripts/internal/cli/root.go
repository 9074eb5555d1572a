// Package cli implements the muster command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
)

// Environment is what a command takes from its process.
type Environment struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// AWS, if nil, is loaded as the AWS CLI would load it.
	AWS *aws.Config
	// Prefix is the default of --prefix.
	Prefix string
}

// exitCode is an error that has already been reported.
type exitCode int

const (
	exitOK          exitCode = 0
	exitFailed      exitCode = 1
	exitDiffers     exitCode = 2
	exitWaiting     exitCode = 3
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func (c exitCode) err() error {
	if c == exitOK {
		return nil
	}
	return c
}

// worse lets a failure outrank anything else.
func (c exitCode) worse(other exitCode) exitCode {
	if c == exitFailed || other == exitFailed {
		return exitFailed
	}
	return max(c, other)
}

type app struct {
	env      Environment
	out, log screen
	kinds    resource.Kinds
	prefix   string
	profile  string
	format   format
	// These are the values of --note, --file-root and --show-hidden.
	note       string
	fileRoots  []string
	showHidden bool
}

// Run carries out one command line and gives its exit code.
func Run(ctx context.Context, args []string, env Environment) int {
	a := &app{env: env, out: newScreen(env.Stdout), log: newScreen(env.Stderr), kinds: catalog.Kinds(), format: asText}
	root := a.rootCommand()
	root.SetArgs(orEmpty(args))
	err := root.ExecuteContext(ctx)
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return int(code)
	}
	a.log.paragraph(red, "", "Error: "+strings.ReplaceAll(err.Error(), "\n\t", "\n  "))
	switch failure.AWSCode(err) {
	case "ResourceNotFoundException", "AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist":
		a.log.line(plain, "Is Muster deployed as %q in this account and region, and from this release? See --prefix, AWS_PROFILE and AWS_REGION.", a.prefix)
	case "AccessDenied", "AccessDeniedException":
		a.log.line(plain, "muster whoami shows which of Muster's policies you hold. Only the administrator's allows every command.")
	}
	return int(exitFailed)
}

// namesElsewhere is what Terraform, Pulumi and kubectl call each command.
var namesElsewhere = map[string][]string{
	"plan":    {"diff", "preview"},
	"apply":   {"create", "up", "update"},
	"delete":  {"destroy", "remove", "rm"},
	"get":     {"describe", "show", "output"},
	"list":    {"ls"},
	"ui":      {"console", "dashboard", "web"},
	"history": {"logs", "events"},
	"drift":   {"refresh"},
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "Keep CloudHSM clusters, Argo CD registrations and Rancher resources as declared",
		Long: `Muster keeps CloudHSM clusters, Argo CD registrations and Rancher resources as declared.

Exit codes: 0 done; 1 an error, a rejection or a failure; 2 a change or drift
was found; 3 something waits on a person, is paused or passed --timeout.`,
		Example: `  muster demo                         # the whole job, with no AWS account
  muster sandbox -- muster apply -f fleet/
  muster plan -f fleet/`,
		Version:       build().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if a.format == asMarkdown && cmd.Name() != "plan" {
				return errors.New("-o markdown is for muster plan; use text, json or yaml")
			}
			return nil
		},
	}
	root.SetIn(a.env.Stdin)
	root.SetOut(a.out)
	root.SetErr(a.log)
	root.SetFlagErrorFunc(flagError)
	flags := root.PersistentFlags()
	flags.StringVar(&a.prefix, "prefix", cmp.Or(a.env.Prefix, os.Getenv("MUSTER_PREFIX"), "muster"), "the deployment's `NAME`; also MUSTER_PREFIX")
	flags.StringVar(&a.profile, "profile", "", "the AWS profile's `NAME`; also AWS_PROFILE")
	flags.VarP(&a.format, "output", "o", "text, json or yaml; for plan also markdown")
	completeFlag(root, "output", "text", "json", "yaml", "markdown")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Documents", []*cobra.Command{a.validateCommand(), a.planCommand(), a.applyCommand(), a.approveCommand(), a.deleteCommand(), a.explainCommand(), a.schemaCommand()}},
		{"Resources", append([]*cobra.Command{a.statusCommand(), a.uiCommand(), a.getCommand(), a.listCommand(), a.waitCommand(), a.historyCommand(), a.auditCommand(), a.retryCommand(), a.rotateCommand(), a.driftCommand()}, a.pauseCommands()...)},
		{"Moving in and out", []*cobra.Command{a.migrateCommand(), a.importCommand(), a.lookupCommand(), a.exportCommand(), a.releaseCommand(), a.transferCommand()}},
		{"Administration", []*cobra.Command{a.whoAmICommand(), a.teamCommand(), a.connectCommand(), a.connectionsCommand(), a.disconnectCommand(), a.secretCommand(), a.deadLettersCommand(), a.doctorCommand(), a.smokeCommand()}},
		{"Without AWS", []*cobra.Command{a.demoCommand(), a.sandboxCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID, cmd.SuggestFor = group.title, namesElsewhere[cmd.Name()]
			a.fileRootFlag(cmd)
			a.noteFlag(cmd)
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

func (a *app) reader() resource.Reader {
	return resource.Reader{Kinds: a.kinds, Prefix: a.prefix, Stdin: a.env.Stdin, FileRoots: a.fileRoots}
}

// readDocuments refuses an empty result, which is more often a wrong path than a wish.
func (a *app) readDocuments(paths []string) ([]resource.Document, error) {
	docs, err := a.reader().ReadPaths(paths...)
	if err == nil && len(docs) == 0 {
		err = fmt.Errorf("there are no documents in %s, so nothing was done; of a folder, the .yaml, .yml and .json files are read", strings.Join(paths, ", "))
	}
	return docs, err
}

func (a *app) parseAddresses(args []string) ([]resource.Address, error) {
	var addresses []resource.Address
	seen := map[resource.Address]bool{}
	for _, arg := range args {
		address, err := a.reader().ParseAddress(arg)
		if err != nil {
			return nil, err
		}
		if !seen[address] {
			seen[address], addresses = true, append(addresses, address)
		}
	}
	return addresses, nil
}
