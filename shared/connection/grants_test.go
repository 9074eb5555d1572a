package connection_test

import (
	"testing"

	"github.com/muster/muster/shared/connection"
)

func TestOnlyARoleOfTheTwoAccountsOrAListedOneMayBeGranted(t *testing.T) {
	c := connection.Connection{System: connection.AWS, Name: "member", Settings: connection.Settings{
		RoleARN: "arn:aws:iam::222222222222:role/muster-member", GrantRoles: []string{"arn:aws:iam::333333333333:role/ci/*", "arn:aws:iam::444444444444:role/a.b"},
	}}
	for role, want := range map[string]bool{
		"arn:aws:iam::111111111111:role/any":             true,
		"arn:aws:iam::222222222222:role/any":             true,
		"arn:aws:iam::333333333333:role/ci/team/argocd":  true,
		"arn:aws:iam::333333333333:role/argocd":          false,
		"arn:aws:iam::444444444444:role/a.b":             true,
		"arn:aws:iam::444444444444:role/a-b":             false,
		"arn:aws:iam::444444444444:role/a.bc":            false,
		"arn:aws:iam::999999999999:role/222222222222/ci": false,
		"arn:aws:iam::111111111111:user/someone":         false,
	} {
		if err := c.AllowsGrant(role, "111111111111"); (err == nil) != want {
			t.Errorf("%s: error = %v, want allowed = %t", role, err, want)
		}
	}
}

func TestGrantRoleArnsTakesPatternsOfRoles(t *testing.T) {
	for pattern, want := range map[string]bool{
		"arn:aws:iam::333333333333:role/argocd": true, "arn:aws:iam::*:role/argocd-*": true,
		"*": false, "333333333333": false, "arn:aws:iam::333333333333:root": false,
	} {
		c := connection.OwnAccount()
		c.GrantRoles = []string{pattern}
		if err := c.Validate(); (err == nil) != want {
			t.Errorf("%s: error = %v, want valid = %t", pattern, err, want)
		}
	}
}
