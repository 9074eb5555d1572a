package eks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"time"

	"github.com/google/uuid"
)

// authority is one of a cluster's CAs, of which it has two at most.
type authority struct {
	id  string
	pem []byte
}

// trust is DescribeCluster's certificateAuthority.
type trust struct {
	Data   string `json:"data,omitempty"`
	Active struct {
		ID          string `json:"id"`
		ActivatedBy string `json:"activatedBy"`
	} `json:"active,omitzero"`
}

// addAuthority puts a CA in the bundle. The first one signs.
func (c *cluster) addAuthority(certificate []byte) {
	c.authorities = append(c.authorities, authority{uuid.NewString(), certificate})
	var bundle []byte
	for _, ca := range c.authorities {
		bundle = append(bundle, ca.pem...)
	}
	if c.CA.Data = base64.StdEncoding.EncodeToString(bundle); len(c.authorities) == 1 {
		c.signWith(c.authorities[0])
	}
}

func (c *cluster) signWith(ca authority) {
	c.CA.Active.ID, c.CA.Active.ActivatedBy, c.signingCA = ca.id, "EKS", ca.pem
}

// AppendCA starts a rotation as EKS does by itself: both CAs are trusted, the old one signs, and no event is sent.
func (s *Simulator) AppendCA(arn string) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubernetes"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now(), NotAfter: time.Now().AddDate(5, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, root, root, public, private)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c, found := s.clusters[arn]
	if !found || len(c.authorities) != 1 {
		return errors.New("only a running cluster with one CA takes a successor")
	}
	c.addAuthority(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return nil
}

// ActivateCA has the successor sign, and leaves the outgoing CA in the bundle. All clusters
// share one listener, whose certificate stays: Cluster.SigningCA says what a client must trust.
func (s *Simulator) ActivateCA(arn string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, found := s.clusters[arn]
	if !found || len(c.authorities) != 2 {
		return errors.New("the cluster has no successor CA")
	}
	c.signWith(c.authorities[1])
	return nil
}
