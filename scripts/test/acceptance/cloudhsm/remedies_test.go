package cloudhsm_test

import (
	"testing"

	"github.com/muster/muster/shared/lifecycle"
)

func TestAnIDThatAWSDoesNotKnowIsTracedToItsProperty(t *testing.T) {
	w := newWorld(t)
	w.reach(named("payments", "hsmType: hsm2m.medium, mode: FIPS, subnetIds: [subnet-0fffffff]"), lifecycle.Failed, "does not exist", "Check spec.subnetIds")
	w.reach(document("sourceBackupIdentifier: backup-abcdefghijk"), lifecycle.Failed, "Check spec.sourceBackupIdentifier")
}
