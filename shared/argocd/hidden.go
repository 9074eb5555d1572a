package argocd

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
)

// The fields that Argo CD's API hides.
const (
	tokenField     = "config.bearerToken"
	usernameField  = "config.username"
	passwordField  = "config.password"
	execField      = "config.execProviderConfig"
	secretEnvField = "config.execProviderConfig.secretEnv"
	caField        = "config.tlsClientConfig.caData"
	certField      = "config.tlsClientConfig.certData"
	keyField       = "config.tlsClientConfig.keyData"
)

func stampOf(value []byte) string {
	if len(value) == 0 {
		return ""
	}
	return encode.Digest(string(value))
}

// desiredStamps describes the hidden fields that the document gives. Made is the stamp of a token of Muster's making.
func desiredStamps(s *subject, at *location, made ...string) provider.Stamps {
	if managed(s) {
		return provider.Stamps{}
	}
	c := s.Spec.Config
	desired := provider.Stamps{
		tokenField:     cmp.Or(s.SecretStamp(c.BearerToken), cmp.Or(made...)),
		usernameField:  stampOf([]byte(c.Username)),
		passwordField:  s.SecretStamp(c.Password),
		execField:      execStamp(c.ExecProvider.plain()),
		secretEnvField: secretEnvStamp(s),
		caField:        caStamp(s.Spec, valueOf(at)),
		certField:      stampOf(pemOf(c.TLS.CertData)),
		keyField:       s.SecretStamp(c.TLS.KeyData),
	}
	maps.DeleteFunc(desired, func(_, stamp string) bool { return stamp == "" })
	return desired
}

func caStamp(spec Spec, at location) string {
	if valueOf(spec.Config.TLS.Insecure) {
		return ""
	}
	return cmp.Or(stampOf(pemOf(spec.Config.TLS.CAData)), at.CAStamp)
}

func execStamp(exec *entryExec) string {
	if exec == nil {
		return ""
	}
	return stampOf(encode.JSON(exec))
}

func secretEnvStamp(s *subject) string {
	var parts []byte
	env := valueOf(s.Spec.Config.ExecProvider).SecretEnv
	for _, name := range slices.Sorted(maps.Keys(env)) {
		parts = append(parts, name+"="+s.SecretStamp(new(env[name]))...)
	}
	return stampOf(parts)
}

// tamperedFields lists the fields that were sent and that a hub's Secret no longer
// holds. Of a secret, only its absence shows.
func tamperedFields(sent provider.Stamps, e *entry, spec Spec) []string {
	if e.secret == nil {
		return nil
	}
	c := e.Config
	present := func(field string, size int) string {
		if size == 0 {
			return ""
		}
		return sent[field]
	}
	secretEnv := sent[secretEnvField]
	if c.ExecProvider != nil {
		c.ExecProvider = new(*c.ExecProvider)
		c.ExecProvider.Env = maps.Clone(c.ExecProvider.Env)
		for name := range valueOf(spec.Config.ExecProvider).SecretEnv {
			if c.ExecProvider.Env[name] == "" {
				secretEnv = ""
			}
			delete(c.ExecProvider.Env, name)
		}
	}
	stored := provider.Stamps{
		tokenField: present(tokenField, len(c.BearerToken)), passwordField: present(passwordField, len(c.Password)), keyField: present(keyField, len(c.TLS.KeyData)),
		usernameField: stampOf([]byte(c.Username)), execField: execStamp(c.ExecProvider), secretEnvField: secretEnv,
		caField: stampOf(pemOf(string(c.TLS.CAData))), certField: stampOf(pemOf(string(c.TLS.CertData))),
	}
	return stored.Outdated(sent)
}

// uncheckedFields lists the fields in which a change by someone else would go unseen.
func uncheckedFields(hidden provider.Stamps, e *entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hidden)), func(field string) bool { return e.secret != nil && !isSecret(field) })
}

func isSecret(field string) bool {
	return field == tokenField || field == passwordField || field == keyField || field == secretEnvField
}

// hiddenDiff reports differences in hidden fields, without their values.
func hiddenDiff(desired provider.Stamps, fields []string) []events.Difference {
	var report []events.Difference
	for _, field := range fields {
		switch {
		case desired[field] == "":
			report = append(report, diff.Of(field, nil, "(hidden)"))
		case isSecret(field):
			report = append(report, diff.Secret(field))
		default:
			report = append(report, diff.Of(field, "(as in the document)", "(hidden)"))
		}
	}
	return report
}
