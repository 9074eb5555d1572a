package cloudhsm

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
)

// The results of a check.
const (
	// Unchecked is for a cluster that Muster never saw with a CSR.
	Unchecked Identity = "unchecked"
	// Signatures means that the CSR, the HSM and both hardware certificates agree.
	Signatures Identity = "signatures"
	// Chains adds that both lead to roots that the administrator supplied.
	Chains Identity = "chains"
)

// VerifyIdentity checks that the CSR comes from the HSM that both vendors vouch for.
func VerifyIdentity(certs ClusterCertificates, roots connection.Settings, now time.Time) (Identity, error) {
	hsm, err := verifyCSR(certs)
	if err != nil {
		return Unchecked, err
	}
	vendors := []vendor{
		{"the AWS hardware certificate", certs.AwsHardwareCertificate, "awsRoots", roots.AWSRoots},
		{"the manufacturer's hardware certificate", certs.ManufacturerHardwareCertificate, "manufacturerRoots", roots.ManufacturerRoots},
	}
	depth := Signatures
	if roots.AWSRoots != "" || roots.ManufacturerRoots != "" {
		depth = Chains
	}
	for _, v := range vendors {
		if err := v.vouchesFor(hsm, depth, now); err != nil {
			return Unchecked, err
		}
	}
	return depth, nil
}

// verifyCSR gives the certificate of the HSM that made the CSR.
func verifyCSR(certs ClusterCertificates) (*x509.Certificate, error) {
	csr, err := parseCSR(certs.ClusterCsr)
	if err != nil {
		return nil, err
	}
	hsm := firstCertificate(certs.HsmCertificate)
	switch {
	case csr.CheckSignature() != nil || usesSHA1(csr.SignatureAlgorithm):
		return nil, errors.New("the CSR's own signature is not valid")
	case hsm == nil:
		return nil, errors.New("the HSM certificate cannot be read")
	case !bytes.Equal(csr.RawSubjectPublicKeyInfo, hsm.RawSubjectPublicKeyInfo):
		return nil, errors.New("the CSR's key is not the HSM certificate's")
	}
	return hsm, nil
}

// vendor is one of the two parties that certify an HSM's card.
type vendor struct{ what, card, setting, roots string }

func (v vendor) vouchesFor(hsm *x509.Certificate, depth Identity, now time.Time) error {
	card := firstCertificate(v.card)
	switch {
	case card == nil:
		return fmt.Errorf("%s cannot be read", v.what)
	case !issued(card, hsm):
		return fmt.Errorf("the HSM certificate was not signed by %s", v.what)
	case usesSHA1(hsm.SignatureAlgorithm) || usesSHA1(card.SignatureAlgorithm):
		return fmt.Errorf("the HSM certificate or %s is signed with SHA-1", v.what)
	case depth == Signatures:
		return nil
	case v.roots == "":
		return fmt.Errorf("the connection has roots for one chain only: add %s", v.setting)
	}
	roots, err := declared.ParseCertificates(v.roots)
	if err != nil {
		return fmt.Errorf("the connection's %s %w", v.setting, err)
	}
	err = fmt.Errorf("no root in the connection's %s issued %s, whose issuer is %q", v.setting, v.what, card.Issuer)
	// A vendor may reissue a root with the same key, so an expired match is not the last word.
	for _, root := range roots {
		if !issued(root, card) {
			continue
		}
		if err = checkDates("the matching root in "+v.setting, root, now); err == nil {
			return errors.Join(checkDates(v.what, card, now), checkDates("the HSM certificate", hsm, now))
		}
	}
	return err
}
