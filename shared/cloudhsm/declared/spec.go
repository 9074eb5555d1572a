// Package declared is what a document says of a CloudHSM cluster, user or key store, and the checks
// that need no call. It stands apart so that functions which only read documents
// do not link four SDK clients, which would add a sixth to their start-up.
package declared

import (
	"encoding/json"
	"strings"

	"github.com/muster/muster/shared/resource"
)

// KindName is the kind of a cluster.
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
	Activation             *Activation           `json:"activation,omitempty" doc:"Sets the first admin password, which makes the cluster ACTIVE, and runs cloudhsm-cli for its users."`
	RotateAfterDays        *int                  `json:"rotateAfterDays,omitempty" doc:"Change the password of admin when it is this old. Needs activation."`
	Backups                *Backups              `json:"backups,omitempty" doc:"Keeps copies of the backups, the anchor and the passwords in other regions."`
	RestoreFrom            *RestoreFrom          `json:"restoreFrom,omitempty" doc:"Restore another cluster's newest backup in this region. It is picked once."`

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

// Backups says where copies go.
type Backups struct {
	CopyTo      []string `json:"copyTo" required:"true" oneOrMore:"true" doc:"AWS connections to other regions of the cluster's account."`
	MaxAgeHours *int     `json:"maxAgeHours,omitempty" doc:"A newest copy that is older is drift, unless the cluster is parked. Default: 26."`
}

// MaxAge is in hours. By default it leaves a daily backup two hours to be copied.
func (b Backups) MaxAge() int {
	if b.MaxAgeHours == nil {
		return 26
	}
	return *b.MaxAgeHours
}

// RestoreFrom names the cluster whose backup is restored.
type RestoreFrom struct {
	Cluster string `json:"cluster" required:"true" doc:"A cluster's id, or its address, such as cloudhsm.Cluster/payments. It need not exist any longer."`
}

// ClusterAddress spells a cluster's address canonically, and gives any other text as it is.
func ClusterAddress(text string) string {
	if kind, name, ok := strings.Cut(text, "/"); ok && strings.EqualFold(kind, KindName) {
		return KindName + "/" + name
	}
	return text
}

// LatestBackup is a cluster's newest READY backup.
type LatestBackup struct {
	ID        string `json:"id"`
	CreatedAt string `json:"createdAt"`
}

// Outputs is what is known of a cluster.
type Outputs struct {
	ID                   string              `json:"id"`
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
	LatestBackup         *LatestBackup       `json:"latestBackup,omitempty" doc:"The newest READY backup in the cluster's own region."`
	Signer               string              `json:"signer,omitempty" doc:"The ARN of the KMS key or the private CA that signed the certificate, or offline."`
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
func Kinds() []resource.Kind { return []resource.Kind{Cluster(), KeyStore(), User()} }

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
		Rotatable: func(doc resource.Document) bool {
			var spec struct{ Activation json.RawMessage }
			return json.Unmarshal(doc.Spec, &spec) == nil && spec.Activation != nil
		},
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
const SelectorAdvice = "backups, restoreFrom, rotateAfterDays, certificateAuthority and activation select nothing; look a cluster up by clusterId, clusterState, vpcId, tags or its other properties"

// Selects reports whether a look-up can go by every property that is set.
func (s Spec) Selects() bool {
	return s.CertificateAuthority == nil && s.Activation == nil && s.Backups == nil && s.RestoreFrom == nil && s.RotateAfterDays == nil
}
