// Package declared is what a document says of a CloudHSM cluster, and the checks
// that need no call. It stands apart so that functions which only read documents
// do not link four SDK clients, which would add a sixth to their start-up.
package declared

import "github.com/muster/muster/shared/resource"

// KindName is the one kind of this system.
const KindName = "cloudhsm.Cluster"

// Spec is what a document asks of a cluster.
type Spec struct {
	HsmType                string                `json:"hsmType,omitempty" required:"true" doc:"The type of HSM, such as hsm2m.medium. Changing it migrates the cluster."`
	Mode                   string                `json:"mode,omitempty" enum:"FIPS,NON_FIPS" doc:"Required for hsm2m.medium. Fixed for life."`
	SubnetIDs              []string              `json:"subnetIds,omitempty" required:"true" doc:"Subnets of one VPC, at most one a zone. Fixed for life."`
	NetworkType            string                `json:"networkType,omitempty" enum:"IPV4,DUALSTACK" doc:"Default: IPV4. Fixed for life."`
	SourceBackupIdentifier string                `json:"sourceBackupIdentifier,omitempty" doc:"The id or ARN of a backup to restore."`
	BackupRetentionDays    *int                  `json:"backupRetentionDays,omitempty" doc:"How long AWS keeps backups, from 7 to 379 days. AWS's default is 90."`
	HsmCount               *int                  `json:"hsmCount,omitempty" doc:"How many HSMs to run, spread over the zones. Unset, none is added or removed."`
	Tags                   map[string]string     `json:"tags,omitempty" doc:"Merged over the deployment's default tags."`
	CertificateAuthority   *CertificateAuthority `json:"certificateAuthority,omitempty" doc:"Who signs the cluster's CSR. Default: Muster's KMS key."`
	Activation             *Activation           `json:"activation,omitempty" doc:"Sets the first admin password, which makes the cluster ACTIVE."`

	ClusterID    string `json:"clusterId,omitempty" doc:"Selects a cluster in a look-up."`
	ClusterState string `json:"clusterState,omitempty" doc:"Selects a cluster in a look-up."`
	VpcID        string `json:"vpcId,omitempty" doc:"Selects a cluster in a look-up."`
}

// CertificateAuthority picks the signer.
type CertificateAuthority struct {
	PrivateCaARN      string `json:"privateCaArn,omitempty" doc:"An AWS Private CA that the connection lists."`
	Offline           bool   `json:"offline,omitempty" doc:"Publish the CSR, and wait for signedCertificate and trustAnchor."`
	SignedCertificate string `json:"signedCertificate,omitempty" doc:"With offline: the certificate issued for the CSR, in PEM."`
	TrustAnchor       string `json:"trustAnchor,omitempty" doc:"The issuer's certificate, in PEM: with offline, or for an imported or restored cluster."`
}

// Activation names the host that runs cloudhsm-cli.
type Activation struct {
	InstanceID string `json:"instanceId" required:"true" doc:"A Systems Manager instance that the administrator has tagged for activation."`
}

// Outputs is what is known of a cluster.
type Outputs struct {
	ClusterID            string              `json:"clusterId"`
	ClusterState         string              `json:"clusterState"`
	SecurityGroupID      string              `json:"securityGroupId"`
	VpcID                string              `json:"vpcId"`
	TagsAll              map[string]string   `json:"tagsAll" doc:"Every tag but Muster's marks."`
	ClusterCertificates  ClusterCertificates `json:"clusterCertificates"`
	Hsms                 []Hsm               `json:"hsms"`
	TrustAnchor          string              `json:"trustAnchor" doc:"The PEM certificate that every client needs."`
	CertificateExpiresAt string              `json:"certificateExpiresAt" doc:"When the cluster certificate ends, in RFC 3339."`
	Identity             Identity            `json:"identity" doc:"What was checked before signing: signatures, chains or unchecked."`
	AdminPassword        string              `json:"adminPassword" secret:"sealed" doc:"The password that activation set for the user admin. No document may refer to it."`
}

// Identity says how far a cluster's hardware was checked before signing.
type Identity string

// ClusterCertificates holds PEM text.
type ClusterCertificates struct {
	AwsHardwareCertificate          string `json:"awsHardwareCertificate"`
	ClusterCertificate              string `json:"clusterCertificate"`
	ClusterCsr                      string `json:"clusterCsr"`
	HsmCertificate                  string `json:"hsmCertificate"`
	ManufacturerHardwareCertificate string `json:"manufacturerHardwareCertificate"`
}

// Hsm is one HSM of a cluster.
type Hsm struct {
	ID      string `json:"id"`
	Zone    string `json:"zone"`
	Address string `json:"address"`
	State   string `json:"state"`
	Message string `json:"-"`
}

// Kinds describes the system's kinds.
func Kinds() []resource.Kind { return []resource.Kind{Cluster()} }

// Cluster describes cloudhsm.Cluster.
func Cluster() resource.Kind {
	return resource.Kind{
		Inventoried:      true,
		Name:             KindName,
		Doc:              "An AWS CloudHSM cluster, with its HSMs, its certificate and its activation.",
		ConnectionSystem: "aws",
		Spec:             resource.TypeOf[Spec](),
		Outputs:          resource.TypeOf[Outputs](),
		Check:            check,
	}
}

// Authority is the certificateAuthority block, or its default.
func (s Spec) Authority() CertificateAuthority {
	if s.CertificateAuthority == nil {
		return CertificateAuthority{}
	}
	return *s.CertificateAuthority
}

// SelectorAdvice is for a look-up whose spec fails Selects.
const SelectorAdvice = "certificateAuthority and activation select nothing; look a cluster up by clusterId, clusterState, vpcId, tags or its other properties"

// Selects reports whether a look-up can go by every property that is set.
func (s Spec) Selects() bool { return s.CertificateAuthority == nil && s.Activation == nil }
