package cloudhsm

import (
	"strings"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/secrets"
)

// The last parts of the names of a cluster's secrets, which follow PREFIX/outputs/cloudhsm/ACCOUNT/CLUSTER/
// and, for any user but admin, users/NAME/. With the account in the name, an instance
// can be allowed its own account's passwords and no others.
const (
	AnchorSecret       = "trust-anchor.pem"
	PasswordSecret     = "admin-password"
	UserPasswordSecret = secrets.CryptoUserPassword
	KMSPasswordSecret  = "kmsuser-password"

	usersFolder = "users/"
)

// PasswordsOf matches, in an IAM policy, the end of the ARN of every current password
// of one account's clusters, and of no history.
func PasswordsOf(prefix, account string) []string {
	var patterns []string
	for _, name := range []string{PasswordSecret, UserPasswordSecret, KMSPasswordSecret} {
		patterns = append(patterns, prefix+"/outputs/cloudhsm/"+account+"/*/"+name+"-??????")
	}
	return patterns
}

// The tags of a cluster's anchor, by which other resources and deployments learn of the cluster.
const (
	instanceTag = "muster.dev/instance"
	addressTag  = "muster.dev/address"
	// passwordTag names the password of a restored cluster that has no secret of its own yet.
	passwordTag = "muster.dev/admin-password"
)

// inheritedTag, on a password that came with a backup, names the secret that it was taken from.
const inheritedTag = "muster.dev/inherited-from"

// origin names a cluster in any account.
type origin struct{ account, clusterID string }

func (k system) secretName(of origin, what string) string {
	return k.Secrets.OutputName("cloudhsm", of.account, of.clusterID, what)
}

// accountFolder starts the names of the secrets of all an account's clusters.
func (k system) accountFolder(account string) string {
	return k.Secrets.OutputName("cloudhsm", account, "")
}

func adminOf(clusterID string) hsmUser {
	return hsmUser{clusterID, declared.FirstAdmin, declared.RoleAdmin}
}

func (k system) passwordName(account string, user hsmUser) string {
	what := usersFolder + user.Name + "/" + user.Role + "-password"
	switch user.Name {
	case declared.FirstAdmin:
		what = PasswordSecret
	case declared.KMSUser:
		what = KMSPasswordSecret
	}
	return k.secretName(origin{account, user.ClusterID}, what)
}

// userIn undoes passwordName for a cloudhsm.User.
func userIn(name string) (user hsmUser, ok bool) {
	parts := strings.Split(name, "/")
	if len(parts) < 4 || parts[len(parts)-3]+"/" != usersFolder {
		return user, false
	}
	parts = parts[len(parts)-4:]
	role, ok := strings.CutSuffix(parts[3], "-password")
	return hsmUser{parts[0], parts[2], role}, ok
}
