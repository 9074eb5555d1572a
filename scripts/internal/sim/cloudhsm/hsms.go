package cloudhsm

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Hsm is an HSM as the API shows it.
type Hsm struct {
	ID               string `json:"HsmId"`
	ClusterID        string `json:"ClusterId"`
	AvailabilityZone string
	SubnetID         string `json:"SubnetId"`
	EniID            string `json:"EniId,omitempty"`
	EniIP            string `json:"EniIp,omitempty"`
	EniIPv6          string `json:"EniIpV6,omitempty"`
	HsmType          string
	State            string
	StateMessage     string `json:",omitempty"`
}

type hsm struct {
	Hsm
	shownFrom, deletedAt time.Time
}

const maxHsmsInCluster = 28

type createHsmInput struct {
	clusterRef
	AvailabilityZone string
	IPAddress        string `json:"IpAddress"`
}

type createHsmOutput struct{ Hsm Hsm }

func (s *Simulator) createHsm(p place, in createHsmInput) (out createHsmOutput, err error) {
	c, err := s.cluster(p, in.ClusterID)
	if err != nil {
		return out, err
	}
	if err := s.admitHsm(c, in.AvailabilityZone); err != nil {
		return out, err
	}
	subnetID := c.SubnetMapping[in.AvailabilityZone]
	address, err := s.freeAddress(p, subnets[subnetID], in.IPAddress)
	if err != nil {
		return out, err
	}
	s.record(c.ID, "CreateHsm")
	out.Hsm = Hsm{ID: newID("hsm"), ClusterID: c.ID, AvailabilityZone: in.AvailabilityZone, SubnetID: subnetID, HsmType: c.HsmType, State: creating}
	h := &hsm{Hsm: out.Hsm, shownFrom: s.now.Add(s.opts.ReadLag)}
	h.EniID, h.EniIP = s.newEC2ID("eni"), address
	if c.NetworkType == "DUALSTACK" {
		h.EniIPv6 = fmt.Sprintf("2001:db8::%x", s.serial)
	}
	s.boot(c, h)
	return out, nil
}

func (s *Simulator) admitHsm(c *cluster, zone string) error {
	beforeActivation := c.State == uninitialized || c.State == initializing || c.State == initialized
	switch {
	case beforeActivation && len(c.liveHsms()) > 0:
		return invalid("Cluster '%s' already contains an HSM but has not yet been fully activated.", c.ID)
	case !beforeActivation && !s.scalable(c):
		return c.wrongState()
	case c.SubnetMapping[zone] == "":
		return invalid("Cluster '%s' has no subnet in availability zone '%s'.", c.ID, zone)
	case c.SubnetMapping[zone] == SubnetWithoutCloudHSM:
		return unavailable(zone)
	case zone == s.opts.FullZone && !s.opts.FullZoneFailsLater:
		return awsrpc.Errorf("CloudHsmServiceException", "There is no %s to be had in %s.", c.HsmType, zone)
	case len(c.liveHsms()) >= maxHsmsInCluster:
		return s.limit("A cluster has a limit of %d HSMs.", maxHsmsInCluster)
	case s.count(c.place, func(c *cluster) int { return len(c.liveHsms()) }) >= s.opts.HsmQuota:
		return s.limit("The account has reached its limit of %d HSMs in this region.", s.opts.HsmQuota)
	}
	return nil
}

func (s *Simulator) scalable(c *cluster) bool {
	return c.State == active || c.State == degraded || c.State == rollingBack && s.opts.ScalesDuringRollback
}

func (s *Simulator) freeAddress(p place, net subnet, wanted string) (string, error) {
	if wanted != "" {
		if _, err := netip.ParseAddr(wanted); err != nil || !strings.HasPrefix(wanted, net.prefix) {
			return "", invalid("Address %s is not in the subnet.", wanted)
		}
		if _, h := s.hsmAt(p, wanted); h != nil {
			return "", s.limit("Address %s is in use.", wanted)
		}
		return wanted, nil
	}
	const first, size = 10, 240
	for i := range size {
		address := net.prefix + strconv.Itoa(first+(s.serial+i)%size)
		if _, h := s.hsmAt(p, address); h == nil {
			return address, nil
		}
	}
	return "", invalid("The subnet has no free address.")
}

func (s *Simulator) hsmAt(p place, address string) (*cluster, *hsm) {
	for _, c := range s.clusters {
		for _, h := range c.hsms {
			if c.place == p && h.EniIP == address && h.State != deleted {
				return c, h
			}
		}
	}
	return nil, nil
}

// boot adds h to c, where it turns ACTIVE or DEGRADED in time.
func (s *Simulator) boot(c *cluster, h *hsm) {
	c.hsms = append(c.hsms, h)
	fails := s.doomed > 0 || h.AvailabilityZone == s.opts.FullZone
	s.doomed = max(s.doomed-1, 0)
	s.after(s.opts.Durations.CreateHsm, func() {
		if h.State != creating {
			return
		}
		h.State, h.StateMessage = active, "HSM created."
		if fails {
			h.State, h.StateMessage = degraded, "HSM creation failed. Please delete this HSM and try again."
		}
		s.record(c.ID, "hsm "+h.State)
		if !fails {
			s.takeBackup(c)
			s.after(s.opts.CSRDelay, func() { s.publishCSR(c, h) })
		}
	})
}

func (s *Simulator) publishCSR(c *cluster, h *hsm) {
	if c.State != uninitialized || h.State != active {
		return
	}
	c.Certificates = NewIdentity(s.keysUsed, c.Mode, s.opts.Forgery)
	s.keysUsed++
	s.record(c.ID, "CSR")
}

type deleteHsmInput struct {
	clusterRef
	HsmID string `json:"HsmId"`
	EniID string `json:"EniId"`
	EniIP string `json:"EniIp"`
}

type deleteHsmOutput struct {
	HsmID string `json:"HsmId"`
}

func (s *Simulator) deleteHsm(p place, in deleteHsmInput) (out deleteHsmOutput, err error) {
	c, err := s.cluster(p, in.ClusterID)
	if err != nil {
		return out, err
	}
	named := cmp.Or(in.HsmID, in.EniID, in.EniIP)
	if named == "" || named != in.HsmID+in.EniID+in.EniIP {
		return out, invalid("Give exactly one of HsmId, EniId and EniIp.")
	}
	if c.State == initializing || (c.State == modifying || c.State == rollingBack) && !s.scalable(c) {
		return out, c.wrongState()
	}
	for _, h := range c.liveHsms() {
		if named != h.ID && named != h.EniID && named != h.EniIP {
			continue
		}
		if h.State == deleting || h.State == creating && !s.opts.DeletesWhileCreating {
			return out, invalid("HSM '%s' cannot be deleted while it is in state %s.", h.ID, h.State)
		}
		s.accept(c, "DeleteHsm")
		if h.State == active {
			s.takeBackup(c)
		}
		h.State = deleting
		s.after(s.opts.Durations.DeleteHsm, func() { s.scrap(c, h) })
		return deleteHsmOutput{h.ID}, nil
	}
	return out, notFound(named)
}

// scrap ends h. Until the cluster is initialized, its key lives nowhere else.
func (s *Simulator) scrap(c *cluster, h *hsm) {
	h.State, h.deletedAt = deleted, s.now
	s.record(c.ID, "hsm "+deleted)
	if c.State == uninitialized {
		c.Certificates = Certificates{}
	}
}
