// Package certificates_test checks certificates that the CloudHSM simulator makes and forges.
package certificates_test

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	simulated "github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/shared/cloudhsm"
	"github.com/muster/muster/shared/connection"
)

func hardware(n int, forgery simulated.Forgery) cloudhsm.ClusterCertificates {
	certs := simulated.NewIdentity(n, "FIPS", forgery)
	return cloudhsm.ClusterCertificates{
		ClusterCsr: certs.ClusterCsr, HsmCertificate: certs.HsmCertificate,
		AwsHardwareCertificate: certs.AwsHardwareCertificate, ManufacturerHardwareCertificate: certs.ManufacturerHardwareCertificate,
	}
}

// reissue signs cert's name and key again, with the shared key at issuerKey.
func reissue(t *testing.T, cert, issuer *x509.Certificate, issuerKey int, edit func(*x509.Certificate)) string {
	t.Helper()
	template := &x509.Certificate{RawSubject: cert.RawSubject, NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(time.Hour)}
	edit(template)
	der, err := x509.CreateCertificate(rand.Reader, template, &x509.Certificate{RawSubject: issuer.RawSubject}, cert.PublicKey, sim.RSAKey(issuerKey))
	if err != nil {
		t.Fatal(err)
	}
	return pemOf(der)
}

func expired(c *x509.Certificate)  { c.NotAfter = time.Now().Add(-time.Hour) }
func withSHA1(c *x509.Certificate) { c.SignatureAlgorithm = x509.SHA1WithRSA }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want %q", err, want)
	}
}

func TestSimulatedHardwareHasTheQuirksOfRealHardware(t *testing.T) {
	certs := hardware(0, simulated.Genuine)
	_, manufacturerRoot := simulated.Roots()
	root, hsm := firstCertificate(manufacturerRoot), firstCertificate(certs.HsmCertificate)
	card, awsCard := firstCertificate(certs.ManufacturerHardwareCertificate), firstCertificate(certs.AwsHardwareCertificate)
	if card.Version != 1 || root.SerialNumber.Sign() != 0 || len(hsm.Extensions) != 0 {
		t.Errorf("card version %d, root serial %v, HSM extensions %d; want 1, 0 and 0", card.Version, root.SerialNumber, len(hsm.Extensions))
	}
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	opts.Roots.AddCert(root)
	opts.Intermediates.AddCert(card)
	if _, err := hsm.Verify(opts); err == nil {
		t.Error("Verify takes the manufacturer's chain, which it refuses on real hardware")
	}
	if hsm.CheckSignatureFrom(awsCard) == nil {
		t.Error("CheckSignatureFrom takes the owner's card, which it refuses on real hardware")
	}
}

func TestIdentityIsCheckedAsFarAsTheRootsAllow(t *testing.T) {
	awsRoot, manufacturerRoot := simulated.Roots()
	root, genuine := firstCertificate(manufacturerRoot), hardware(0, simulated.Genuine)
	const rootKey = 1
	oldRoot := reissue(t, root, root, rootKey, expired)
	withCard := func(edit func(*x509.Certificate)) cloudhsm.ClusterCertificates {
		certs := genuine
		certs.ManufacturerHardwareCertificate = reissue(t, firstCertificate(certs.ManufacturerHardwareCertificate), root, rootKey, edit)
		return certs
	}
	for name, test := range map[string]struct {
		certs             cloudhsm.ClusterCertificates
		aws, manufacturer string
		want              cloudhsm.Identity
		wantError         string
	}{
		"no roots":                     {genuine, "", "", cloudhsm.Signatures, ""},
		"both roots":                   {genuine, awsRoot, manufacturerRoot, cloudhsm.Chains, ""},
		"an expired root, reissued":    {genuine, awsRoot, oldRoot + manufacturerRoot, cloudhsm.Chains, ""},
		"a card that is marked a CA":   {withCard(func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }), awsRoot, manufacturerRoot, cloudhsm.Chains, ""},
		"only an expired root":         {genuine, awsRoot, oldRoot, cloudhsm.Unchecked, "root in manufacturerRoots expired"},
		"roots swapped":                {genuine, manufacturerRoot, awsRoot, cloudhsm.Unchecked, "no root in the connection's awsRoots"},
		"roots for one chain":          {genuine, awsRoot, "", cloudhsm.Unchecked, "add manufacturerRoots"},
		"an expired card":              {withCard(expired), awsRoot, manufacturerRoot, cloudhsm.Unchecked, "hardware certificate expired"},
		"a card signed with SHA-1":     {withCard(withSHA1), "", "", cloudhsm.Unchecked, "SHA-1"},
		"a CSR with a false signature": {hardware(0, simulated.ForgedCSRSignature), "", "", cloudhsm.Unchecked, "own signature"},
		"a CSR of another key":         {hardware(0, simulated.CSROfAnotherKey), "", "", cloudhsm.Unchecked, "not the HSM certificate's"},
		"a false AWS card":             {hardware(0, simulated.ForgedAWSCard), "", "", cloudhsm.Unchecked, "not signed by the AWS"},
		"a false manufacturer's card":  {hardware(0, simulated.ForgedManufacturerCard), "", "", cloudhsm.Unchecked, "not signed by the manufacturer's"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := cloudhsm.VerifyIdentity(test.certs, connection.Settings{AWSRoots: test.aws, ManufacturerRoots: test.manufacturer}, time.Now())
			if got != test.want {
				t.Errorf("identity = %s, want %s", got, test.want)
			}
			wantError(t, err, test.wantError)
		})
	}
}

