package migrate

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/shared/resource"
)

// identifiers are marked sensitive by a provider, or with the block around them, and are no secrets:
// any reader of the object sees them. So are the properties that end in Id.
var identifiers = []string{
	"name", "namespace", "address", "server", "repo", "clusterName", "username", "serviceAccountUsername", "serviceAccountDistinguishedName", "googleCredentialSecret",
	"certificate", "certs", "spCert", "idpMetadataContent", "caData", "certData", "caCerts", "caBundle", "tlsClientCertData", "defaultEndpointCa",
	"sshKeyFingerprint", "serverName", "roleArn", "profile", "command", "args",
}

func isIdentifier(property string) bool {
	return slices.Contains(identifiers, property) || strings.HasSuffix(property, "Id") || strings.HasSuffix(property, "ID")
}

// credentials tells the secrets that stand outside secret fields, such as a password among a chart's values.
type credentials struct {
	// known holds the texts that the state has under a secret's name somewhere.
	known map[string]bool
}

// Anything shorter is too likely to be some other word.
const shortestKnown = 8

func (c credentials) learn(name string, value any) {
	if text := textOf(value); len(text) >= shortestKnown && !hasFolded(identifiers, name) && isNamedSecret(name, text) {
		c.known[text] = true
	}
	mapChildren(value, func(key string, child any) any {
		c.learn(key, child)
		return child
	})
}

// These go further than the rules that reject a document, as a false alarm here only keeps a value out of a file.
var (
	secretName = regexp.MustCompile(`[a-z](Pass|Pwd)$|(?i:^(pass|pwd)$|(authorization|credential|salt|key[-_]?base|` +
		`(encryption|licen[cs]e|signing|master|session|cookie|account|app|admin|ssh|shared|hmac|jwt|routing|integration|storage)[-_]?key)$)`)
	secretsName = regexp.MustCompile(`(?i)(passwords|secrets|tokens|credentials|creds|api[-_]?keys)$`)
	tokenShape  = regexp.MustCompile(`\bBearer [\w.~+/-]{6,}|hooks\.slack\.com/\w+/|\.webhook\.office\.com/|discord\.com/api/webhooks/|` +
		`\b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|[sr]k_live_|hvs\.)[\w-]{10,}|\beyJ[\w-]+\.eyJ[\w-]+\.`)
)

// onlyNames is true of a key such as existingSecret or imagePullSecrets.
func onlyNames(key string) bool {
	last := strings.ToLower(key[strings.LastIndex(key, ".")+1:])
	return strings.HasPrefix(last, "existing") || strings.Contains(last, "pullsecret")
}

// isNamedSecret passes over what only names a secret, or is filled in later.
func isNamedSecret(name, value string) bool {
	if secretName.MatchString(name) || secretsName.MatchString(name) {
		return !onlyNames(name) && isNamedSecret("secret", value)
	}
	startsWith := func(prefix string) bool { return strings.HasPrefix(value, prefix) }
	return resource.IsCredential(name, value) && !onlyNames(name) && !slices.ContainsFunc([]string{"{{", "${", "<path:"}, startsWith)
}

// isVault is true of a list or an object such as passwords, in which any text is one.
func isVault(key string, value any) (found bool) {
	if !secretsName.MatchString(key) || onlyNames(key) {
		return false
	}
	mapChildren(value, func(_ string, child any) any {
		found = found || isNamedSecret(key, textOf(child)) || isVault(key, child)
		return child
	})
	return found
}

var (
	// assignment finds NAME: VALUE and NAME=VALUE in YAML, JSON, a script or a configuration file.
	assignment = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[:=][ \t]*["']?([^\s"',;{\[][^\s"',;]*|\{\{)`)
	option     = regexp.MustCompile(`(?:^|\s)(--[\w-]+)[ \t]+["']?([^\s"'-][^\s"']*)`)
	variable   = regexp.MustCompile(`\bname["']?: *["']?([\w.-]+)["']?,?\s+["']?value["']?: *["']?([^\s"']+)`)
	manifest   = regexp.MustCompile(`\bkind["']?: *["']?Secret\b`)
)

// inText is for any text. In one that a user is free to fill, names count too.
func (c credentials) inText(text string, free bool) bool {
	if strings.Contains(text, "PRIVATE KEY-----") || len(resource.PasswordsIn(text)) > 0 {
		return true
	}
	if !free {
		return false
	}
	isGap := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=:,`, r) }
	isKnown := func(word string) bool { return c.known[word] }
	if isKnown(text) || slices.ContainsFunc(strings.FieldsFunc(text, isGap), isKnown) {
		return true
	}
	named := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(pattern.FindAllStringSubmatch(text, -1), func(match []string) bool { return isNamedSecret(match[1], match[2]) })
	}
	return tokenShape.MatchString(text) || strings.Contains(text, "--") && named(option) ||
		strings.ContainsAny(text, ":=") && (manifest.MatchString(text) || named(assignment) || named(variable))
}

// inData is for a value under a key of the user's own, and all that is in it.
func (c credentials) inData(key string, value any) (found bool) {
	switch value := value.(type) {
	case sensitive:
		return value != ""
	case string:
		return isNamedSecret(key, value) || c.inText(value, true)
	case tree:
		if value["kind"] == "Secret" && (value["data"] != nil || value["stringData"] != nil) || c.inPair(value) || isVault(key, value) {
			return true
		}
	case []any:
		for i := 1; i < len(value); i++ {
			found = found || resource.IsCredentialArgument(textOf(value[i-1]), textOf(value[i]))
		}
		found = found || isVault(key, value)
	case json.Number:
		// A number may be a password too, but not a token's lifetime.
		return strings.HasSuffix(strings.ToLower(key), "password")
	}
	mapChildren(value, func(key string, child any) any {
		found = found || c.inData(key, child)
		return child
	})
	return found
}

// inPair is for a variable or a parameter that is written as its name and its value.
func (c credentials) inPair(object tree) bool {
	value := textOf(object["value"])
	return value != "" && object["name"] != nil && c.inData(textOf(object["name"]), value)
}

// split parts an object into what may be written down and what may not. Merged as Helm merges, the two are the whole again.
func (c credentials) split(object tree) (open, secret tree) {
	open, secret = tree{}, tree{}
	for key, value := range object {
		inner, isObject := value.(tree)
		switch {
		case !c.inData(key, value):
			open[key] = value
		case isObject && inner["kind"] != "Secret" && !c.inPair(inner) && !isVault(key, inner):
			var rest tree
			if rest, secret[key] = c.split(inner); len(rest) > 0 {
				open[key] = rest
			}
		default:
			secret[key] = value
		}
	}
	return open, secret
}
