package cloudhsm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

// learnSigning drops what was remembered for a CSR or a certificate that turns
// out not to be the cluster's.
func (at situation) learnSigning() {
	c, m := at.Cluster, &at.Memory.Signing
	actual := c.Certificates.ClusterCertificate
	switch {
	case c.State == stateUninitialized:
		if c.Certificates.ClusterCsr != m.CSR {
			*m = signing{}
		}
	case m.Certificate != "" && (!m.Sent || actual != "" && !sameCertificate(actual, m.Certificate)):
		*m = signing{CSR: m.CSR, Identity: m.Identity}
	default:
		m.Accepted = m.Sent
	}
}

// refuseUnsignable comes before anything is made, so that no HSM bills while it
// cannot be signed.
func (at situation) refuseUnsignable() *provider.Decision {
	ca, c := at.Spec.Authority(), at.Connection
	switch {
	case ca.PrivateCaARN != "" && !slices.Contains(c.PrivateCAs, ca.PrivateCaARN):
		return new(provider.Refuse("private CA %s is not among the privateCaArns of connection %s; an administrator adds it with muster connect", ca.PrivateCaARN, c.Key()))
	case at.Spec.SourceBackupIdentifier != "" || !wantsSigning(at.subject):
	case ca.TrustAnchor != "" && !ca.Offline:
		return new(provider.Refuse("the cluster is not initialized, and %s would sign it for life, whatever trustAnchor says. "+
			"To sign with that anchor's CA, set offline: true beside it; otherwise leave trustAnchor out", signerOf(ca)))
	case (c.AWSRoots == "") != (c.ManufacturerRoots == ""):
		return new(provider.Refuse("connection %s has only one of awsRoots and manufacturerRoots, so no HSM can pass the identity check; an administrator gives both, or neither, with muster connect", c.Key()))
	}
	return nil
}

// checkAuthority refuses a signer that may not be used, or that is not the one
// the cluster was initialized by. A document that names none is always right.
func (at situation) checkAuthority() *provider.Decision {
	c, ca, m := at.Cluster, at.Spec.Authority(), at.Memory.Signing
	if !c.isInitialized() {
		return at.refuseUnsignable()
	}
	certificate := certificateOf(c, at.Memory)
	var fault string
	switch {
	case signerOf(ca) != signerKMS && m.Signer != "" && signerOf(ca) != m.Signer:
		fault = "its certificate was signed by " + m.Signer
	case certificate == "":
		return nil
	case ca.SignedCertificate != "" && !sameCertificate(ca.SignedCertificate, certificate):
		fault = "signedCertificate is not its certificate"
	case ca.TrustAnchor != "" && anchorIn(ca.SignedCertificate+"\n"+ca.TrustAnchor, certificate) == "":
		fault = "trustAnchor did not issue its certificate"
	default:
		return nil
	}
	return new(provider.Refuse("cluster %s is initialized and %s. No API replaces a cluster's certificate: correct certificateAuthority, or leave it out", c.ID, fault))
}

// wantsSigning is false for an import that asks for nothing: signing is for life,
// and its owner may be doing it elsewhere.
func wantsSigning(s *subject) bool {
	return !s.Imported || s.Spec.HsmCount != nil || s.Spec.CertificateAuthority != nil || s.Spec.Activation != nil
}

// sign takes a cluster with its first HSM to InitializeCluster.
func (at situation) sign() *provider.Decision {
	c := at.Cluster
	if c.State != stateUninitialized || len(c.Hsms.in(stateActive)) == 0 {
		return nil
	}
	if c.Certificates.ClusterCsr == "" && !wantsSigning(at.subject) {
		return nil
	}
	d := at.verify()
	if d == nil && wantsSigning(at.subject) {
		d = new(at.certify())
	}
	if d != nil {
		d.Diff = []events.Difference{diff.Of("clusterState", stateInitialized, c.State)}
	}
	return d
}

func (at situation) verify() *provider.Decision {
	c, m := at.Cluster, &at.Memory.Signing
	if certs := c.Certificates; slices.Contains([]string{certs.ClusterCsr, certs.HsmCertificate, certs.AwsHardwareCertificate, certs.ManufacturerHardwareCertificate}, "") {
		return new(wait("the HSM is up and its CSR has not appeared yet. If it never does, set hsmCount to 0 and then back, for another HSM").UpTo(time.Hour))
	}
	identity, err := VerifyIdentity(c.Certificates, at.Connection.Settings, at.Now)
	if err != nil {
		*m = signing{}
		return new(provider.Refuse("cluster %s failed its identity check, and nothing was signed: %v. Its HSM still costs %s: "+
			"have an administrator check the connection's roots and run muster retry, or delete the cluster and tell AWS Support", c.ID, err, cost(1)))
	}
	m.CSR, m.Identity = c.Certificates.ClusterCsr, identity
	return nil
}

func (at situation) certify() provider.Decision {
	ca, m := at.Spec.Authority(), &at.Memory.Signing
	fresh := signing{CSR: m.CSR, Identity: m.Identity, Signer: signerOf(ca)}
	switch {
	case m.Accepted && at.readsAgain(&m.Rereads, staleSpan):
		return wait("cluster %s shows as UNINITIALIZED again; making sure of it", at.ID)
	case m.Accepted:
		*m = fresh
		return provider.Refuse("AWS took the certificate, and then put cluster %s back to %s. Correct certificateAuthority, or run muster retry", at.ID, at.Cluster.status())
	case ca.Offline:
		*m = fresh
		if d := at.takeOffline(ca); d != nil {
			return *d
		}
	case m.Signer != signerOf(ca) || m.Certificate == "":
		if m.Signer != signerOf(ca) {
			*m = fresh
		}
		return provider.Act(StepSignCSR, "signing the CSR with "+m.Signer)
	}
	m.Sent = true
	return provider.Act(StepInitialize, "initializing the cluster").Once(readLag)
}

func (at situation) takeOffline(ca CertificateAuthority) *provider.Decision {
	m := &at.Memory.Signing
	// When AWS swaps the HSM there is a new CSR to sign, so the reasons name the HSM.
	hsm := at.Cluster.Hsms[0].ID
	request := fmt.Sprintf("sign the CSR of %s, in outputs.clusterCertificates.clusterCsr, and apply the document again with signedCertificate and trustAnchor in spec.certificateAuthority. "+
		"Meanwhile the HSM costs %s", hsm, cost(1))
	if ca.SignedCertificate == "" {
		return new(provider.Park("SignatureNeeded:"+hsm, request))
	}
	var err error
	m.signed, err = CheckSigned(m.CSR, ca.SignedCertificate, ca.TrustAnchor, at.Now)
	switch {
	case errors.Is(err, ErrAnotherCSR):
		d := provider.Park("CertificateRefused:"+hsm, fmt.Sprintf("signedCertificate is refused: %v, so it is for another cluster or for an HSM that AWS has replaced. Please %s", err, request))
		d.Field = "spec.certificateAuthority.signedCertificate"
		return &d
	case err != nil:
		return new(provider.Refuse("signedCertificate is refused: %v. Please %s", err, request))
	}
	return nil
}

func (k kind) initialize(ctx context.Context, s *subject) error {
	m := &s.Memory.Signing
	_, err := k.client(s.Connection).InitializeCluster(ctx, &cloudhsmv2.InitializeClusterInput{
		ClusterId: &s.ID, SignedCert: &m.Certificate, TrustAnchor: &m.Anchor,
	}, sendOnce)
	err = sortWrite(s, "initialize cluster "+s.ID, err)
	m.Accepted, m.Sent = err == nil, err == nil || failure.InDoubt(err)
	return err
}
