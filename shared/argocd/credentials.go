package argocd

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
)

// issued is what spec.access gave for Argo CD's use.
type issued struct {
	token string
	ca    []byte
	// record is what is remembered of the token once it is sent.
	record token
}

// writeHidden replaces the credentials in c with the document's.
func (k cluster) writeHidden(ctx context.Context, s *subject, c *entryConfig, from issued) error {
	given := s.Spec.Config
	var err error
	read := func(ref *resource.Secret) (text string) {
		if ref != nil && err == nil {
			text, err = readLine(ctx, s, *ref)
			k.services.Secrets.Conceal(text)
		}
		return text
	}
	c.BearerToken, c.Username, c.Password = trimValue(cmp.Or(read(given.BearerToken), from.token)), given.Username, read(given.Password)
	c.TLS.CertData, c.TLS.KeyData = pemOf(given.TLS.CertData), pemOf(read(given.TLS.KeyData))
	c.ExecProvider = given.ExecProvider.plain()
	for name, ref := range valueOf(given.ExecProvider).SecretEnv {
		c.ExecProvider.Env[name] = read(&ref)
	}
	if err != nil {
		return err
	}
	k.services.Secrets.Conceal(c.BearerToken, string(c.TLS.KeyData))
	writeCA(s, &c.TLS, from.ca)

	if given.BearerToken != nil && strings.ContainsFunc(c.BearerToken, unicode.IsSpace) {
		return failure.Finalf("secret %s holds more than a token; store the token alone, or pick it with key", given.BearerToken.FromSecret)
	}
	if given.TLS.KeyData != nil {
		if _, err := tls.X509KeyPair(c.TLS.CertData, c.TLS.KeyData); err != nil {
			return failure.Finalf("secret %s does not hold the key of certData, as PEM or base64 of PEM", given.TLS.KeyData.FromSecret)
		}
	}
	return nil
}

// readLine reads a secret without what an editor adds. Spaces stay, as a password may have them.
func readLine(ctx context.Context, s *subject, ref resource.Secret) (string, error) {
	text, err := s.ReadSecret(ctx, ref)
	if err == nil && trimValue(text) == "" {
		err = failure.Finalf("secret %s is empty; store its value with: %s", ref.FromSecret, ref.SetCommand())
	}
	return strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"), err
}

// writeCA keeps a CA that the server shows, unless a document has set the CA before.
func writeCA(s *subject, to *entryTLS, fromAccess []byte) {
	given := s.Spec.Config.TLS
	managesCA := slices.ContainsFunc(s.Memory.Set, func(p diff.Path) bool { return slices.Equal(p, caPath) })
	switch ca := pemOf(cmp.Or(given.CAData, string(fromAccess))); {
	case len(ca) > 0 && !valueOf(given.Insecure):
		to.CAData, to.Insecure = ca, false
	case managesCA, to.Insecure:
		to.CAData = nil
	}
}

// plain is the plugin without its secretEnv. Argo CD refuses one with no apiVersion.
func (e *ExecProvider) plain() *entryExec {
	if e == nil {
		return nil
	}
	env := map[string]string{}
	maps.Copy(env, e.Env)
	return &entryExec{e.Command, e.Args, env, cmp.Or(e.APIVersion, "client.authentication.k8s.io/v1beta1"), e.InstallHint}
}
