package connection

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
)

var grantPattern = regexp.MustCompile(`^arn:[a-z*-]+:iam::(\d{12}|\d*\*):role/[\w+=,.@/*-]+$`)

// AccountOf is the account of a role's ARN, and empty for any other text.
func AccountOf(roleARN string) string {
	if match := rolePattern.FindStringSubmatch(roleARN); match != nil {
		return match[1]
	}
	return ""
}

// AllowsGrant refuses to make a role an administrator of one of an AWS connection's
// clusters, unless it is of their account, of Muster's, or listed.
func (c Connection) AllowsGrant(roleARN, musterAccount string) error {
	matches := func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(roleARN)
	}
	account := AccountOf(roleARN)
	if account == musterAccount || account == cmp.Or(c.Account(), musterAccount) || slices.ContainsFunc(c.GrantRoles, matches) {
		return nil
	}
	return failure.Finalf("the role %s is of neither the cluster's account nor Muster's, and connection %s does not list it in grantRoleArns; "+
		"an administrator adds it there with muster connect", roleARN, c.Key())
}

func (c Connection) validateGrants() error {
	for _, pattern := range c.GrantRoles {
		if c.System != AWS {
			return fmt.Errorf("grantRoleArns: belongs in the AWS connection that holds the clusters, not in %s", c.Key())
		}
		if !grantPattern.MatchString(pattern) {
			return fmt.Errorf("grantRoleArns: %q is not the ARN of an IAM role, such as arn:aws:iam::111122223333:role/argocd-*", pattern)
		}
	}
	return nil
}
