// Package acmpca simulates the part of AWS Private CA that issues certificates.
package acmpca

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// Options sets up a Simulator.
type Options struct {
	Now func() time.Time
	// IssueTime is how long GetCertificate says that the request is in progress.
	IssueTime time.Duration
}

// Authority describes a private CA. Every account and region has it.
type Authority struct {
	// ID is the last part of its ARN.
	ID string
	// Lifetime is how long from now its own certificate lasts.
	Lifetime time.Duration
	// Subordinate puts it under a root.
	Subordinate bool
	// ShortLived caps certificates at seven days.
	ShortLived bool
}

// ARN names the authority in an account and region.
func (a Authority) ARN(account, region string) string {
	return fmt.Sprintf("arn:aws:acm-pca:%s:%s:certificate-authority/%s", region, account, a.ID)
}

type authority struct {
	Authority
	key   *rsa.PrivateKey
	cert  *x509.Certificate
	chain string // above cert
}

type issued struct {
	arn, authorityARN, token, certificate string
	at                                    time.Time
}

// Simulator is AWS Private CA.
type Simulator struct {
	api  awsrpc.Service
	opts Options

	mu          sync.Mutex
	authorities []*authority
	issued      []issued
}

// New starts a simulator with no authorities.
func New(opts Options) *Simulator {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Simulator{opts: opts}
	s.api = awsrpc.Service{
		"GetCertificateAuthorityCertificate": operation(s, s.authorityCertificate),
		"ListCertificateAuthorities":         awsrpc.Handle(s.list),
		"IssueCertificate":                   operation(s, s.issue),
		"GetCertificate":                     operation(s, s.certificate),
	}
	return s
}

func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.api.ServeHTTP(w, r) }

// Add makes an authority.
func (s *Simulator) Add(a Authority) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.authorities = append(s.authorities, &authority{Authority: a})
}

// Issued counts the certificates issued so far, each of which AWS bills.
func (s *Simulator) Issued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.issued)
}

type input struct {
	CertificateAuthorityArn, CertificateArn         string
	Csr                                             []byte
	SigningAlgorithm, TemplateArn, IdempotencyToken string
	Validity                                        struct {
		Type  string
		Value int64
	}
}

type output struct {
	CertificateArn   string `json:",omitempty"`
	Certificate      string `json:",omitempty"`
	CertificateChain string `json:",omitempty"`
}

type summary struct{ Arn, Type, Status string }

func (s *Simulator) list(caller sim.Caller, _ struct{}) (out struct{ CertificateAuthorities []summary }, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.authorities {
		listed := summary{a.ARN(caller.Account, caller.Region), "ROOT", "ACTIVE"}
		if a.Subordinate {
			listed.Type = "SUBORDINATE"
		}
		out.CertificateAuthorities = append(out.CertificateAuthorities, listed)
	}
	return out, nil
}

func operation(s *Simulator, answer func(*authority, input) (output, error)) awsrpc.Operation {
	return awsrpc.Handle(func(caller sim.Caller, in input) (output, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, a := range s.authorities {
			if a.ARN(caller.Account, caller.Region) != in.CertificateAuthorityArn {
				continue
			}
			if err := a.establish(); err != nil {
				return output{}, err
			}
			return answer(a, in)
		}
		return output{}, awsrpc.Errorf("ResourceNotFoundException", "Could not find certificate authority %s.", in.CertificateAuthorityArn)
	})
}

// establish makes the authority's certificates on first use, so that a sandbox
// that needs none pays for no keys.
func (a *authority) establish() (err error) {
	if a.cert != nil {
		return nil
	}
	template := func(name string) *x509.Certificate {
		return &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(a.Lifetime),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		}
	}
	a.key = sim.RSAKey(0)
	root := template("Simulated private root " + a.ID)
	if a.cert, err = sign(root, root, a.key.Public(), a.key); err != nil || !a.Subordinate {
		return err
	}
	rootKey := a.key
	a.key, a.chain = sim.RSAKey(1), encode(a.cert)
	a.cert, err = sign(template("Simulated subordinate "+a.ID), a.cert, a.key.Public(), rootKey)
	return err
}

func sign(template, parent *x509.Certificate, public any, key *rsa.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// encode leaves out the last newline, as AWS does.
func encode(cert *x509.Certificate) string {
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})))
}

func (*Simulator) authorityCertificate(a *authority, _ input) (output, error) {
	return output{Certificate: encode(a.cert), CertificateChain: a.chain}, nil
}

func (s *Simulator) issue(a *authority, in input) (output, error) {
	for _, earlier := range s.issued {
		if in.IdempotencyToken != "" && earlier.token == in.IdempotencyToken && s.opts.Now().Sub(earlier.at) < 5*time.Minute {
			return output{CertificateArn: earlier.arn}, nil
		}
	}
	block, _ := pem.Decode(in.Csr)
	if block == nil {
		return output{}, awsrpc.Errorf("MalformedCSRException", "The CSR is not PEM.")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || csr.CheckSignature() != nil {
		return output{}, awsrpc.Errorf("MalformedCSRException", "The CSR is not valid.")
	}
	end, understood := map[string]time.Time{
		"ABSOLUTE": time.Unix(in.Validity.Value, 0),
		"DAYS":     time.Now().AddDate(0, 0, int(in.Validity.Value)),
		"YEARS":    time.Now().AddDate(int(in.Validity.Value), 0, 0),
	}[in.Validity.Type]
	switch {
	case !understood || len(in.IdempotencyToken) > 36 || !strings.HasSuffix(in.SigningAlgorithm, "WITHRSA"):
		return output{}, awsrpc.Errorf("InvalidArgsException", "The validity, the token or the signing algorithm is not valid.")
	case end.After(a.cert.NotAfter):
		return output{}, awsrpc.Errorf("ValidationException", "The certificate validity specified exceeds the certificate authority validity.")
	case a.ShortLived && time.Until(end) > 7*24*time.Hour:
		return output{}, awsrpc.Errorf("ValidationException", "A short-lived certificate authority issues for at most 7 days.")
	}
	cert, err := sign(&x509.Certificate{
		RawSubject: csr.RawSubject, NotBefore: time.Now().Add(-time.Hour), NotAfter: end, BasicConstraintsValid: true,
	}, a.cert, csr.PublicKey, a.key)
	if err != nil {
		return output{}, err
	}
	arn := fmt.Sprintf("%s/certificate/%x", in.CertificateAuthorityArn, cert.SerialNumber)
	s.issued = append(s.issued, issued{arn, in.CertificateAuthorityArn, in.IdempotencyToken, encode(cert), s.opts.Now()})
	return output{CertificateArn: arn}, nil
}

func (s *Simulator) certificate(a *authority, in input) (output, error) {
	for _, c := range s.issued {
		if c.arn != in.CertificateArn || c.authorityARN != in.CertificateAuthorityArn {
			continue
		}
		if s.opts.Now().Before(c.at.Add(s.opts.IssueTime)) {
			return output{}, awsrpc.Errorf("RequestInProgressException", "The request to issue certificate %s is still in progress.", c.arn)
		}
		return output{Certificate: c.certificate, CertificateChain: strings.TrimSpace(encode(a.cert) + "\n" + a.chain)}, nil
	}
	return output{}, awsrpc.Errorf("ResourceNotFoundException", "Could not find certificate %s.", in.CertificateArn)
}
