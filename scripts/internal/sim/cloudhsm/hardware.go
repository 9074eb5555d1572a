package cloudhsm

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
)

// Certificates is what a cluster shows of its identity, in PEM.
type Certificates struct {
	ClusterCsr                      string `json:",omitempty"`
	HsmCertificate                  string `json:",omitempty"`
	AwsHardwareCertificate          string `json:",omitempty"`
	ManufacturerHardwareCertificate string `json:",omitempty"`
	ClusterCertificate              string `json:",omitempty"`
}

// Forgery is a way in which an HSM's identity is false.
type Forgery int

// The forgeries. Each spoils one link and leaves the others whole.
const (
	Genuine Forgery = iota
	ForgedCSRSignature
	CSROfAnotherKey
	ForgedAWSCard
	ForgedManufacturerCard
)

// party is a name with its key.
type party struct {
	name []byte
	key  *rsa.PrivateKey
}

// The places in the shared series of keys.
const (
	awsRootKey = iota
	manufacturerRootKey
	cardKey
	firstPartitionKey
)

// factory holds what every HSM shares. The quirks are those of real hardware,
// on which x509.Certificate.Verify fails.
var factory = sync.OnceValue(func() (f struct {
	aws, manufacturer, card   party
	awsRoot, manufacturerRoot string
	awsCard, manufacturerCard string
}) {
	f.aws = party{packedName("Simulated AWS", "Simulated CloudHSM Root"), sim.RSAKey(awsRootKey)}
	f.manufacturer = party{packedName("Simulated Marvell", "simulated-ls2-root"), sim.RSAKey(manufacturerRootKey)}
	f.card = party{packedName("Simulated Marvell", "HSM:SIM0001, for FIPS mode"), sim.RSAKey(cardKey)}
	f.awsRoot = f.aws.certify(f.aws, 1, version3, basicConstraints(true))
	f.manufacturerRoot = f.manufacturer.certify(f.manufacturer, 0, version3, basicConstraints(true))
	f.awsCard = f.aws.certify(f.card, 2, version3, basicConstraints(false))
	f.manufacturerCard = f.manufacturer.certify(f.card, 2, version1)
	return f
})

// Roots gives the two roots that genuine simulated hardware chains to, in PEM.
func Roots() (aws, manufacturer string) { return factory().awsRoot, factory().manufacturerRoot }

// NewIdentity makes the CSR and the hardware certificates of the nth HSM.
func NewIdentity(n int, mode string, forgery Forgery) Certificates {
	f := factory()
	name := fmt.Sprintf("HSM:SIM0001:PARTN:%d, for %s mode", n+1, strings.ReplaceAll(mode, "NON_", "non-"))
	partition := party{packedName("Simulated Marvell", name), sim.RSAKey(firstPartitionKey + n)}
	certs := Certificates{
		HsmCertificate:                  f.card.certify(partition, int64(n+1), version3),
		AwsHardwareCertificate:          f.awsCard,
		ManufacturerHardwareCertificate: f.manufacturerCard,
	}
	impostor := party{f.card.name, f.aws.key}
	switch forgery {
	case CSROfAnotherKey:
		partition.key = impostor.key
	case ForgedAWSCard:
		certs.AwsHardwareCertificate = f.aws.certify(impostor, 3, version3, basicConstraints(false))
	case ForgedManufacturerCard:
		certs.ManufacturerHardwareCertificate = f.manufacturer.certify(impostor, 3, version1)
	case Genuine, ForgedCSRSignature:
	}
	csr := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{RawSubject: partition.name}, partition.key))
	if forgery == ForgedCSRSignature {
		csr[len(csr)-1] ^= 1
	}
	certs.ClusterCsr = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}))
	return certs
}

// packedName puts five attributes into one RDN, which pkix.Name cannot write back.
func packedName(organization, commonName string) []byte {
	attribute := func(id int, value string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, id}, Value: value}
	}
	return must(asn1.Marshal(pkix.RDNSequence{
		{attribute(6, "US"), attribute(8, "CA"), attribute(11, "LS2"), attribute(7, "SanJose"), attribute(10, organization)},
		{attribute(3, commonName)},
	}))
}

func basicConstraints(isCA bool) pkix.Extension {
	value := struct {
		IsCA bool `asn1:"optional"`
	}{isCA}
	return pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: must(asn1.Marshal(value))}
}

const (
	version1 = 0
	version3 = 2
)

// certify writes the ASN.1 itself, as crypto/x509 issues only version 3.
func (issuer party) certify(subject party, serial int64, version int, extensions ...pkix.Extension) string {
	type validity struct{ NotBefore, NotAfter time.Time }
	now := time.Now().UTC()
	sha256WithRSA := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}, Parameters: asn1.NullRawValue}
	body := must(asn1.Marshal(struct {
		Version      int `asn1:"optional,explicit,default:0,tag:0"`
		Serial       *big.Int
		Algorithm    pkix.AlgorithmIdentifier
		Issuer       asn1.RawValue
		Validity     validity
		Subject, Key asn1.RawValue
		Extensions   []pkix.Extension `asn1:"omitempty,optional,explicit,tag:3"`
	}{
		version, big.NewInt(serial), sha256WithRSA, asn1.RawValue{FullBytes: issuer.name},
		validity{now.AddDate(-1, 0, 0), now.AddDate(10, 0, 0)}, asn1.RawValue{FullBytes: subject.name},
		asn1.RawValue{FullBytes: must(x509.MarshalPKIXPublicKey(subject.key.Public()))}, extensions,
	}))
	digest := sha256.Sum256(body)
	signature := must(issuer.key.Sign(rand.Reader, digest[:], crypto.SHA256))
	der := must(asn1.Marshal(struct {
		Body      asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
		Signature asn1.BitString
	}{asn1.RawValue{FullBytes: body}, sha256WithRSA, asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}}))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// must is for encoding and signing fixed values, where an error is a bug.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
