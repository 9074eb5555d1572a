package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/scripts/internal/sandbox"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

func (a *app) sandboxCommand() *cobra.Command {
	var options sandbox.Options
	var logs bool
	cmd := &cobra.Command{
		Use:   "sandbox [-- COMMAND]",
		Short: "Run all of Muster on loopback, with no AWS account",
		Long: `Starts Muster with simulators for AWS, Argo CD, Rancher and Kubernetes, runs
COMMAND with variables that point at them, stops everything and exits with
COMMAND's code. Without one, it prints the variables and runs until interrupted.`,
		Example: `  muster sandbox -- bash
  muster sandbox -- sh -c 'muster apply -f fleet/ && muster list'
  muster sandbox --logs > sandbox.env   # then, in another shell: . ./sandbox.env`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if options.Prefix = a.prefix; logs {
				options.Log = a.env.Stderr
			}
			return a.runSandbox(cmd.Context(), options, command)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVar(&options.RealTime, "real-time", false, "let waits take as long as they would on AWS")
	cmd.Flags().BoolVar(&options.Latency, "latency", false, "delay each AWS call and hop by the time that is typical of it")
	cmd.Flags().BoolVar(&logs, "logs", false, "print the functions' logs to stderr")
	return cmd
}

func (a *app) runSandbox(ctx context.Context, options sandbox.Options, command []string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)
	defer signal.Stop(signals)

	folder, err := os.MkdirTemp("", "muster-sandbox")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer a.closeSandbox(s)
	env, err := sandboxEnv(s, folder)
	if err != nil {
		return err
	}
	if len(command) > 0 {
		if a.canAsk() {
			a.log.wrapped(cyan, "", "In the sandbox until "+command[0]+" exits. If you use the AWS CLI here, check that aws --version says 2: version 1 can call AWS itself.")
		}
		return a.runCommand(command, append(slices.DeleteFunc(os.Environ(), leadsToAWS), env...), signals)
	}
	a.printExports(env)
	a.log.line(plain, "The sandbox is running at %s. Set the variables above in another shell; Ctrl-C stops it.", s.URL)
	select {
	case <-signals:
	case <-ctx.Done():
	}
	return nil
}

func (a *app) closeSandbox(s *sandbox.Sandbox) {
	if err := s.Close(); err != nil {
		a.log.line(yellow, "While stopping the sandbox: %v", err)
	}
}

// leadsToAWS picks out a profile, a session token or an endpoint of the user's
// own, any of which could send a command to a real account.
func leadsToAWS(pair string) bool {
	return strings.HasPrefix(pair, "AWS_") && !strings.HasPrefix(pair, "AWS_PAGER=")
}

// sandboxEnv keeps the files that its variables name in folder.
func sandboxEnv(s *sandbox.Sandbox, folder string) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	caFile := filepath.Join(folder, "ca.pem")
	if err := errors.Join(os.WriteFile(caFile, []byte(sandbox.CA()), 0o600), os.Symlink(self, filepath.Join(folder, "muster"))); err != nil {
		return nil, err
	}
	direct := strings.Trim(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",") + ",127.0.0.1,localhost"
	return append(s.Env(),
		"SANDBOX_CA_FILE="+caFile, "MUSTER_PREFIX="+s.Prefix, "PATH="+folder+string(os.PathListSeparator)+os.Getenv("PATH"),
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"NO_PROXY="+strings.TrimPrefix(direct, ","), "no_proxy="+strings.TrimPrefix(direct, ","),
	), nil
}

func (a *app) printExports(env []string) {
	fmt.Fprintln(a.out, "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(a.out, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
}

// runCommand exits as a shell would.
func (a *app) runCommand(command, env []string, signals <-chan os.Signal) error {
	const notRun, bySignal = 127, 128
	var err error
	if command[0] == "muster" {
		if command[0], err = os.Executable(); err != nil {
			return err
		}
	}
	child := exec.Command(command[0], command[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = env, a.env.Stdin, a.env.Stdout, a.env.Stderr
	if err := child.Start(); err != nil {
		a.log.line(red, "Error: %v", err)
		return exitCode(notRun)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = child.Process.Signal(received) // it may have just ended
		case err := <-ended:
			if _, exited := errors.AsType[*exec.ExitError](err); !exited {
				return err
			}
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitCode(bySignal + status.Signal())
			}
			return exitCode(child.ProcessState.ExitCode())
		}
	}
}
