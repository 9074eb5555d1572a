package cloudhsm

import (
	"fmt"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/secrets"
)

// loss is something that the keys depend on, and that only a person can bring back.
type loss struct {
	events.Difference
	report string
}

// isParked reports whether the keys are in backups alone.
func (at situation) isParked() bool {
	return at.Cluster.State == stateActive && len(at.Cluster.Hsms) == 0
}

func (at situation) losses() (all []loss) {
	if at.isParked() && at.Backups.newest(stateReady) == nil && at.Backups.newest(stateCreating) == nil {
		remedy := "Ask AWS Support now"
		if deleted := at.Backups.newest(statePendingDeletion); deleted != nil {
			remedy = "Within 7 days of its deletion, this brings the last one back: " + restoreCommand(deleted)
		}
		all = append(all, loss{diff.Of("backup", stateReady, "none"),
			fmt.Sprintf("Cluster %s has no HSM and no READY backup, so its keys are about to be lost. %s", at.ID, remedy)})
	}
	if secret := at.Password; secret != nil && !secret.Live() {
		name := secrets.NameOf(at.Memory.Activation.Password)
		remedy := "If you have the password, store it again as the secret " + name
		if secret.Deleted {
			remedy = "Until its recovery window ends, this brings it back: " + secrets.RestoreCommand(name)
		}
		all = append(all, loss{diff.Of("adminPassword", "stored", "deleted"),
			fmt.Sprintf("The admin password of cluster %s has been deleted, and AWS cannot recover one. %s", at.ID, remedy)})
	}
	return all
}

func (at situation) lossReport() string {
	var reports []string
	for _, lost := range at.losses() {
		reports = append(reports, lost.report)
	}
	return strings.Join(reports, " ; ")
}
