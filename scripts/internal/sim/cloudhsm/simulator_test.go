package cloudhsm

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
)

// account calls a simulator whose clock moves only when told.
type account struct {
	*testing.T
	*Simulator
	caller sim.Caller
	clock  *time.Time
}

func newAccount(t *testing.T, opts Options) account {
	clock := time.Now()
	opts.Now = func() time.Time { return clock }
	return account{t, New(opts), sim.Caller{Account: "111111111111", Region: "us-east-1"}, &clock}
}

func (a account) pass(d time.Duration) { *a.clock = a.clock.Add(d) }

type fields = map[string]any

// call checks that the reply holds want.
func (a account) call(operation string, in fields, want string) {
	a.Helper()
	r := httptest.NewRequestWithContext(sim.WithCaller(a.Context(), a.caller), http.MethodPost, "/", strings.NewReader(string(must(json.Marshal(in)))))
	r.Header.Set("X-Amz-Target", "BaldrApiService."+operation)
	w := httptest.NewRecorder()
	a.ServeHTTP(w, r)
	if !strings.Contains(w.Body.String(), want) {
		a.Fatalf("%s answered %s, want %q", operation, w.Body, want)
	}
}

var newCluster = fields{"HsmType": hsm2, "Mode": "FIPS", "SubnetIds": []string{SubnetA, SubnetB}}

func (a account) clusterWithCSR() Cluster {
	a.Helper()
	a.call("CreateCluster", newCluster, creating)
	hsm := fields{"ClusterId": a.Clusters()[0].ID, "AvailabilityZone": "us-east-1a"}
	a.call("CreateHsm", hsm, "not allowed while")
	a.pass(time.Hour)
	a.call("CreateHsm", hsm, creating)
	a.pass(time.Hour)
	return a.Clusters()[0]
}

func selfMadeCertificate(c Cluster, csrPEM string) fields {
	block, _ := pem.Decode([]byte(csrPEM))
	csr, key := must(x509.ParseCertificateRequest(block.Bytes)), sim.RSAKey(0)
	root := &x509.Certificate{RawSubject: packedName("Test", "root"), NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true}
	issue := func(template *x509.Certificate, public any) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, root, public, key))}))
	}
	return fields{
		"ClusterId": c.ID, "TrustAnchor": issue(root, key.Public()),
		"SignedCert": issue(&x509.Certificate{RawSubject: csr.RawSubject, NotAfter: root.NotAfter}, csr.PublicKey),
	}
}

func TestRefusesWhatAWSRefuses(t *testing.T) {
	a := newAccount(t, Options{})
	c := a.clusterWithCSR()
	second := fields{"ClusterId": c.ID, "AvailabilityZone": "us-east-1b"}
	a.call("CreateHsm", second, "already contains an HSM but has not yet been fully activated")
	a.call("DeleteCluster", fields{"ClusterId": c.ID}, "still contains HSMs")
	a.call("InitializeCluster", selfMadeCertificate(c, NewIdentity(1, "FIPS", Genuine).ClusterCsr), "not the key of the cluster's CSR")

	right := selfMadeCertificate(c, c.Certificates.ClusterCsr)
	a.call("InitializeCluster", right, initializing)
	a.call("InitializeCluster", right, "not allowed while")
	a.pass(time.Hour)
	a.call("CreateHsm", second, "not yet been fully activated")
	anchor, _ := right["TrustAnchor"].(string)
	otherAnchor, _ := Roots()
	if a.Activate(a.caller, c.Hsms[0].EniIP, otherAnchor, "password1") == nil {
		t.Error("a client with another anchor activated the cluster")
	}
	if err := a.Activate(a.caller, c.Hsms[0].EniIP, anchor, "password1"); err != nil {
		t.Fatal(err)
	}
	a.pass(time.Hour)
	a.call("CreateHsm", second, creating)
	a.call("DescribeBackups", nil, ready)
}

func TestABadCertificateCanFailLater(t *testing.T) {
	a := newAccount(t, Options{Unverified: Contrary})
	c := a.clusterWithCSR()
	a.call("InitializeCluster", selfMadeCertificate(c, NewIdentity(1, "FIPS", Genuine).ClusterCsr), initializing)
	a.pass(time.Hour)
	a.call("DescribeClusters", nil, `"State":"UNINITIALIZED","StateMessage":"Initialization failed`)
}

func TestReadsLagAndEachAccountAndRegionHasItsOwnQuota(t *testing.T) {
	a := newAccount(t, Options{ClusterQuota: 1, Unverified: Unverified{ReadLag: time.Minute}})
	a.call("CreateCluster", newCluster, creating)
	a.call("CreateCluster", newCluster, "limit of 1 clusters")
	a.call("DescribeClusters", nil, `"Clusters":[]`)
	a.pass(time.Minute)
	a.call("DescribeClusters", nil, creating)
	for _, a.caller = range []sim.Caller{{Account: "111111111111", Region: "eu-west-1"}, {Account: "222222222222", Region: "us-east-1"}} {
		a.call("DescribeClusters", nil, `"Clusters":[]`)
		a.call("CreateCluster", newCluster, creating)
	}
}
