package cloudformation_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func (w *world) hsmCluster(moreSpec string) string {
	return fmt.Sprintf("kind: cloudhsm.Cluster\nname: payments\nspec:\n  hsmType: hsm2m.medium\n  mode: FIPS\n  subnetIds: [%s]\n  hsmCount: 1\n%s", w.Getenv("SANDBOX_SUBNETS"), moreSpec)
}

func derOf(t *testing.T, text string) []byte {
	t.Helper()
	block, rest := pem.Decode([]byte(text))
	if block == nil || strings.TrimSpace(string(rest)) != "" {
		t.Fatalf("not one whole PEM block: %q", text)
	}
	return block.Bytes
}

func TestOutputsAreWholeOrNamedAndSecretsAreARNs(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")

	a := r.succeeds(r.create(r.hsmCluster(fmt.Sprintf("  activation: {instanceId: %s}\n", r.Getenv("SANDBOX_INSTANCE_ID")))))

	derOf(t, a.Data["clusterCertificates.clusterCsr"])
	derOf(t, a.Data["trustAnchor"])
	if arn := a.Data["adminPassword"]; !strings.HasPrefix(arn, "arn:") || strings.Contains(fmt.Sprint(a), r.Secret(arn)) {
		t.Errorf("adminPassword = %q", arn)
	}
	omitted := strings.Split(a.Data["omittedOutputs"], ",")
	for _, name := range omitted {
		if value, present := a.Data[name]; value != "" || !present || r.Output("cloudhsm.Cluster/payments", name) == "" {
			t.Errorf("%q is named as omitted; present = %t, value = %q", name, present, value)
		}
	}
	if !strings.HasPrefix(a.Data["id"], "cluster-") || a.Data["securityGroupId"] == "" || a.Data["vpcId"] == "" {
		t.Errorf("an id is missing: %v", a.Data)
	}
}

func TestOfflineSignatureComesInALaterStackUpdate(t *testing.T) {
	t.Parallel()
	r := newWorld(t).inStack("app")
	waiting := r.succeeds(r.create(r.hsmCluster("  certificateAuthority: {offline: true}\n")))
	if anchor, present := waiting.Data["trustAnchor"]; !present || anchor != "" || waiting.Data["clusterState"] != "UNINITIALIZED" {
		t.Fatalf("before the signature: %v", waiting.Data)
	}
	certificate, anchor := signOffline(t, waiting.Data["clusterCertificates.clusterCsr"])

	signed := r.succeeds(r.update(r.hsmCluster(fmt.Sprintf("  certificateAuthority: {offline: true, signedCertificate: %q, trustAnchor: %q}\n", certificate, anchor))))

	if signed.Data["id"] != waiting.Data["id"] || signed.Data["clusterState"] != "INITIALIZED" || strings.TrimSpace(signed.Data["trustAnchor"]) != strings.TrimSpace(anchor) {
		t.Errorf("after the signature: %v", signed.Data)
	}
}

func signOffline(t *testing.T, csrPEM string) (certificate, anchor string) {
	t.Helper()
	csr, err := x509.ParseCertificateRequest(derOf(t, csrPEM))
	if err != nil {
		t.Fatal(err)
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Offline root"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	issue := func(template *x509.Certificate, public any) string {
		der, err := x509.CreateCertificate(rand.Reader, template, root, public, key)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return issue(&x509.Certificate{RawSubject: csr.RawSubject, NotBefore: from, NotAfter: until}, csr.PublicKey), issue(root, key.Public())
}

func TestWhatAFailedCreateRetainedIsNamedAndTakenUpByTheNextTry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	properties := w.hsmCluster("") + "onDelete: retain\n"
	refusal := w.Faults.On("cloudhsm", "InitializeCluster").Always().Fail(http.StatusBadRequest, "CloudHsmAccessDeniedException")
	first := w.inStack("app")
	failed := first.fails(first.create(properties), "AccessDenied")
	id := w.Output("cloudhsm.Cluster/payments", "id")

	rolledBack := first.succeeds(first.delete())

	if !strings.Contains(failed.Reason, id) || !strings.Contains(rolledBack.Reason, id) || !strings.Contains(rolledBack.Reason, "$1.60") {
		t.Errorf("%s and its cost are not named:\n%s\n%s", id, failed.Reason, rolledBack.Reason)
	}
	refusal.Release()
	second := w.inStack("app")
	if got := second.succeeds(second.create(properties)).Data["id"]; got != id || len(w.CloudHSM.Clusters()) != 1 {
		t.Errorf("the next try has %s among %d clusters, want %s alone", got, len(w.CloudHSM.Clusters()), id)
	}
}

func TestAnotherStackDoesNotTakeUpWhatAFailedCreateRetained(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	properties := w.hsmCluster("") + "onDelete: retain\n"
	w.Faults.On("cloudhsm", "CreateHsm").Always().Fail(http.StatusBadRequest, "CloudHsmAccessDeniedException")
	first, other := w.inStack("app"), w.inStack("other")
	first.fails(first.create(properties), "AccessDenied")
	first.succeeds(first.delete())

	other.fails(other.create(w.hsmCluster("")+"onDelete: destroy\n"), "import")
	other.succeeds(other.delete())

	if clusters := w.CloudHSM.Clusters(); len(clusters) != 1 || clusters[0].State != "UNINITIALIZED" {
		t.Errorf("the retained cluster did not survive the other stack's rollback: %+v", clusters)
	}
}

func TestExampleTemplateRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var template struct {
		Resources map[string]struct {
			Properties yaml.Node `yaml:"Properties"`
		} `yaml:"Resources"`
		Outputs map[string]struct {
			Value yaml.Node `yaml:"Value"`
		} `yaml:"Outputs"`
	}
	raw, err := os.ReadFile("../../../../infra/examples/clusters.yaml")
	if err == nil {
		err = yaml.Unmarshal(raw, &template)
	}
	if err != nil || len(template.Resources) == 0 || len(template.Outputs) == 0 {
		t.Fatalf("read the example: %v", err)
	}
	parameters := map[string]any{
		"SubnetIds": strings.Split(w.Getenv("SANDBOX_SUBNETS"), ","), "Server": "https://prod.example.com", "TokenSecret": "muster/inputs/sandbox",
	}

	answers := map[string]answer{}
	for logicalID, declared := range template.Resources {
		r := w.inStack("example")
		r.properties = stringified(&declared.Properties, func(node *yaml.Node) any { return parameters[node.Value] })
		answers[logicalID] = r.succeeds(r.create(""))
	}

	for name, output := range template.Outputs {
		if logicalID, attribute, _ := strings.Cut(output.Value.Value, "."); answers[logicalID].Data[attribute] == "" {
			t.Errorf("the output %s is empty", name)
		}
	}
}
