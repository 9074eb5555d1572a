//go:build e2e

// Package migrate_test moves what the real providers made to Muster.
package migrate_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/test/e2e/rancher/tofu"
	"github.com/muster/muster/shared/encode"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfFunction()
	// Scripts find this binary on their PATH as muster.
	if filepath.Base(os.Args[0]) == "muster" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
	}
	os.Exit(m.Run())
}

// desk is a folder with a configuration, and a shell that has tofu and muster.
type desk struct {
	*sandboxtest.World
	t         *testing.T
	workspace *tofu.Workspace
	dir, bin  string
	// printed is all that the scripts have printed.
	printed string
}

func newDesk(t *testing.T, configurations ...string) *desk {
	d := &desk{World: sandboxtest.New(t, sandboxtest.NoSchedules), t: t, dir: t.TempDir(), bin: t.TempDir()}
	self, err := os.Executable()
	check(t, err)
	check(t, os.Symlink(self, filepath.Join(d.bin, "muster")))
	d.workspace, err = tofu.New(t.Context(), d.dir, tofu.Rancher{URL: d.Rancher.URL, Token: d.Rancher.Token, CA: sandbox.CA()})
	check(t, err)
	for _, name := range configurations {
		check(t, os.CopyFS(d.dir, os.DirFS(filepath.Join("testdata", name))))
	}
	return d
}

func (d *desk) run(script string, says ...string) string {
	d.t.Helper()
	script = regexp.MustCompile(`(?m)^(.*)# exits (\d).*$`).ReplaceAllString(script, `code=0; $1 || code=$$?; [ $$code = $2 ]`)
	out, err := d.workspace.Script(d.t.Context(), script, d.bin, append(d.Env(), "MUSTER_PREFIX="+d.Prefix)...)
	if err != nil {
		d.t.Fatalf("%s\n%v\n%s", script, err, out[max(0, len(out)-4000):])
	}
	d.printed += out
	holds(d.t, out, says...)
	return out
}

// wantAllImportable tries the other way over, from the server.
func (d *desk) wantAllImportable() {
	d.t.Helper()
	if said := d.run("muster import --all --out found; cat found/*\nmuster plan -f found # exits 2"); !regexp.MustCompile(`Plan: \d\d import\.`).MatchString(said) {
		d.t.Errorf("want a plan of imports alone:\n%s", said)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text[max(0, len(text)-3000):])
		}
	}
}

func lacksSecrets(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
			t.Errorf("the secret %q was printed or written", secret)
		}
	}
}

