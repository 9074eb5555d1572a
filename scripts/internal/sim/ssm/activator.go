package ssm

import (
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
)

// Activator plays an instance with cloudhsm-cli. It reads a script and never
// runs it: anything on the machine can reach the sandbox's port, and must not
// get a shell by that.
type Activator struct {
	HSM        *cloudhsm.Simulator
	ReadSecret func(at sim.Caller, q SecretQuery) (Secret, error)

	// mu is the scripts' lock.
	mu     sync.Mutex
	logins map[string]*logins
}

// SecretQuery is a read by an instance, through Role if that is not empty.
type SecretQuery struct{ ARN, Role, Version, Stage string }

// Secret is one version of a secret.
type Secret struct{ Version, Text string }

var (
	assignment    = regexp.MustCompile(`(?m)^([a-z_]+)='([^']*)'$`)
	typedAddress  = regexp.MustCompile(`configure-cli\s+-a\s+['"]?([0-9.]+)`)
	typedPassword = regexp.MustCompile(`cloudhsm-cli\s+cluster\s+activate\s+--password[\s=]+['"]?([^\s'"]+)`)
)

// Run understands Muster's scripts by the variables that they set, and the two
// commands that a person would type.
func (a *Activator) Run(at sim.Caller, script string) Result {
	address, password := typedAddress.FindStringSubmatch(script), typedPassword.FindStringSubmatch(script)
	if address != nil && password != nil {
		// A person has put the anchor in place beforehand.
		return reply(a.HSM.Activate(at, address[1], a.HSM.AnchorAt(at.Account, at.Region, address[1]), password[1]))
	}
	set := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(script, -1) {
		set[match[1]] = match[2]
	}
	if set["task"] != "" {
		return a.runUserScript(at, set)
	}
	if password == nil || set["password_secret"] == "" {
		return Result{ExitCode: 127, Stderr: "the simulated instance knows only: configure-cli -a ADDRESS; cloudhsm-cli cluster activate --password PASSWORD\n"}
	}
	secret, err := a.ReadSecret(at, SecretQuery{ARN: set["password_secret"], Role: set["reader_role"]})
	if err != nil {
		return Result{ExitCode: 1, Stderr: err.Error() + "\n"}
	}
	return reply(a.HSM.Activate(at, set["hsm_address"], set["trust_anchor"], secret.Text))
}

func reply(err error) Result {
	const format = `{"error_code":%d,"data":%q}` + "\n"
	switch {
	case err == nil:
		return Result{Stdout: fmt.Sprintf(format, 0, "Cluster activation successful")}
	case errors.Is(err, cloudhsm.ErrAlreadyActivated):
		return Result{Stdout: fmt.Sprintf(format, 1, err)}
	}
	return Result{ExitCode: 1, Stdout: fmt.Sprintf(format, 1, err)}
}
