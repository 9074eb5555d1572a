package cloudhsm

import (
	"time"

	"github.com/muster/muster/scripts/internal/sim"
)

// Options sets up a Simulator. The zero value is AWS as it is documented.
type Options struct {
	// Now is the clock of state changes and read lag.
	Now func() time.Time
	// Durations defaults to Realistic.
	Durations Durations
	// ClusterQuota and HsmQuota hold for each account and region, and default
	// to AWS's 4 and 6.
	ClusterQuota, HsmQuota int
	// CSRDelay is how long after the first HSM turns ACTIVE the CSR appears.
	CSRDelay time.Duration
	// Forgery spoils the certificates of new HSMs.
	Forgery Forgery
	// FullZone has no capacity for another HSM.
	FullZone string
	// NoBackups makes every backup fail before it is listed.
	NoBackups bool
	// ShortPages gives one item a page, whatever was asked for.
	ShortPages bool
	// MayListTags stands for IAM. Nil allows everyone.
	MayListTags func(sim.Caller) bool
	Unverified
}

// Durations is how long each change of state takes.
type Durations struct {
	CreateCluster, DeleteCluster time.Duration
	CreateHsm, DeleteHsm         time.Duration
	Initialize, Activate         time.Duration
	MigrateHsm                   time.Duration
	Backup, CopyBackup           time.Duration
	ConnectKeyStore              time.Duration
}

// Realistic is what published test runs and demos suggest.
var Realistic = Durations{
	CreateCluster: 2 * time.Minute, DeleteCluster: 2 * time.Minute,
	CreateHsm: 8 * time.Minute, DeleteHsm: 2 * time.Minute,
	Initialize: 2 * time.Minute, Activate: time.Minute,
	MigrateHsm: 30 * time.Minute,
	Backup:     2 * time.Minute, CopyBackup: 5 * time.Minute,
	ConnectKeyStore: 20 * time.Minute,
}

// Uniform makes every change take d.
func Uniform(d time.Duration) Durations { return Durations{d, d, d, d, d, d, d, d, d, d} }

// Unverified has a switch for each behaviour of AWS for which no source was
// found. The zero value is one answer to each, and Contrary is the other.
type Unverified struct {
	// ReadLag hides a new cluster or HSM, and the start of a change of state, from
	// reads for so long. TagLag hides a new cluster's tags for so much longer.
	ReadLag, TagLag time.Duration
	// BackupLag hides a new backup.
	BackupLag time.Duration
	// DeletedStayListed keeps clusters and HSMs in reads, as DELETED.
	DeletedStayListed time.Duration
	// MinimumValidity refuses a cluster certificate that ends sooner.
	MinimumValidity time.Duration

	// TagsNeedListTags leaves the tags out of reads unless MayListTags allows them.
	TagsNeedListTags      bool
	CreateReplyEchoesTags bool
	BackupsOldestFirst    bool
	BackupsInheritTags    bool
	// LimitsAreServiceErrors raises CloudHsmServiceException for a quota or an
	// address in use.
	LimitsAreServiceErrors bool
	// MissingZoneFailsCluster refuses a zone without CloudHSM at CreateCluster,
	// and not only at CreateHsm.
	MissingZoneFailsCluster bool
	// FullZoneFailsLater takes CreateHsm in a zone without capacity, and then has
	// the HSM turn DEGRADED.
	FullZoneFailsLater bool
	// DeletesWhileCreating lets a cluster or an HSM go before it is made.
	DeletesWhileCreating bool
	// UpdatesWhileScaling shows an active cluster as UPDATE_IN_PROGRESS while
	// HSMs come or go.
	UpdatesWhileScaling  bool
	ScalesDuringRollback bool
	// ReplacementLeavesGap lists no HSM for a minute when AWS replaces one.
	ReplacementLeavesGap bool
	// GroupInUseBlocksDelete refuses to delete a cluster whose security group
	// something else has joined.
	GroupInUseBlocksDelete bool

	InitializeRepeats bool
	// BadCertificateFailsLater accepts InitializeCluster, and then drops the
	// cluster back to UNINITIALIZED.
	BadCertificateFailsLater bool
	// CertificateBeforeActive shows ClusterCertificate from INITIALIZED on.
	CertificateBeforeActive bool
	// IgnoresSubject takes a certificate whose subject is not the CSR's bytes.
	IgnoresSubject bool
	// AcceptsChains takes an anchor with intermediates, issuer first.
	AcceptsChains bool
	// AcceptsAnyAlgorithm takes EC and PSS signatures.
	AcceptsAnyAlgorithm bool

	// CopiesShowCopyTime gives a copy the time of the copying as its CreateTimestamp.
	CopiesShowCopyTime bool
	// CopiesNameTheirCluster sets a copy's ClusterId, so that the filter clusterIds finds it.
	CopiesNameTheirCluster bool
	// CLIAlwaysExitsZero has cloudhsm-cli tell of a failure only in error_code.
	CLIAlwaysExitsZero bool
	// WrongLoginsAddUp has only a new password reset the count, and not a login that works.
	WrongLoginsAddUp bool
	// DeletesUsersWithKeys deletes the keys with their owner, and does not refuse.
	DeletesUsersWithKeys bool
	// KMSForgetsPassword has a key store that was disconnected need kmsuser's password again.
	KMSForgetsPassword bool
}

