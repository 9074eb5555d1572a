package cloudhsm

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
)

type initializeInput struct {
	clusterRef
	SignedCert, TrustAnchor string
}

type initializeOutput struct{ State, StateMessage string }

var pemPattern = regexp.MustCompile(`^[a-zA-Z0-9+-/=\s]*$`)

const maxPEMLength = 5000

func (s *Simulator) initializeCluster(p place, in initializeInput) (out initializeOutput, err error) {
	c, err := s.cluster(p, in.ClusterID)
	if err != nil {
		return out, err
	}
	for field, text := range map[string]string{"signedCert": in.SignedCert, "trustAnchor": in.TrustAnchor} {
		if len(text) > maxPEMLength || !pemPattern.MatchString(text) {
			return out, malformed(field, "...")
		}
	}
	switch {
	case s.opts.InitializeRepeats && (c.State == initializing || c.State == initialized):
		return initializeOutput{c.State, c.StateMessage}, nil
	case c.State != uninitialized:
		return out, c.wrongState()
	case c.Certificates.ClusterCsr == "":
		return out, invalid("Cluster '%s' has no HSM that can be initialized.", c.ID)
	}
	fault := s.judge(c.Certificates.ClusterCsr, in.SignedCert, in.TrustAnchor)
	if fault != nil && !s.opts.BadCertificateFailsLater {
		return out, invalid("The certificate is not valid: %v.", fault)
	}
	s.accept(c, "InitializeCluster")
	csr := c.Certificates.ClusterCsr
	c.State, c.StateMessage, c.Certificates.ClusterCsr = initializing, "Cluster is initializing. State will change to INITIALIZED upon completion.", ""
	s.after(s.opts.Durations.Initialize, func() {
		if fault != nil {
			c.StateMessage, c.Certificates.ClusterCsr = "Initialization failed: "+fault.Error()+".", csr
			s.move(c, uninitialized)
			return
		}
		c.certificate, c.anchor = in.SignedCert, in.TrustAnchor
		c.StateMessage, c.PreCoPassword = "", "simulated-preco"
		s.move(c, initialized)
	})
	return initializeOutput{c.State, c.StateMessage}, nil
}

func certificatesIn(text string) (certs []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil
		}
		certs = append(certs, cert)
	}
	return certs
}

// judge says what is wrong with a certificate and its anchor.
func (s *Simulator) judge(csrPEM, signed, anchor string) error {
	block, _ := pem.Decode([]byte(csrPEM))
	csr := must(x509.ParseCertificateRequest(block.Bytes))
	leaves, issuers := certificatesIn(signed), certificatesIn(anchor)
	switch {
	case len(leaves) != 1 || len(issuers) == 0:
		return errors.New("it could not be parsed")
	case len(issuers) > 1 && !s.opts.AcceptsChains:
		return errors.New("the trust anchor must be a single certificate")
	case !bytes.Equal(leaves[0].RawSubjectPublicKeyInfo, csr.RawSubjectPublicKeyInfo):
		return errors.New("its key is not the key of the cluster's CSR")
	case !s.opts.IgnoresSubject && !bytes.Equal(leaves[0].RawSubject, csr.RawSubject):
		return errors.New("its subject is not the subject of the cluster's CSR")
	case time.Until(leaves[0].NotAfter) < s.opts.MinimumValidity:
		return errors.New("it expires too soon")
	}
	pkcs1 := []x509.SignatureAlgorithm{x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA}
	chain := slices.Concat(leaves, issuers)
	for i, cert := range chain {
		issuer := chain[min(i+1, len(chain)-1)] // the last must have signed itself
		switch {
		case time.Now().Before(cert.NotBefore) || time.Now().After(cert.NotAfter):
			return errors.New("a certificate is outside its validity period")
		case !s.opts.AcceptsAnyAlgorithm && !slices.Contains(pkcs1, cert.SignatureAlgorithm):
			return errors.New("its signature algorithm is not supported")
		case len(issuer.Extensions) > 0 && !issuer.IsCA:
			return errors.New("the trust anchor has extensions but is not a CA")
		case !bytes.Equal(cert.RawIssuer, issuer.RawSubject),
			issuer.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) != nil:
			return errors.New("it does not chain to a self-signed trust anchor")
		}
	}
	return nil
}

// ErrAlreadyActivated is what cloudhsm-cli says to a second activation.
var ErrAlreadyActivated = errors.New("Cluster has already been activated")

// Activate does what cloudhsm-cli does over the HSM's own protocol, from a host
// in the caller's account and region that trusts anchor.
func (s *Simulator) Activate(from sim.Caller, address, anchor, password string) error {
	defer s.enter()()
	c, err := s.reach(from, address, anchor)
	if err != nil {
		return err
	}
	return s.activate(c, password)
}

func (s *Simulator) activate(c *cluster, password string) error {
	if c.users != nil {
		return ErrAlreadyActivated
	}
	if err := checkPassword(password); err != nil {
		return err
	}
	c.users, c.PreCoPassword = map[string]User{firstAdmin: {Role: firstAdmin, Password: password}}, ""
	s.record(c.ID, "activate")
	s.after(s.opts.Durations.Activate, func() {
		if c.State == initialized {
			s.move(c, active)
			s.takeBackup(c)
			s.backUpDaily(c)
		}
	})
	return nil
}