func TestOnlyASoundCertificateForTheCSRGoesToAWS(t *testing.T) {
	certs := hardware(0, simulated.Genuine)
	hsm := firstCertificate(certs.HsmCertificate)
	isCA := func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }
	plain := func(*x509.Certificate) {}
	named := func(name string, key int) *x509.Certificate {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
		der, err := x509.CreateCertificate(rand.Reader, template, template, sim.RSAKey(key).Public(), sim.RSAKey(key))
		if err != nil {
			t.Fatal(err)
		}
		return firstCertificate(pemOf(der))
	}
	ca, sub := named("root", 0), named("intermediate", 1)
	root, intermediate := reissue(t, ca, ca, 0, isCA), reissue(t, sub, ca, 0, isCA)
	leaf, deepLeaf := reissue(t, hsm, ca, 0, plain), reissue(t, hsm, sub, 1, plain)
	for name, test := range map[string]struct{ certificate, anchor, wantAnchor, wantError string }{
		"plain":                      {leaf, root, root, ""},
		"as Windows saves it":        {"\ufeff" + strings.ReplaceAll(leaf, "\n", "\r\n"), "\ufeff" + strings.ReplaceAll(root, "\n", "\r\n"), root, ""},
		"with openssl's text":        {"Certificate:\n    Data:\n" + leaf, "subject=CN_root\n" + strings.TrimSpace(root), root, ""},
		"a chain, root first":        {deepLeaf, root + intermediate, intermediate + root, ""},
		"a chain after the leaf":     {deepLeaf + intermediate, root, intermediate + root, ""},
		"a chain without its root":   {deepLeaf, intermediate, "", "self-signed root"},
		"swapped":                    {root, leaf, "", "swapped"},
		"another CA":                 {deepLeaf, root, "", "does not hold the CA"},
		"expired":                    {reissue(t, hsm, ca, 0, expired), root, "", "it expired"},
		"an expired anchor":          {leaf, reissue(t, ca, ca, 0, expired), "", "trust anchor expired"},
		"SHA-1":                      {reissue(t, hsm, ca, 0, withSHA1), root, "", "-sha256"},
		"an anchor that is not a CA": {leaf, reissue(t, ca, ca, 0, func(c *x509.Certificate) { c.BasicConstraintsValid = true }), "", "CA:TRUE"},
		"the CSR itself":             {certs.ClusterCsr, root, "", "CERTIFICATE REQUEST"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := cloudhsm.CheckSigned(certs.ClusterCsr, test.certificate, test.anchor, time.Now())
			wantError(t, err, test.wantError)
			if got.Anchor != test.wantAnchor {
				t.Errorf("anchor = %q, want %q", got.Anchor, test.wantAnchor)
			}
		})
	}
	if _, err := cloudhsm.CheckSigned(hardware(1, simulated.Genuine).ClusterCsr, leaf, root, time.Now()); !errors.Is(err, cloudhsm.ErrAnotherCSR) {
		t.Errorf("for another CSR: error = %v, want %v", err, cloudhsm.ErrAnotherCSR)
	}
}

func pemOf(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func firstCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		panic(err)
	}
	return cert
}
