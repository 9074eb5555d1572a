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

// isNamedSecret passes over what only names a secret, or is filled in later.
func isNamedSecret(name, value string) bool {
	startsWith := func(prefix string) bool { return strings.HasPrefix(value, prefix) }
	last := strings.ToLower(name[strings.LastIndex(name, ".")+1:])
	return resource.IsCredential(name, value) && !strings.HasPrefix(last, "existing") && !strings.HasSuffix(last, "pullsecret") &&
		!slices.ContainsFunc([]string{"{{", "${", "<path:"}, startsWith)
}

var (
	// assignment finds NAME: VALUE and NAME=VALUE in YAML, JSON, a script or a configuration file.
	assignment = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[:=][ \t]*["']?([^\s"',{\[][^\s"',]*|\{\{)`)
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
	if !strings.ContainsAny(text, ":=") {
		return false
	}
	named := func(match []string) bool { return isNamedSecret(match[1], match[2]) }
	return manifest.MatchString(text) || slices.ContainsFunc(assignment.FindAllStringSubmatch(text, -1), named) ||
		slices.ContainsFunc(variable.FindAllStringSubmatch(text, -1), named)
}

// inData is for a value under a key of the user's own, and all that is in it.
func (c credentials) inData(key string, value any) (found bool) {
	switch value := value.(type) {
	case sensitive:
		return value != ""
	case string:
		return isNamedSecret(key, value) || c.inText(value, true)
	case tree:
		if value["kind"] == "Secret" && (value["data"] != nil || value["stringData"] != nil) || c.inPair(value) {
			return true
		}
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
		case isObject && inner["kind"] != "Secret" && !c.inPair(inner):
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