// Contrary answers every open question the other way.
var Contrary = Unverified{
	ReadLag: 45 * time.Second, TagLag: 30 * time.Second, BackupLag: 3 * time.Minute,
	DeletedStayListed: time.Hour, MinimumValidity: 24 * time.Hour,
	TagsNeedListTags: true, CreateReplyEchoesTags: true, BackupsOldestFirst: true, BackupsInheritTags: true,
	LimitsAreServiceErrors: true, MissingZoneFailsCluster: true, FullZoneFailsLater: true, DeletesWhileCreating: true,
	UpdatesWhileScaling: true, ScalesDuringRollback: true, ReplacementLeavesGap: true,
	GroupInUseBlocksDelete: true, InitializeRepeats: true, BadCertificateFailsLater: true,
	CertificateBeforeActive: true, IgnoresSubject: true, AcceptsChains: true, AcceptsAnyAlgorithm: true,
	CopiesShowCopyTime: true, CopiesNameTheirCluster: true, CLIAlwaysExitsZero: true, WrongLoginsAddUp: true,
	DeletesUsersWithKeys: true, KMSForgetsPassword: true,
}

// The subnets that every account and region has.
const (
	SubnetA = "subnet-0a1b2c3d"
	SubnetB = "subnet-0e4f5a6b"
	SubnetC = "subnet-0c7d8e9f"
	// SubnetWithoutCloudHSM is in a zone that has no HSMs to offer.
	SubnetWithoutCloudHSM = "subnet-0eeeeeee"
	// SubnetAlsoInA shares its zone with SubnetA.
	SubnetAlsoInA = "subnet-0aaaaaaa"
	// SubnetOfAnotherVPC has no IPv6 range either.
	SubnetOfAnotherVPC = "subnet-0bbbbbbb"
)

type subnet struct {
	vpc, zoneLetter, prefix string
	ipv4Only                bool
}

const mainVPC = "vpc-0a1b2c3d"

var subnets = map[string]subnet{
	SubnetA:               {vpc: mainVPC, zoneLetter: "a", prefix: "10.0.1."},
	SubnetB:               {vpc: mainVPC, zoneLetter: "b", prefix: "10.0.2."},
	SubnetC:               {vpc: mainVPC, zoneLetter: "c", prefix: "10.0.3."},
	SubnetWithoutCloudHSM: {vpc: mainVPC, zoneLetter: "e", prefix: "10.0.5."},
	SubnetAlsoInA:         {vpc: mainVPC, zoneLetter: "a", prefix: "10.0.6."},
	SubnetOfAnotherVPC:    {vpc: "vpc-0bbbbbbb", zoneLetter: "b", prefix: "10.1.2.", ipv4Only: true},
}
