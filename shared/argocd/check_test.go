package argocd_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/resource"
)

const (
	server = `server: "https://a.example.com", `
	secret = "{fromSecret: muster/inputs/a}"
	token  = "config: {bearerToken: " + secret
	valid  = server + token + "}, "
	eks    = "access: {eks: {clusterName: a}}, "
)

func read(spec, more string) error {
	_, err := resource.Reader{Kinds: catalog.Kinds(), Prefix: "muster"}.ReadText("a.yaml", []byte("kind: argocd.Cluster\nname: a\nspec: {"+spec+"}\n"+more))
	return err
}

func TestWhatArgoCDWouldGetWrongIsRefusedOffline(t *testing.T) {
	const privateKey = `"-----BEGIN PRIVATE KEY-----\nhunter22\n-----END PRIVATE KEY-----"`
	for spec, want := range map[string]string{
		server: "no credentials",
		`server: "https://a.example.com?access_token=hunter22", ` + token + "}": "looks like a credential",
		valid + `namespaces: ["*"]`:                                                      "takes no pattern",
		valid + "rotateAfterDays: 30":                                                    "is of no use",
		eks + "rotateAfterDays: -1":                                                      "0 for never",
		"access: {rancher: {clusterId: ../local}}":                                       "the cluster's id in Rancher",
		"access: {rancher: {clusterId: c-a}, eks: {clusterName: a}}":                     "exactly one",
		"access: {rancher: {clusterId: c-a}}, systemNamespace: web":                      "makes no service account",
		"access: {rancher: {clusterId: c-a}}, config: {awsAuthConfig: {clusterName: a}}": "contradicts spec.access.rancher",
		server + "config: {tlsClientConfig: {insecure: true}}":                           "no credentials",
		token + "}":                             "spec.server: required",
		"server: a.example.com, " + token + "}": "such as https://",
		`server: "https://me:hunter22@a.example.com", ` + token + "}":                            "no user, password",
		server + token + ", username: a, password: " + secret + "}":                              "contradict each other",
		server + token + ", awsAuthConfig: {clusterName: a}}":                                    "contradict each other",
		server + "config: {awsAuthConfig: {clusterName: a}, execProviderConfig: {}}":             "contradict each other",
		server + "config: {username: a}":                                                         "go together",
		server + "config: {tlsClientConfig: {keyData: " + secret + "}}":                          "go together",
		server + "config: {bearerToken: hunter22}":                                               "spec.config.bearerToken",
		server + "config: {awsAuthConfig: {}}":                                                   "clusterName: required",
		server + "config: {awsAuthConfig: {clusterName: a, roleArn: admin}}":                     "ARN of an IAM role",
		server + "config: {execProviderConfig: {command: a, env: {ARGOCD_BINARY_NAME: argocd}}}": "would change what runs",
		eks + token + "}": "contradicts spec.access",
		eks + "config: {awsAuthConfig: {clusterName: b}}":                    "contradicts access.eks",
		server + token + ", tlsClientConfig: {caData: bm90IHBlbQ==}}":        "holds no certificate",
		server + token + ", tlsClientConfig: {caData: x, insecure: true}}":   "contradicts caData",
		server + token + ", tlsClientConfig: {caData: " + privateKey + "}}":  "holds a private key",
		server + token + `, proxyUrl: "ftp://p"}`:                            "socks5",
		server + token + `, proxyUrl: "http://me:hunter22@p"}`:               "no user or password",
		valid + `namespaces: ["web,api"]`:                                    "spec.namespaces[0]",
		valid + "systemNamespace: argocd":                                    "is of no use",
		eks + "systemNamespace: Argo/CD":                                     "spec.systemNamespace",
		valid + "shard: -1":                                                  "spec.shard",
		valid + "metadata: {labels: {env: has space}}":                       "spec.metadata.labels.env",
		valid + "metadata: {labels: {argocd.argoproj.io/secret-type: mine}}": "sets this label itself",
		valid + "metadata: {annotations: {managed-by: me}}":                  "sets this annotation itself",
	} {
		if err := read(spec, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("{%s}: error = %v, want one with %q and no secret", spec, err, want)
		}
	}
}

func TestSomeClustersNeedNoCredentials(t *testing.T) {
	for spec, more := range map[string]string{
		eks:       "",
		"":        "import: https://a.example.com",
		"name: a": "readOnly: true",
		`server: "https://kubernetes.default.svc"`:               "",
		`server: "arn:aws:eks:eu-west-1:111122223333:cluster/a"`: "",
	} {
		if err := read(spec, more); err != nil {
			t.Errorf("{%s} %s: %v", spec, more, err)
		}
	}
}

func TestRanchersOwnClusterKindTakesNoAccessThroughRancher(t *testing.T) {
	_, err := resource.Reader{Kinds: catalog.Kinds(), Prefix: "muster"}.ReadText("a.yaml", []byte("{kind: rancher.Cluster, name: a, spec: {access: {rancher: {clusterId: c-a}}}}"))
	if err == nil || !strings.Contains(err.Error(), "spec.access.rancher") {
		t.Errorf("got %v, want a refusal of spec.access.rancher", err)
	}
}
