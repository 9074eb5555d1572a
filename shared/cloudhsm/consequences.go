package cloudhsm

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/provider"
)

const (
	// dollarsAnHour is the price of one HSM in us-east-1.
	dollarsAnHour = 1.60
	hoursAMonth   = 730
	// leastYears is how long a certificate or an anchor must last to go unasked.
	leastYears = 5
)

func cost(hsms int) string {
	hourly := float64(hsms) * dollarsAnHour
	return fmt.Sprintf("about $%.2f an hour ($%.0f a month) at us-east-1 prices", hourly, hourly*hoursAMonth)
}

// withConsequences adds what follows from the whole document, so that it is
// shown or held at the first step and not at the one that brings it about.
func (at situation) withConsequences(d provider.Decision) provider.Decision {
	have := 0
	if at.Cluster != nil {
		have = len(at.Cluster.Hsms.serving())
	}
	switch want := at.Spec.HsmCount; {
	case want == nil:
	case *want > have:
		d = d.Causing(provider.Showing(events.Cost, "adds %s, costing %s", countHsms(*want-have), cost(*want-have)))
	case *want < have:
		d.Notes = append(d.Notes, fmt.Sprintf("removes %s, saving %s", countHsms(have-*want), cost(have-*want)))
	}
	if willInitialize(at.subject, at.Cluster) && at.Unconfirmed != StepInitialize && d.Field == "" {
		d = d.Causing(shortCertificate(at.certificatesToBe(), at.Now)...)
	}
	return d
}

// willHaveHsm is about the end of the run. The cluster may be nil.
func willHaveHsm(s *subject, c *cluster) bool {
	if s.Spec.HsmCount != nil {
		return *s.Spec.HsmCount > 0
	}
	return c != nil && len(c.Hsms.serving()) > 0
}

func willInitialize(s *subject, c *cluster) bool {
	fresh := c == nil || c.SourceBackup == "" && (c.State == stateCreating || c.State == stateUninitialized)
	return fresh && s.Spec.SourceBackupIdentifier == "" && wantsSigning(s) && willHaveHsm(s, c)
}

// lifelong is what InitializeCluster is given. The certificate is nil until it is signed.
type lifelong struct {
	certificate *x509.Certificate
	anchor      []*x509.Certificate
}

// certificatesToBe gives as much as is known. Text that cannot be read is refused elsewhere.
func (at situation) certificatesToBe() (l lifelong) {
	ca, m := at.Spec.Authority(), at.Memory.Signing
	switch {
	case ca.Offline:
		l.certificate = firstCertificate(ca.SignedCertificate)
		l.anchor, _ = declared.ParseCertificates(anchorIn(ca.SignedCertificate+"\n"+ca.TrustAnchor, ca.SignedCertificate))
	case m.Signer == signerOf(ca) && m.Certificate != "":
		l.certificate = firstCertificate(m.Certificate)
		l.anchor, _ = declared.ParseCertificates(m.Anchor)
	default:
		l.anchor, _ = declared.ParseCertificates(at.Issuers)
	}
	return l
}

func shortCertificate(l lifelong, now time.Time) []provider.Consequence {
	var short, sorts []string
	check := func(what string, cert *x509.Certificate) {
		if cert != nil && cert.NotAfter.Before(now.AddDate(leastYears, 0, 0)) {
			short = append(short, fmt.Sprintf("%s that ends on %s", what, cert.NotAfter.Format(time.DateOnly)))
			sorts = append(sorts, what)
		}
	}
	check("a certificate", l.certificate)
	for _, issuer := range l.anchor {
		check("a trust anchor", issuer)
	}
	if len(short) == 0 {
		return nil
	}
	return []provider.Consequence{provider.Holding(events.ShortCertificate,
		"the cluster would be initialized for life with %s; no API replaces either, so sign for at least %d years, with a CA that lasts as long",
		strings.Join(short, " and "), leastYears).About(sorts...)}
}