// guide gives the commands of one section of the guide, a block at a time.
func guide(t *testing.T, heading string) (blocks []string) {
	page, err := os.ReadFile("../../../../docs/migrating.md")
	check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

func TestTheGuideMovesWhatOpenTofuBuiltAndNothingIsWrittenOrDestroyed(t *testing.T) {
	d := newDesk(t, "platform")
	d.run("tofu init; tofu apply -auto-approve -target=rancher2_cluster.edge")
	d.Rancher.ConnectAgent(strings.Trim(d.run("echo rancher2_cluster.edge.id | tofu console"), "\"\n"))
	d.run("tofu apply -auto-approve; cp terraform.tfstate before.tfstate")
	d.wantAllImportable()
	// The server shows the licence as any other entry of a ConfigMap; only the state marks it.
	d.printed = ""
	writes := len(d.Rancher.Writes())
	steps := guide(t, "From Terraform or OpenTofu")
	if len(steps) != 3 {
		t.Fatalf("the guide has %d steps, want three", len(steps))
	}

	d.run(steps[0], "32 documents written", "8 secrets stored", "terraform_data: 1", "may hold a secret: spec.data.licence")
	if strings.Contains(d.printed, "no such property") {
		t.Errorf("an attribute is unknown:\n%s", d.printed)
	}
	d.run(steps[1], "Plan: 32 import.", "32 Ready", "Plan: 32 no change.")
	d.run("muster drift")
	lacksSecrets(t, d.run("cat fleet/*")+d.printed+d.Logs(), "long passw0rd", "github-client-s3cret", "correct horse", "r3gistry-passw0rd",
		"licence-4711-0815", "battery staple", "ocean-access-t0ken", "chart-passw0rd")
	documents := d.run("cat fleet/*.yaml",
		"name: team-shop\n", "name: team-shop-stage-1\n", "name: team-search-member-bob\n",
		"clusterId: {fromResource: rancher.ClusterV2/built, output: clusterV1Id}",
		"projectId: {fromResource: rancher.Cluster/edge, output: defaultProjectId}",
		"name: {fromResource: rancher.MachineConfigV2/size-big, output: name}",
		"host: db.example.com", "enabled: false")
	if left := regexp.MustCompile(`(?m)^ .*(\b(c|p|u|rt|cc|nc)-\w{3,}|cattle\.io|nyc3|: ""|: \[\]).*`).FindAllString(documents, -1); len(left) > 2 {
		t.Errorf("literal ids, or computed or default values, are left besides the two machine configs' own names: %q", left)
	}

	d.run(steps[2], "0 to add, 0 to change, 0 to destroy, 32 to forget")
	if left := d.run("tofu state list"); left != "terraform_data.network\n" {
		t.Errorf("the state still has:\n%s", left)
	}
	d.run("muster plan -f fleet", "Plan: 32 no change.")
	// The script does the same, for a release without removed blocks.
	if left := d.run("cp before.tfstate terraform.tfstate; sh fleet/forget.sh tofu > /dev/null; tofu state list"); left != "data.rancher2_project.default\nterraform_data.network\n" {
		t.Errorf("after forget.sh the state still has:\n%s", left)
	}
	if extra := d.Rancher.Writes()[writes:]; len(extra) > 0 {
		t.Errorf("Rancher was written to: %v", extra)
	}

	// From here on Muster has them: a changed value is sent, with the secret that the state had.
	d.run("sed -i 's/replicas: 2/replicas: 3/' fleet/rancher.AppV2.yaml; muster apply -f fleet; muster plan -f fleet")
	sent := d.Rancher.Writes()[writes:]
	if len(sent) != 1 {
		t.Fatalf("the change wrote %v, want one upgrade", sent)
	}
	holds(t, string(encode.JSON(sent[0])), `"database":{"host":"db.example.com","password":"chart-passw0rd"}`, `"replicas":3`)
}

func TestTheGuideWorksOnItsOwnExample(t *testing.T) {
	d := newDesk(t)
	// conda-forge files the provider under hashicorp.
	example := strings.Replace(guide(t, "Something to practise on")[0], `"rancher/rancher2"`, `"registry.terraform.io/hashicorp/rancher2"`, 1)
	check(t, os.WriteFile(filepath.Join(d.dir, "ca.pem"), []byte(sandbox.CA()), 0o600))
	d.run("unset RANCHER_TOKEN_KEY RANCHER_CA_CERTS; SANDBOX_CA_FILE=ca.pem\n"+example+strings.Join(guide(t, "From Terraform or OpenTofu"), ""),
		"Plan: 3 import.", "Plan: 3 no change.", "0 to destroy, 3 to forget")
}

func TestTheOtherKindsMoveWithoutAWrite(t *testing.T) {
	d := newDesk(t, "others")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "shop.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	check(t, os.WriteFile(filepath.Join(d.dir, "key.pem"), keyPEM, 0o600))
	check(t, os.WriteFile(filepath.Join(d.dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	d.run("tofu init; tofu apply -auto-approve -var cluster_id=" + d.Rancher.AddCluster("edge"))
	d.printed = ""
	writes := len(d.Rancher.Writes())

	d.wantAllImportable()
	if said := d.run("muster migrate terraform.tfstate --out fleet --store-secrets"); strings.Contains(said, "Left out") || strings.Contains(said, "out of the document") {
		t.Errorf("something was left out:\n%s", said)
	}
	d.run("muster apply -f fleet; muster plan -f fleet; muster drift; cat fleet/*")

	lacksSecrets(t, d.printed, "s3cret", string(keyPEM))
	if extra := d.Rancher.Writes()[writes:]; len(extra) > 0 {
		t.Errorf("Rancher was written to: %v", extra)
	}
}

func TestAStateThatOpenTofuEncryptedIsNamedAsSuch(t *testing.T) {
	d := newDesk(t, "encrypted")
	d.run("tofu init; tofu apply -auto-approve")
	d.run("muster migrate terraform.tfstate --out fleet # exits 1", "encrypted by OpenTofu", "tofu state pull")
	d.run(`tofu state pull | muster migrate - --out fleet --connection 'rancher2.site["west"]=default'; cat fleet/*.yaml`,
		"2 documents written", "name: viewer-east\nconnection: site-east\n", "name: viewer-west\nimport: ")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
