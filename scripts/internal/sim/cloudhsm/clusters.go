package cloudhsm

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Cluster is a cluster as the API shows it.
type Cluster struct {
	ID                        string `json:"ClusterId"`
	State                     string
	StateMessage              string `json:",omitempty"`
	HsmType                   string
	Mode                      string
	NetworkType               string
	VpcID                     string `json:"VpcId"`
	SubnetMapping             map[string]string
	SecurityGroup             string `json:",omitempty"`
	Hsms                      []Hsm
	Certificates              Certificates
	TagList                   []Tag `json:",omitempty"`
	BackupPolicy              string
	BackupRetentionPolicy     Retention
	SourceBackupID            string  `json:"SourceBackupId,omitempty"`
	HsmTypeRollbackExpiration float64 `json:",omitempty"`
	CreateTimestamp           float64
	PreCoPassword             string `json:",omitempty"`
}

// Retention is how long backups are kept.
type Retention struct{ Type, Value string }

// contents is what lives inside the HSMs, and so in a backup.
type contents struct {
	certificate, anchor string
	// users is nil until activation.
	users map[string]User
	// kmsKeys holds the ids of the KMS keys whose material is here.
	kmsKeys []string
}

type cluster struct {
	Cluster
	place
	contents
	hsms       []*hsm
	tags       map[string]string
	shownFrom  time.Time
	tagsFrom   time.Time
	deletedAt  time.Time
	stale      Cluster // what reads show until staleUntil
	staleUntil time.Time
	formerType string
	groupInUse bool
}

type clusterReply struct{ Cluster Cluster }

type clusterRef struct {
	ClusterID string `json:"ClusterId"`
}

var (
	clusterIDPattern = regexp.MustCompile(`^cluster-[2-7a-zA-Z]{11,16}$`)
	subnetIDPattern  = regexp.MustCompile(`^subnet-[0-9a-fA-F]{8,17}$`)
)

func (s *Simulator) cluster(p place, id string) (*cluster, error) {
	if !clusterIDPattern.MatchString(id) {
		return nil, malformed("clusterId", id)
	}
	for _, c := range s.clusters {
		if c.place == p && c.ID == id && c.State != deleted {
			return c, nil
		}
	}
	return nil, notFound(id)
}

func (s *Simulator) move(c *cluster, state string) {
	c.State = state
	s.record(c.ID, "cluster "+state)
}

// accept records a write that is about to change c, which reads will not show yet.
func (s *Simulator) accept(c *cluster, operation string) {
	s.record(c.ID, operation)
	if !s.now.Before(c.staleUntil) {
		c.stale, c.staleUntil = s.view(c, s.now), s.now.Add(s.opts.ReadLag)
	}
}

// view is c as a read made at the given time shows it.
func (s *Simulator) view(c *cluster, at time.Time) Cluster {
	v := c.Cluster
	v.SubnetMapping = maps.Clone(c.SubnetMapping)
	v.Hsms = []Hsm{}
	for _, h := range c.hsms {
		if !at.Before(h.shownFrom) && s.listed(h.State, h.deletedAt) {
			v.Hsms = append(v.Hsms, h.Hsm)
		}
		if s.opts.UpdatesWhileScaling && c.State == active && (h.State == creating || h.State == deleting) {
			v.State = updating
		}
	}
	if !at.Before(c.tagsFrom) {
		v.TagList = tagList(c.tags)
	}
	if c.users != nil || s.opts.CertificateBeforeActive && c.State == initialized {
		v.Certificates.ClusterCertificate = c.certificate
	}
	return v
}

func (s *Simulator) listed(state string, deletedAt time.Time) bool {
	return state != deleted || s.now.Before(deletedAt.Add(s.opts.DeletedStayListed))
}

type createClusterInput struct {
	HsmType, Mode, NetworkType string
	SubnetIDs                  []string `json:"SubnetIds"`
	BackupRetentionPolicy      *Retention
	SourceBackupID             string `json:"SourceBackupId"`
	TagList                    []Tag
}

func (s *Simulator) createCluster(p place, in createClusterInput) (clusterReply, error) {
	c := &cluster{place: p, tags: map[string]string{}, Cluster: Cluster{
		ID: newID("cluster"), State: creating, HsmType: in.HsmType, Mode: in.Mode,
		NetworkType: cmp.Or(in.NetworkType, "IPV4"), BackupPolicy: "DEFAULT",
		BackupRetentionPolicy: Retention{"DAYS", "90"}, CreateTimestamp: awsrpc.Timestamp(s.now),
	}}
	if err := cmp.Or(c.checkType(), s.connect(c, in.SubnetIDs), c.retain(in.BackupRetentionPolicy), s.restore(c, in.SourceBackupID)); err != nil {
		return clusterReply{}, err
	}
	if in.TagList != nil {
		if err := addTags(c.tags, in.TagList); err != nil {
			return clusterReply{}, err
		}
	}
	if s.count(p, func(*cluster) int { return 1 }) >= s.opts.ClusterQuota {
		return clusterReply{}, s.limit("The account has reached its limit of %d clusters in this region.", s.opts.ClusterQuota)
	}
	c.shownFrom = s.now.Add(s.opts.ReadLag)
	c.tagsFrom = c.shownFrom.Add(s.opts.TagLag)
	s.clusters = append(s.clusters, c)
	s.record(c.ID, "CreateCluster")

	reply := s.view(c, s.now)
	reply.TagList, reply.Certificates = nil, Certificates{}
	if s.opts.CreateReplyEchoesTags {
		reply.TagList = tagList(c.tags)
	}
	c.SecurityGroup = s.newEC2ID("sg")
	s.after(s.opts.Durations.CreateCluster, func() {
		switch {
		case c.State != creating:
		case c.SourceBackupID != "":
			s.move(c, active)
		default:
			s.move(c, uninitialized)
		}
	})
	return clusterReply{reply}, nil
}

