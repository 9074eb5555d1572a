// Package cloudhsm is the table of the system's steps.
package cloudhsm

import (
	"slices"
	"strings"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/cloudhsm"
	"github.com/muster/muster/shared/provider"
)

// System lists the steps and what each may do.
var System = functions.System{
	Name:  "cloudhsm",
	Build: func(rt *functions.Runtime) provider.System { return cloudhsm.System(rt.Services) },
	Read: []functions.Grant{
		functions.AssumeRoles(), describeClusters, listTags, describeBackups, listBackupTags, describeKeyStores, functions.ListSecrets(),
		unscoped("ssm:GetCommandInvocation", "ssm:ListCommands"),
		describeInstances, privateCAs("acm-pca:GetCertificateAuthorityCertificate"),
		clusterSecrets(cloudhsm.AnchorSecret, "GetSecretValue", "DescribeSecret"),
		passwords("DescribeSecret"), histories("DescribeSecret"), clusterSecrets(cloudhsm.UserPasswordSecret, "GetResourcePolicy"),
	},
	Steps: []functions.Step{
		create, addHsm, signCSR, initialize, keepAnchor, activate, lockPassword, tag, modify, removeHsm, pinBackup, deleteCluster,
		checkUser, runAsAdmin, commitPassword, sharePassword, inheritPasswords, replicateSecrets, copyBackup, expireCopies,
		configureKeyStore, connectKeyStore, disconnectKeyStore, deleteKeyStore,
	},
}

// MemberGrants is what a connection's role needs in its own account: all that
// the functions may do, less what stays in Muster's account.
func MemberGrants() []functions.Grant {
	grants := slices.Clone(System.Read)
	for _, step := range System.Steps {
		grants = append(grants, step.Grants...)
	}
	var member []functions.Grant
	for _, grant := range grants {
		service, _, _ := strings.Cut(grant.Actions[0], ":")
		repeated := slices.ContainsFunc(member, func(g functions.Grant) bool {
			return slices.Equal(g.Actions, grant.Actions) && slices.Equal(g.Resources, grant.Resources)
		})
		atHome := service == "sts" || service == "secretsmanager" || slices.Contains(grant.Resources, "${SigningKey}")
		if !repeated && !atHome {
			member = append(member, grant)
		}
	}
	return member
}
