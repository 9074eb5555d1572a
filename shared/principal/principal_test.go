package principal_test

import (
	"testing"

	"github.com/muster/muster/shared/principal"
)

func TestMatches(t *testing.T) {
	const iam, sts = "arn:aws:iam::111122223333:", "arn:aws:sts::111122223333:"
	for _, c := range []struct {
		pattern, caller string
		want            bool
	}{
		{iam + "role/web-*", sts + "assumed-role/web-ci/session", true},
		{iam + "role/ci/web-*", sts + "assumed-role/web-ci/session", true},
		{iam + "role/Web", sts + "assumed-role/web/session", true},
		{"arn:aws:iam::*:role/web", sts + "assumed-role/web/session", true},
		{iam + "user/ann", iam + "user/people/ann", true},
		{iam + "role/web", sts + "assumed-role/web-ci/session", false},
		{iam + "role/*web*", sts + "assumed-role/other/web", false},
		{iam + "role/web", "arn:aws:sts::444455556666:assumed-role/web/session", false},
		{iam + "role/*", iam + "user/web", false},
		{iam + "user/web", sts + "federated-user/web", false},
		{iam + "user/web*", iam + "user/web/other", false},
	} {
		if got := principal.Matches([]string{c.pattern}, c.caller); got != c.want || principal.Check([]string{c.pattern}) != nil {
			t.Errorf("%s matches %s: %t", c.pattern, c.caller, got)
		}
	}
	for _, pattern := range []string{"", "*", "web", iam + "root", sts + "assumed-role/web/*", iam + "role/ci/*", iam + "role/[a-z]"} {
		if principal.Check([]string{pattern}) == nil {
			t.Errorf("%q is taken for a pattern", pattern)
		}
	}
}

func TestOverlap(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/"
	for other, want := range map[string]bool{
		role + "web-*": true, role + "*-team": true, role + "ci/Web-ci": true, "arn:aws:iam::*:role/w*": true,
		role + "api-*": false, role + "web": false, "arn:aws:iam::111122223333:user/web-*": false, "arn:aws:iam::444455556666:role/*": false,
	} {
		if got := principal.Overlap([]string{role + "web-*"}, []string{other}); got != want {
			t.Errorf("%s overlaps with web-*: %t", other, got)
		}
	}
}
