package cloudhsm

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/shared/cloudhsm/declared"
)

// firstCertificate is nil when text holds none.
func firstCertificate(text string) *x509.Certificate {
	certs, err := declared.ParseCertificates(text)
	if err != nil {
		return nil
	}
	return certs[0]
}

func sameCertificate(a, b string) bool { return firstCertificate(a).Equal(firstCertificate(b)) }

func parseCSR(text string) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("the CSR is not PEM")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the CSR cannot be read: %w", err)
	}
	return csr, nil
}

// encodeCertificates drops whatever text stood around the certificates, most of
// which InitializeCluster refuses.
func encodeCertificates(certs ...*x509.Certificate) string {
	var text []byte
	for _, cert := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return string(text)
}

// issued checks one link by its names and signature alone. Verify and
// CheckSignatureFrom refuse genuine HSM cards, which are not marked as CAs.
func issued(parent, child *x509.Certificate) bool {
	return bytes.Equal(child.RawIssuer, parent.RawSubject) &&
		parent.CheckSignature(child.SignatureAlgorithm, child.RawTBSCertificate, child.Signature) == nil
}

func usesSHA1(algorithm x509.SignatureAlgorithm) bool {
	return algorithm == x509.SHA1WithRSA || algorithm == x509.ECDSAWithSHA1
}

func checkDates(what string, cert *x509.Certificate, now time.Time) error {
	switch {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%s expired at %s", what, cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("%s is not valid before %s", what, cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// anchorOf picks from candidates, in any order, the issuers of cert up to a
// self-signed root. It is nil when they do not lead to one.
func anchorOf(cert *x509.Certificate, candidates []*x509.Certificate) []*x509.Certificate {
	const deepest = 4
	var chain []*x509.Certificate
	for range deepest {
		at := slices.IndexFunc(candidates, func(parent *x509.Certificate) bool { return issued(parent, cert) })
		if at < 0 {
			break
		}
		cert = candidates[at]
		chain = append(chain, cert)
		if issued(cert, cert) {
			return chain
		}
	}
	return nil
}

// anchorIn is anchorOf for PEM text, and empty where that is nil.
func anchorIn(candidates, certificate string) string {
	cert := firstCertificate(certificate)
	certs, err := declared.ParseCertificates(candidates)
	if cert == nil || err != nil {
		return ""
	}
	return encodeCertificates(anchorOf(cert, certs)...)
}

// ErrAnotherCSR is CheckSigned's error for a certificate that was issued for another request.
var ErrAnotherCSR = errors.New("its key is not the one in the cluster's current CSR")

// maxPEMLength is the smaller of the two limits that AWS states.
const maxPEMLength = 5000

// signed is a certificate for a cluster's CSR and its anchor, fit to send to AWS.
type signed struct {
	Certificate string `json:"certificate,omitempty"`
	Anchor      string `json:"anchor,omitempty"`
}

// CheckSigned holds every signer's work to the same rules, as AWS may take a
// bad certificate and fail only minutes later.
func CheckSigned(csrPEM, certificate, anchor string, now time.Time) (signed, error) {
	csr, err := parseCSR(csrPEM)
	if err != nil {
		return signed{}, err
	}
	certs, err := declared.ParseCertificates(certificate + "\n" + anchor)
	if err != nil {
		return signed{}, err
	}
	leaf := certs[0]
	chain := anchorOf(leaf, certs[1:])
	isForCSR := func(cert *x509.Certificate) bool {
		return bytes.Equal(cert.RawSubjectPublicKeyInfo, csr.RawSubjectPublicKeyInfo)
	}
	switch {
	case !isForCSR(leaf) && slices.ContainsFunc(certs, isForCSR):
		return signed{}, errors.New("it does not start with the cluster's certificate, which comes later or is swapped with trustAnchor")
	case !isForCSR(leaf):
		return signed{}, ErrAnotherCSR
	case chain == nil:
		return signed{}, errors.New("trustAnchor does not hold the CA that signed it, up to a self-signed root")
	case usesSHA1(leaf.SignatureAlgorithm):
		return signed{}, errors.New("it is signed with SHA-1; sign it again with -sha256")
	}
	if err := checkDates("it", leaf, now); err != nil {
		return signed{}, err
	}
	for _, issuer := range chain {
		if len(issuer.Extensions) > 0 && !issuer.IsCA {
			return signed{}, errors.New("the trust anchor has extensions but not basicConstraints=CA:TRUE")
		}
		if err := checkDates("the trust anchor", issuer, now); err != nil {
			return signed{}, err
		}
	}
	result := signed{Certificate: encodeCertificates(leaf), Anchor: encodeCertificates(chain...)}
	if max(len(result.Certificate), len(result.Anchor)) > maxPEMLength {
		return signed{}, fmt.Errorf("it or its anchor is longer than the %d characters that AWS takes", maxPEMLength)
	}
	return result, nil
}
