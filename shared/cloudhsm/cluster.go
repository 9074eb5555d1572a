package cloudhsm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2/types"
)

// The states of clusters, HSMs and backups.
const (
	stateCreating        = "CREATE_IN_PROGRESS"
	stateUninitialized   = "UNINITIALIZED"
	stateInitializing    = "INITIALIZE_IN_PROGRESS"
	stateInitialized     = "INITIALIZED"
	stateActive          = "ACTIVE"
	stateUpdating        = "UPDATE_IN_PROGRESS"
	stateMigrating       = "MODIFY_IN_PROGRESS"
	stateRollingBack     = "ROLLBACK_IN_PROGRESS"
	stateDegraded        = "DEGRADED"
	stateDeleting        = "DELETE_IN_PROGRESS"
	stateDeleted         = "DELETED"
	statePendingDeletion = "PENDING_DELETION"
	stateReady           = "READY"
)

// cluster is a cluster as AWS shows it, less the password that AWS includes.
type cluster struct {
	ID, State, Message         string
	HsmType, Mode, NetworkType string
	VpcID, SecurityGroup       string
	SourceBackup               string
	RetentionDays              int
	Subnets                    map[string]string // by zone
	Tags                       map[string]string
	Hsms                       hsms
	Certificates               ClusterCertificates
}

func clusterOf(in types.Cluster) *cluster {
	c := &cluster{
		ID: aws.ToString(in.ClusterId), State: string(in.State), Message: aws.ToString(in.StateMessage),
		HsmType: aws.ToString(in.HsmType), Mode: cmp.Or(string(in.Mode), "FIPS"), NetworkType: cmp.Or(string(in.NetworkType), "IPV4"),
		VpcID: aws.ToString(in.VpcId), SecurityGroup: aws.ToString(in.SecurityGroup), SourceBackup: aws.ToString(in.SourceBackupId),
		Subnets: in.SubnetMapping, Tags: map[string]string{}, Hsms: hsms{},
	}
	if policy := in.BackupRetentionPolicy; policy != nil {
		c.RetentionDays, _ = strconv.Atoi(aws.ToString(policy.Value)) // zero stands for unknown
	}
	for _, tag := range in.TagList {
		c.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, h := range in.Hsms {
		if h.State != stateDeleted {
			c.Hsms = append(c.Hsms, Hsm{
				ID: aws.ToString(h.HsmId), Zone: aws.ToString(h.AvailabilityZone), Address: aws.ToString(h.EniIp),
				State: string(h.State), Message: aws.ToString(h.StateMessage),
			})
		}
	}
	slices.SortFunc(c.Hsms, func(a, b Hsm) int { return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.ID, b.ID)) })
	if certs := in.Certificates; certs != nil {
		c.Certificates = ClusterCertificates{
			AwsHardwareCertificate:          aws.ToString(certs.AwsHardwareCertificate),
			ClusterCertificate:              aws.ToString(certs.ClusterCertificate),
			ClusterCsr:                      aws.ToString(certs.ClusterCsr),
			HsmCertificate:                  aws.ToString(certs.HsmCertificate),
			ManufacturerHardwareCertificate: aws.ToString(certs.ManufacturerHardwareCertificate),
		}
	}
	return c
}

func (c *cluster) subnetIDs() []string { return slices.Sorted(maps.Values(c.Subnets)) }

func (c *cluster) zones() []string { return slices.Sorted(maps.Keys(c.Subnets)) }

func (c *cluster) isActivated() bool {
	return c.SourceBackup != "" || c.State == stateActive || c.State == stateMigrating || c.State == stateRollingBack
}

// mayHoldKeys takes a state that tells nothing, such as DEGRADED, for one that does.
func mayHoldKeys(s *subject, c *cluster) bool {
	beforeActivation := []string{stateCreating, stateUninitialized, stateInitializing, stateInitialized}
	return s.Memory.WasActive || c.isActivated() || !slices.Contains(beforeActivation, c.State)
}

func (c *cluster) isInitialized() bool {
	return c.State != stateCreating && c.State != stateUninitialized && c.State != stateInitializing
}

// status is the state, with AWS's own words about it.
func (c *cluster) status() string { return withReason(c.State, c.Message) }

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + " (AWS says: " + reason + ")"
}

// hsms is sorted by zone and id, and leaves out the deleted.
type hsms []Hsm

func (all hsms) in(states ...string) hsms {
	return slices.DeleteFunc(slices.Clone(all), func(h Hsm) bool { return !slices.Contains(states, h.State) })
}

// serving is the HSMs that count toward hsmCount.
func (all hsms) serving() hsms { return all.in(stateActive, stateCreating) }

func (all hsms) ids() []string {
	ids := make([]string, len(all))
	for i, h := range all {
		ids[i] = h.ID
	}
	return ids
}

func (all hsms) without(ids []string) hsms {
	return slices.DeleteFunc(slices.Clone(all), func(h Hsm) bool { return slices.Contains(ids, h.ID) })
}
