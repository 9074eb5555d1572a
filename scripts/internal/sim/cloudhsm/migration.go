package cloudhsm

import (
	"time"

	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

type modifyClusterInput struct {
	clusterRef
	BackupRetentionPolicy *Retention
	HsmType               string
}

func (s *Simulator) modifyCluster(p place, in modifyClusterInput) (clusterReply, error) {
	c, err := s.cluster(p, in.ClusterID)
	switch {
	case err != nil:
		return clusterReply{}, err
	case c.State == creating || c.State == deleting:
		return clusterReply{}, c.wrongState()
	case (in.HsmType == "") == (in.BackupRetentionPolicy == nil):
		return clusterReply{}, invalid("Give either BackupRetentionPolicy or HsmType.")
	case in.HsmType == "":
		err = c.retain(in.BackupRetentionPolicy)
	default:
		err = s.changeType(c, in.HsmType)
	}
	if err != nil {
		return clusterReply{}, err
	}
	s.record(c.ID, "ModifyCluster")
	return clusterReply{s.view(c, s.now)}, nil
}

func (s *Simulator) changeType(c *cluster, target string) error {
	switch {
	case target == c.formerType && awsrpc.Timestamp(s.now) < c.HsmTypeRollbackExpiration:
		s.migrate(c, target, rollingBack)
	case c.State != active:
		return c.wrongState()
	case c.HsmType != hsm1 || target != hsm2:
		return invalid("A cluster cannot be migrated from %s to %s.", c.HsmType, target)
	case len(c.liveHsms()) > 27:
		return invalid("A cluster of more than 27 HSMs cannot be migrated.")
	default:
		s.migrate(c, target, modifying)
	}
	return nil
}

// migrate shows the target type at once, and then swaps the HSMs one by one.
func (s *Simulator) migrate(c *cluster, target, state string) {
	c.formerType, c.HsmType, c.HsmTypeRollbackExpiration = c.HsmType, target, 0
	if state == modifying {
		c.HsmTypeRollbackExpiration = awsrpc.Timestamp(s.now.Add(day))
	}
	s.move(c, state)
	each, hsms := s.opts.Durations.MigrateHsm, c.liveHsms()
	for i, h := range hsms {
		s.after(time.Duration(i+1)*each, func() {
			if c.State == state {
				h.ID, h.HsmType = newID("hsm"), target
			}
		})
	}
	s.after(time.Duration(max(len(hsms), 1))*each, func() {
		if c.State == state {
			s.move(c, active)
		}
	})
}
