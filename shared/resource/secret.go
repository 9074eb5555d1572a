package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/shared/shell"
)

// InputPrefix starts the name of every secret that documents may read.
func InputPrefix(prefix string) string { return cmp.Or(prefix, "muster") + "/inputs/" }

// CheckSecretName says what Secrets Manager would have against a name, without repeating it.
func CheckSecretName(name string) error {
	if len(name) > 512 || !madeOf(name, "/_+=.@-") || strings.HasSuffix(name, "/") || strings.Contains(name, "/../") {
		return Problem{Cause: "a secret's name takes up to 512 letters, digits and /_+=.@-, and does not end in /"}
	}
	return nil
}

// SetCommand is the command that stores the secret's value.
func (s Secret) SetCommand() string {
	command := "muster secret set " + shell.Quote(s.FromSecret)
	if s.Key != "" {
		command += " --key " + shell.Quote(s.Key)
	}
	return command
}

// SecretsIn lists the secrets that a normalised spec reads, sorted and each
// once. Reading lets fromSecret stand only in a kind's secret fields.
func SecretsIn(kind Kind, spec json.RawMessage) []Secret {
	if kind.Spec == nil || !bytes.Contains(spec, []byte(`"fromSecret"`)) {
		return nil
	}
	var secrets []Secret
	eachObject(spec, func(object map[string]any) {
		name, isSecret := object["fromSecret"].(string)
		if key, _ := object["key"].(string); isSecret {
			secrets = append(secrets, Secret{name, key})
		}
	})
	slices.SortFunc(secrets, func(a, b Secret) int {
		return cmp.Or(cmp.Compare(a.FromSecret, b.FromSecret), cmp.Compare(a.Key, b.Key))
	})
	return slices.Compact(secrets)
}

// readSecret repeats nothing it is given: people paste the value where the name belongs.
func (w *walker) readSecret(within string, n *node, path string) any {
	secret := Secret{FromSecret: n.textOf("fromSecret"), Key: n.textOf("key")}
	members := 1
	if key := n.member("key"); key != nil && (key.isScalar() || key.form == nullForm) {
		members++
	}
	switch {
	case len(n.children) != members:
		return w.refuse(n, path, "must be {fromSecret: NAME} or {fromSecret: NAME, key: FIELD}, and nothing else")
	case !strings.HasPrefix(secret.FromSecret, within):
		return w.refuse(n, path, "fromSecret must be the name (not the value or ARN) of a secret under %s, written in full as %[1]sNAME; documents may read no others", within)
	}
	if err := CheckSecretName(secret.FromSecret); err != nil {
		return w.refuse(n, path, "%v", err)
	}
	return secret
}
