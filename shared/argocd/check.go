package argocd

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/resource"
)

var roleARN = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]+$`)

type checker struct{ problems resource.Problems }

func (c *checker) refuse(field, format string, args ...any) {
	c.problems = append(c.problems, resource.Problem{Field: field, Cause: fmt.Sprintf(format, args...)})
}

// checkDocument refuses what Argo CD would refuse, and what it would accept and then get wrong.
func checkDocument(doc resource.Document) error {
	var spec Spec
	if err := json.Unmarshal(doc.Spec, &spec); err != nil {
		return err
	}
	var c checker
	if doc.ReadOnly {
		if doc.Import == "" && len(selection(spec)) == 0 && spec.Server == "" {
			c.refuse("spec", "a look-up selects by server or name; give one")
		}
		return c.problems.Err()
	}
	if err := spec.Access.Check(); err != nil {
		c.problems = append(c.problems, resource.ProblemsOf(err)...)
	}
	c.server(spec, doc.Import)
	c.credentials(spec, doc.Import != "")
	c.tls(spec.Config.TLS)
	c.proxy(spec.Config.ProxyURL)
	// Argo CD stores any text as a namespace, and an import must be able to say what is there.
	c.namespaces(spec.Namespaces, doc.Import != "" && spec.Access == nil)
	c.placement(spec)
	c.rotation(spec)
	c.metadata(spec.Metadata)
	return c.problems.Err()
}

// The URL is not quoted, as a mistaken one may hold a password.
func (c *checker) server(spec Spec, imported string) {
	server := trimServer(spec.Server)
	u, err := url.Parse(server)
	switch {
	case server == "" && (spec.Access != nil || imported != ""), isARN(server):
	case server == "":
		c.refuse("spec.server", "required, unless access or import is given")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		c.refuse("spec.server", "give the API server's URL, such as https://prod.example.com:6443")
	case u.User != nil || strings.ContainsAny(server, "# "):
		c.refuse("spec.server", "must hold no user, password, fragment or space")
	case holdsCredential(u.Query()):
		c.refuse("spec.server", "its query looks like a credential, which Argo CD would show to every reader and never send; give it in spec.config")
	}
}

func holdsCredential(query url.Values) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(query)), func(name string) bool { return resource.IsCredential(name, query.Get(name)) })
}

func (c *checker) credentials(spec Spec, imported bool) {
	config := spec.Config
	given := config.credentials()
	// A certificate is shown in the handshake, so it can go with any other way.
	certificate := config.TLS.CertData != "" || config.TLS.KeyData != nil
	if certificate && len(given) > 1 {
		given = given[:len(given)-1]
	}
	switch {
	case len(given) > 1:
		c.refuse("spec.config", "%s contradict each other; give one way to authenticate", strings.Join(given, " and "))
	case !spec.authenticates() && !imported && !needsNoCredentials(trimServer(spec.Server)):
		c.refuse("spec.config", "no credentials, so Argo CD would accept the cluster and then fail to use it; "+
			"give bearerToken, username and password, awsAuthConfig, execProviderConfig or a client certificate, or give spec.access")
	case spec.Access != nil && len(given) == 1 && config.AWSAuth == nil && config.ExecProvider == nil:
		c.refuse("spec.config", "%s contradicts spec.access, with which Muster makes Argo CD's credentials; remove one of them", given[0])
	case valueOf(spec.Access).Rancher != nil && len(given) == 1:
		c.refuse("spec.config", "%s contradicts spec.access.rancher, with which Argo CD uses a Rancher token; remove one of them", given[0])
	case (config.Username == "") != (config.Password == nil):
		c.refuse("spec.config", "username and password go together; give both")
	}
	if config.ExecProvider != nil {
		c.exec(*config.ExecProvider)
	}
	if config.AWSAuth != nil {
		c.awsAuth(*config.AWSAuth, valueOf(spec.Access).EKS != nil, valueOf(valueOf(spec.Access).EKS).ClusterName)
	}
}

const useSecretEnv = "store it with muster secret set NAME, and give it in secretEnv as {fromSecret: NAME}"

func (c *checker) exec(exec ExecProvider) {
	const block = "spec.config.execProviderConfig"
	if exec.Command == "" {
		c.refuse(block+".command", "required")
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(exec.Env)), maps.Keys(exec.SecretEnv))
	for _, name := range sortedSet(names) {
		_, plain := exec.Env[name]
		_, secret := exec.SecretEnv[name]
		switch {
		case plain && secret:
			c.refuse(block, "%q is in both env and secretEnv; remove one of them", name)
		case name == "" || strings.Contains(name, "="):
			c.refuse(block, "%q is not the name of an environment variable", name)
		// argocd-k8s-auth is Argo CD's one binary, which ARGOCD_BINARY_NAME turns into any of its programs.
		case name == "ARGOCD_BINARY_NAME", name == "PATH", strings.HasPrefix(name, "LD_"):
			c.refuse(block, "%s in the environment would change what runs inside Argo CD; remove it", name)
		case resource.IsCredential(name, exec.Env[name]):
			c.refuse(block+".env."+name, "looks like a credential, which would be stored with the document; %s", useSecretEnv)
		}
	}
	for i, argument := range exec.Args {
		if resource.IsCredentialArgument(exec.Args[max(i-1, 0)], argument) {
			c.refuse(fmt.Sprintf("%s.args[%d]", block, i), "looks like a credential, which would be stored with the document; pass it in a variable: %s", useSecretEnv)
		}
	}
}

func (c *checker) awsAuth(auth AWSAuth, throughEKS bool, eksName string) {
	switch {
	case auth.ClusterName == "" && !throughEKS:
		c.refuse("spec.config.awsAuthConfig.clusterName", "required, unless access.eks is given")
	case auth.ClusterName != "" && throughEKS && auth.ClusterName != eksName:
		c.refuse("spec.config.awsAuthConfig.clusterName", "%q contradicts access.eks.clusterName, %q", auth.ClusterName, eksName)
	}
	if auth.RoleARN != "" && !roleARN.MatchString(auth.RoleARN) {
		c.refuse("spec.config.awsAuthConfig.roleArn", "give the ARN of an IAM role, such as arn:aws:iam::111122223333:role/argocd")
	}
}

func (c *checker) tls(tls TLS) {
	const block = "spec.config.tlsClientConfig"
	for _, field := range [][2]string{{"caData", tls.CAData}, {"certData", tls.CertData}} {
		if err := checkCertificates(field[1]); field[1] != "" && err != nil {
			c.refuse(block+"."+field[0], "%v", err)
		}
	}
	if tls.CAData != "" && valueOf(tls.Insecure) {
		c.refuse(block+".insecure", "contradicts caData; remove one of them")
	}
	if (tls.CertData == "") != (tls.KeyData == nil) {
		c.refuse(block, "certData and keyData go together; give both")
	}
}

func (c *checker) proxy(address string) {
	u, err := url.Parse(address)
	switch {
	case address == "":
	case err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme):
		c.refuse("spec.config.proxyUrl", "give a URL that starts with http://, https:// or socks5://")
	case u.User != nil:
		c.refuse("spec.config.proxyUrl", "must hold no user or password, as Argo CD shows it to every reader")
	}
}

func (c *checker) namespaces(namespaces []string, asFound bool) {
	if namespaces != nil && len(namespaces) == 0 {
		c.refuse("spec.namespaces", "is empty, which is ambiguous: it reads as none, and Argo CD takes it for all; name the namespaces, or remove the line for all")
	}
	for i, namespace := range namespaces {
		field := fmt.Sprintf("spec.namespaces[%d]", i)
		switch {
		// Argo CD trims each item and splits it at commas, so it never holds one of these.
		case asFound && namespace != "" && namespace == strings.TrimSpace(namespace) && !strings.Contains(namespace, ","):
		case strings.Contains(namespace, "*"):
			c.refuse(field, "%q is not the name of a namespace, and Argo CD takes no pattern here; name the namespaces, or remove the line for all", namespace)
		case len(validation.IsDNS1123Label(namespace)) > 0:
			c.refuse(field, "%q is not the name of a namespace: give one an item, in lower-case letters, digits and dashes", namespace)
		}
	}
}

func (c *checker) placement(spec Spec) {
	switch namespace := spec.SystemNamespace; {
	case namespace == "":
	case len(validation.IsDNS1123Label(namespace)) > 0:
		c.refuse("spec.systemNamespace", "%q is not the name of a namespace: use lower-case letters, digits and dashes", namespace)
	case valueOf(spec.Access).Rancher != nil:
		c.refuse("spec.systemNamespace", "is of no use, as access.rancher makes no service account; remove it")
	case !spec.makesAccount():
		c.refuse("spec.systemNamespace", "is of no use, as Muster makes a service account only with spec.access and no credentials in spec.config; remove it")
	}
	if project := valueOf(spec.Project); project != "" && len(validation.IsDNS1123Subdomain(project)) > 0 {
		c.refuse("spec.project", "%q is not the name of a project: use lower-case letters, digits, dashes and dots", project)
	}
	if valueOf(spec.Shard) < 0 {
		c.refuse("spec.shard", "must be 0 or more")
	}
}

// longestRotation keeps a number of days well within a time.Duration.
const longestRotation = 3650

func (c *checker) rotation(spec Spec) {
	switch days := spec.RotateAfterDays; {
	case days == nil:
	case *days < 0 || *days > longestRotation:
		c.refuse("spec.rotateAfterDays", "must be from 1 to %d, or 0 for never", longestRotation)
	case !spec.makesAccount():
		c.refuse("spec.rotateAfterDays", "is of no use, as Muster makes a token only with spec.access and no credentials in spec.config; remove it")
	}
}

func (c *checker) metadata(m Metadata) {
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		field := "spec.metadata.labels." + key
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(m.Labels[key])); len(problems) > 0 {
			c.refuse(field, "Kubernetes would refuse this label: %s", problems[0])
		} else if key == secretTypeLabel {
			c.refuse(field, "Argo CD sets this label itself; remove it")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Annotations)) {
		field := "spec.metadata.annotations." + key
		if problems := validation.IsQualifiedName(strings.ToLower(key)); len(problems) > 0 {
			c.refuse(field, "Kubernetes would refuse this annotation: %s", problems[0])
		} else if slices.Contains(reservedAnnotations, key) {
			c.refuse(field, "Argo CD, kubectl or Muster sets this annotation itself; remove it")
		}
	}
}
