package cloudhsm_test

import (
	"testing"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/ssm"
	"github.com/muster/muster/shared/state"
)

func TestActivationOutlastsSecretsThatShowLate(t *testing.T) {
	withBothAnswers(t, func(w *world) {
		w.SecretLag.Set(false, true, true, false, true)
		shell, instance, commands := w.useShell(), w.hsm.Instance, 0
		instance.Run = func(at sim.Caller, script string) ssm.Result {
			if commands++; commands == 1 {
				return ssm.Result{ExitCode: 1, Stderr: "The instance could not read the secret."}
			}
			return shell.run(at, script)
		}
		w.hsm.SSM.PutInstance(instance)
		w.checkPassword(w.reach(document("hsmCount: 1", activated), state.Ready, "ACTIVE").AdminPassword)
	})
}
