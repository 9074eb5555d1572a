package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Facts holds the value of each placeholder that a cluster has, such as name or tags.env.
type Facts map[string]string

// The placeholders. Tags and Labels are followed by a key.
const (
	Name       = "name"
	Account    = "account"
	Region     = "region"
	ARN        = "arn"
	Version    = "version"
	VPC        = "vpcId"
	OIDCIssuer = "oidcIssuer"
	RancherID  = "rancherId"
	Server     = "server"
	Tags       = "tags."
	Labels     = "labels."
)

// Placeholders lists them all.
func Placeholders() []string {
	return []string{Name, Account, Region, ARN, Version, VPC, OIDCIssuer, RancherID, Server, Tags, Labels}
}

// Double braces are Argo CD's and Helm's, so they are matched only to be passed over.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\{\{.*?\}\}|([\\$]?)\{ *([A-Za-z]\w*)(?:(\.)([^{}]*?))? *\}`)
})

// Add sets a fact for each key, under a prefix.
func (f Facts) Add(prefix string, values map[string]string) {
	for key, value := range values {
		f[prefix+key] = value
	}
}

// Under gives the tags or the labels.
func (f Facts) Under(prefix string) map[string]string {
	values := map[string]string{}
	for name, value := range f {
		if key, is := strings.CutPrefix(name, prefix); is {
			values[key] = value
		}
	}
	return values
}

// MissingError names a placeholder that has no value on a cluster.
type MissingError struct{ Placeholder string }

func (e MissingError) Error() string { return "{" + e.Placeholder + "} has no value" }

// Fill gives a pattern's text. Fit, if not nil, makes a value fit where it goes.
func (f Facts) Fill(pattern string, fit func(string) string) (string, error) {
	return expand(pattern, Placeholders(), func(name string) (string, error) {
		value := f[name]
		if fit != nil {
			value = fit(value)
		}
		if value == "" {
			return "", MissingError{name}
		}
		return value, nil
	})
}

// Sample refuses a pattern that could be filled in for no cluster, and otherwise gives what it might become.
func Sample(pattern string, available []string) (string, error) {
	return expand(pattern, available, func(name string) (string, error) {
		if name == Account {
			return "111122223333", nil
		}
		return "x", nil
	})
}

func expand(pattern string, available []string, valueOf func(name string) (string, error)) (_ string, err error) {
	text := placeholder().ReplaceAllStringFunc(pattern, func(written string) string {
		parts := placeholder().FindStringSubmatch(written)
		sign, word, key := parts[1], parts[2]+parts[3], parts[4]
		sameWord := func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(word, "_", "")) }
		var value string
		var refusal error
		switch known := slices.IndexFunc(available, sameWord); {
		case sign == `\`:
			return written[1:]
		case word == "", sign == "$" && known < 0:
			return written
		case sign == "$":
			refusal = fmt.Errorf("%s is ambiguous: drop the $ for the cluster's value, or write $\\%s for the text itself", written, written[1:])
		case known < 0 || parts[3] != "" && key == "":
			refusal = fmt.Errorf("unknown placeholder {%s}; there are %s, and \\{ is a plain brace", word+key, describe(available))
		default:
			value, refusal = valueOf(available[known] + key)
		}
		err = cmp.Or(err, refusal)
		return value
	})
	return text, err
}

func describe(placeholders []string) string {
	return "{" + strings.ReplaceAll(strings.Join(placeholders, "}, {")+"}", ".}", ".KEY}")
}