// count adds up something over the clusters that exist in a place.
func (s *Simulator) count(p place, each func(*cluster) int) (n int) {
	for _, c := range s.clusters {
		if c.place == p && c.State != deleted {
			n += each(c)
		}
	}
	return n
}

func (c *cluster) checkType() error {
	switch {
	case c.HsmType == hsm1:
		return invalid("Provided HsmType '%s' is no longer supported for new clusters.", c.HsmType)
	case c.HsmType != hsm2:
		return invalid("Provided HsmType '%s' is not supported.", c.HsmType)
	case c.Mode == "":
		return invalid("Mode is a required argument for this hsm type.")
	case c.Mode != "FIPS" && c.Mode != "NON_FIPS":
		return malformed("mode", c.Mode)
	case c.NetworkType != "IPV4" && c.NetworkType != "DUALSTACK":
		return malformed("networkType", c.NetworkType)
	}
	return nil
}

func (s *Simulator) connect(c *cluster, ids []string) error {
	if len(ids) < 1 || len(ids) > 10 {
		return malformed("subnetIds", strconv.Itoa(len(ids))+" subnets")
	}
	c.SubnetMapping = map[string]string{}
	for _, id := range ids {
		net, exists := subnets[id]
		zone := c.region + net.zoneLetter
		switch {
		case !subnetIDPattern.MatchString(id):
			return malformed("subnetIds", id)
		case !exists:
			return invalid("The subnet ID '%s' does not exist.", id)
		case c.VpcID != "" && c.VpcID != net.vpc:
			return invalid("All subnets must be in the same VPC.")
		case c.SubnetMapping[zone] != "":
			return invalid("Only one subnet may be given for availability zone %s.", zone)
		case c.NetworkType == "DUALSTACK" && net.ipv4Only:
			return invalid("Subnet '%s' has no IPv6 range.", id)
		case id == SubnetWithoutCloudHSM && s.opts.MissingZoneFailsCluster:
			return unavailable(zone)
		}
		c.VpcID, c.SubnetMapping[zone] = net.vpc, id
	}
	return nil
}

func unavailable(zone string) error {
	return invalid("CloudHSM is not supported in availability zone %s.", zone)
}

func (c *cluster) retain(policy *Retention) error {
	if policy == nil {
		return nil
	}
	if days, err := strconv.Atoi(policy.Value); err != nil || policy.Type != "DAYS" || days < 7 || days > 379 {
		return invalid("The backup retention must be between 7 and 379 DAYS.")
	}
	c.BackupRetentionPolicy = *policy
	return nil
}

type describeClustersOutput struct {
	Clusters  []Cluster
	NextToken string `json:",omitempty"`
}

func (s *Simulator) describeClusters(caller sim.Caller, in listing) (out describeClustersOutput, err error) {
	defer s.enter()()
	if err := in.check("clusterIds", "vpcIds", "states"); err != nil {
		return out, err
	}
	var found []Cluster
	for _, c := range s.clusters {
		v := s.view(c, s.now)
		if s.now.Before(c.staleUntil) {
			v = c.stale
		}
		if c.place != placeOf(caller) || s.now.Before(c.shownFrom) || !s.listed(v.State, c.deletedAt) {
			continue
		}
		if s.opts.TagsNeedListTags && s.opts.MayListTags != nil && !s.opts.MayListTags(caller) {
			v.TagList = nil
		}
		if in.admits("clusterIds", v.ID) && in.admits("vpcIds", v.VpcID) && in.admits("states", v.State) {
			found = append(found, v)
		}
	}
	out.Clusters, out.NextToken, err = page(s, found, in.Paging, 25)
	return out, err
}

func (s *Simulator) deleteCluster(p place, in clusterRef) (clusterReply, error) {
	c, err := s.cluster(p, in.ClusterID)
	switch {
	case err != nil:
		return clusterReply{}, err
	case len(c.liveHsms()) > 0:
		return clusterReply{}, invalid("Cluster '%s' still contains HSMs. Delete them first.", c.ID)
	case c.State == deleting, c.State == creating && !s.opts.DeletesWhileCreating:
		return clusterReply{}, c.wrongState()
	case c.groupInUse && s.opts.GroupInUseBlocksDelete:
		return clusterReply{}, invalid("Security group %s has a dependent object.", c.SecurityGroup)
	}
	s.accept(c, "DeleteCluster")
	c.State = deleting
	s.after(s.opts.Durations.DeleteCluster, func() { s.bury(c) })
	return clusterReply{s.view(c, s.now)}, nil
}

func (s *Simulator) bury(c *cluster) {
	c.deletedAt = s.now
	s.move(c, deleted)
}

func (c *cluster) wrongState() error {
	return invalid("The operation is not allowed while cluster '%s' is in state %s.", c.ID, c.State)
}

func (c *cluster) liveHsms() []*hsm {
	return slices.DeleteFunc(slices.Clone(c.hsms), func(h *hsm) bool { return h.State == deleted })
}
