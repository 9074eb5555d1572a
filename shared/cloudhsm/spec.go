// Package cloudhsm takes an AWS CloudHSM cluster through its whole life:
// creating, signing, activating, scaling, restoring and deleting it. It also
// keeps its users, its KMS key store and its copies in other regions.
package cloudhsm

import "github.com/muster/muster/shared/cloudhsm/declared"

// KindName is the kind of a cluster.
const KindName = declared.KindName

// A document's spec and outputs.
type (
	Spec                 = declared.Spec
	CertificateAuthority = declared.CertificateAuthority
	Activation           = declared.Activation
	Outputs              = declared.Outputs
	ClusterCertificates  = declared.ClusterCertificates
	Hsm                  = declared.Hsm
	Identity             = declared.Identity
	Backups              = declared.Backups
	RestoreFrom          = declared.RestoreFrom
	UserSpec             = declared.UserSpec
	KeyStoreSpec         = declared.KeyStoreSpec
)

// The signers that are not a private CA, which goes by its ARN. These values are stored
// in Memory and compared, so they must not be reworded.
const (
	signerKMS     = "Muster's KMS key"
	signerOffline = "an offline CA"
)

func signerOf(ca CertificateAuthority) string {
	switch {
	case ca.Offline:
		return signerOffline
	case ca.PrivateCaARN != "":
		return ca.PrivateCaARN
	}
	return signerKMS
}
