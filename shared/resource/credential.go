package resource

import (
	"regexp"
	"slices"
	"strings"
)

// A pattern, as the URL may stand inside other text, or be one that url.Parse refuses.
// Over HTTP a lone user name is a token; over SSH it is only a name.
var passwordInURL = regexp.MustCompile(`://[^\s/?#@:]*:([^\s/?#]+)@|(?i:https?)://([^\s/?#@:]+)@[^\s/?#@]*(?:[\s/?#]|$)`)

var tokenInQuery = regexp.MustCompile(`(?i)://[^\s?#]*\?(?:[^\s#]*&)?[\w-]*(?:token|password|secret|signature|api[-_]?key|\bsig)=([^\s&#"']+)`)

// PasswordsIn lists the passwords and tokens of the URLs in a text. People put
// these in fields that are not secret: a repository, a proxy variable.
func PasswordsIn(text string) (passwords []string) {
	if !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range passwordInURL.FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[1]+match[2])
	}
	for _, match := range tokenInQuery.FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[1])
	}
	return passwords
}

// Only a name's end counts: AWS_ACCESS_KEY_ID and --token-cache-dir hold no secret.
var credentialName = regexp.MustCompile(
	`(?i)(secret|token|password|passwd|passphrase|[-_](pass|pwd)|(secret|access|api|private|auth|client)[-_]?key)([-_](data|value|b64|base64))?$`)

// IsCredential reports whether a variable or a flag holds a credential, by its name or its value.
func IsCredential(name, value string) bool {
	isSwitch := slices.Contains([]string{"", "true", "false", "0", "1"}, strings.ToLower(value))
	return credentialName.MatchString(name) && !isSwitch || strings.Contains(value, "PRIVATE KEY-----") || len(PasswordsIn(value)) > 0
}

// IsCredentialArgument is IsCredential for a command's argument, which follows another.
func IsCredentialArgument(before, argument string) bool {
	// A command line for a shell holds arguments and variables of its own.
	if words := strings.Fields(argument); len(words) > 1 {
		for i, word := range words {
			name, value, _ := strings.Cut(word, "=")
			if IsCredential(name, value) || i > 0 && IsCredentialArgument(words[i-1], word) {
				return true
			}
		}
	}
	if flag, value, joined := strings.Cut(argument, "="); joined && strings.HasPrefix(flag, "-") {
		return IsCredential(flag, value)
	}
	if !strings.HasPrefix(before, "-") || strings.Contains(before, "=") || strings.HasPrefix(argument, "-") {
		before = ""
	}
	return IsCredential(before, argument)
}
