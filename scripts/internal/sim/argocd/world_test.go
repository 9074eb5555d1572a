package argocd_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/scripts/internal/sim/argocd"
)

// world is the server, callers and target clusters that the recordings had.
type world struct {
	server  *argocd.Server
	tokens  map[string]string
	written map[any]bool // servers whose state in Redis this scenario set
}

func newWorld(version argocd.Version) *world {
	s := argocd.New(argocd.Options{Version: version})
	w := &world{server: s, tokens: map[string]string{"garbage": "garbage"}, written: map[any]bool{}}
	w.tokens["expired"] = s.IssueToken("admin")
	s.ExpireTokens("admin")
	w.tokens["revoked"] = s.IssueToken("muster")
	s.RevokeTokens("muster")
	for _, account := range []string{"admin", "muster", "viewer", "teama", "creator", "norights"} {
		w.tokens[account] = s.IssueToken(account)
	}
	s.SetPassword("admin", "<ADMIN_PASSWORD>")
	s.SetPolicy(`p, muster, clusters, *, *, allow
		p, viewer, *, get, *, allow
		p, teama, clusters, *, team-a/*, allow
		p, creator, clusters, create, *, allow`)
	s.SetProbe(recordedTargets)
	return w
}

func recordedTargets(c argocd.Cluster) error {
	role := ""
	if c.Config.AWSAuth != nil {
		role = c.Config.AWSAuth.RoleARN
	}
	ca, _ := clusterCA()
	switch exec := c.Config.ExecProvider; {
	case strings.HasSuffix(role, "/denied"):
		return argocd.ErrSTSRefuses
	case exec != nil && exec.Command == "not-installed":
		return fmt.Errorf("getting credentials: exec: executable %s not found\n\nIt looks like you are trying to use a client-go credential plugin that is not installed."+
			"\n\nTo learn more about this feature, consult the documentation available at:\n"+
			"      https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins\n\n%s", exec.Command, exec.InstallHint)
	case strings.HasSuffix(c.Server, ":1"):
		return errors.New("dial tcp 127.0.0.1:1: connect: connection refused")
	case strings.HasSuffix(c.Server, ":9902"):
		return errors.New("net/http: TLS handshake timeout")
	case strings.Contains(c.Server, "other.test") && c.Config.TLS.ServerName == "":
		return errors.New("tls: failed to verify certificate: x509: certificate is valid for localhost, *.clusters.test, not other.test")
	case !c.Config.TLS.Insecure && !bytes.Equal(c.Config.TLS.CAData, ca):
		return argocd.ErrUnknownAuthority
	case strings.HasSuffix(role, "/unmapped"), c.Config.AWSAuth == nil && c.Config.BearerToken == "<CLUSTER_TOKEN_BAD>":
		return argocd.ErrTargetRefuses
	}
	return nil
}

// happen does what took place outside the API before a step.
func (w *world) happen(t *testing.T, id string, s step) {
	const a, b = "https://a.clusters.test:6443", "https://b.clusters.test:6443"
	switch id {
	case "23.0", "23.4", "23.6", "23.9":
		var c argocd.Cluster
		text, _ := json.Marshal(s.SecretsAfter[0].Data)
		if err := json.Unmarshal(text, &c); err != nil {
			t.Fatal(err)
		}
		w.server.WriteSecret(s.SecretsAfter[0].Name, c)
	case "24.10":
		w.server.Put(argocd.Cluster{Server: "https://e.clusters.test:6443", Name: "e", Namespaces: []string{"web"}})
	case "26.5":
		for name, to := range map[string]string{"on-a": `"server":"` + a + `"`, "on-b": `"server":"` + b + `"`, "on-twin": `"name":"twin"`} {
			var create step
			err := json.Unmarshal(fmt.Appendf(nil, `{"request":{"method":"POST","path":"/api/v1/applications","as":"admin","contentType":"application/json","body":
				{"metadata":{"name":%q},"spec":{"source":{"repoURL":"<REPO_URL>","path":".","targetRevision":"main"},
				"destination":{%s,"namespace":"web"},"project":"default","syncPolicy":{"automated":{}}}}}}`, name, to), &create)
			if err != nil {
				t.Fatal(err)
			}
			w.call(create)
		}
	case "26.4", "26.6", "27.0":
		w.server.RunController(map[string]string{b: "failed to sync cluster " + b + ": failed to load initial state of resource CronJob.batch: failed to list resources: " +
			`cronjobs.batch is forbidden: User "nobody" cannot list resource "cronjobs" in API group "batch" at the cluster scope`})
	case "29.1":
		w.server.SetRedisDown(true)
	}
}

var clusterCA = sync.OnceValues(selfSigned)

var placeholders = sync.OnceValue(func() *strings.Replacer {
	ca, _ := clusterCA()
	other, _ := selfSigned()
	cert, key := selfSigned()
	encode := base64.StdEncoding.EncodeToString
	return strings.NewReplacer("<CA_PEM_BASE64>", encode(ca), "<OTHER_CA_PEM_BASE64>", encode(other),
		"<CLIENT_CERT_PEM_BASE64>", encode(cert), "<CLIENT_KEY_PEM_BASE64>", encode(key))
})

func selfSigned() (cert, key []byte) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	cert, _ = x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	key, _ = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}
