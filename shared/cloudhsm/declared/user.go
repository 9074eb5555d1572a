package declared

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/shared/resource"
)

// UserKind is the kind of an HSM's user.
const UserKind = "cloudhsm.User"

// The roles of users.
const (
	RoleAdmin      = "admin"
	RoleCryptoUser = "crypto-user"
)

// The users that are not a cloudhsm.User's to manage.
const (
	FirstAdmin = "admin"
	KMSUser    = "kmsuser"
)

const maxReaders = 50

var (
	usernamePattern = pattern(`^[a-z0-9_]{1,31}$`)
	rolePattern     = pattern(`^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$`)
)

// UserSpec is what a document asks of a user.
type UserSpec struct {
	ClusterID       string   `json:"clusterId,omitempty" required:"true" doc:"A cluster whose document names an activation instance. Fixed for life."`
	Username        string   `json:"username,omitempty" doc:"Up to 31 letters, digits and underscores. Default: the document's name, with _ for - and . Fixed for life."`
	Role            string   `json:"role,omitempty" enum:"crypto-user,admin" doc:"Default: crypto-user. Fixed for life."`
	RotateAfterDays *int     `json:"rotateAfterDays,omitempty" doc:"Change the password when it is this old. Unset, only muster rotate does."`
	Readers         []string `json:"readers,omitempty" oneOrMore:"true" doc:"The ARNs of the IAM roles that may read a crypto user's password."`
}

// UserOutputs is what is known of a user.
type UserOutputs struct {
	ID        string `json:"id" doc:"The cluster's id and the username, with a slash between."`
	ClusterID string `json:"clusterId"`
	Username  string `json:"username"`
	Role      string `json:"role"`
	Password  string `json:"password,omitempty" secret:"true" doc:"The user's password. No document may refer to an admin's."`
	RotatedAt string `json:"rotatedAt,omitempty" doc:"When Muster last set the password, in RFC 3339."`
}

// User describes cloudhsm.User.
func User() resource.Kind {
	return resource.Kind{
		Name:             UserKind,
		Doc:              "A crypto user or a further admin of a CloudHSM cluster, with a generated password.",
		ConnectionSystem: "aws",
		Spec:             resource.TypeOf[UserSpec](),
		Outputs:          resource.TypeOf[UserOutputs](),
		Check:            checkUser,
		Rotatable:        func(resource.Document) bool { return true },
	}
}

// UserID is what a document's import takes.
func UserID(clusterID, username string) string { return clusterID + "/" + username }

// Filled gives the spec with its defaults, as the HSM spells it. The id may be empty.
func (s UserSpec) Filled(id, name string) UserSpec {
	clusterID, username, _ := strings.Cut(id, "/")
	s.ClusterID, s.Role = cmp.Or(s.ClusterID, clusterID), cmp.Or(s.Role, RoleCryptoUser)
	s.Username = strings.ToLower(cmp.Or(s.Username, username, strings.NewReplacer("-", "_", ".", "_").Replace(name)))
	return s
}

// UsernameFault says why Muster cannot manage a user of that name, and is empty if it can.
func UsernameFault(username string) string {
	switch {
	case !usernamePattern().MatchString(username):
		return fmt.Sprintf("%q is not a user's name; set username to 1 to 31 letters, digits and underscores", username)
	case username == FirstAdmin:
		return "admin is the cluster's own user; set rotateAfterDays on the cloudhsm.Cluster, or pick another username"
	case username == KMSUser:
		return "kmsuser is made by a cloudhsm.KeyStore, and KMS changes its password; pick another username"
	case username == "app_user":
		return "app_user is AWS's own; pick another username"
	}
	return ""
}

func checkUser(doc resource.Document) error {
	var spec UserSpec
	if err := json.Unmarshal(doc.Spec, &spec); err != nil {
		return fmt.Errorf("read the spec: %w", err)
	}
	if doc.ReadOnly {
		return nil
	}
	var c checker
	filled := spec.Filled(doc.Import, doc.Address().Name())
	c.refuseIf(doc.Import != "" && !strings.EqualFold(doc.Import, UserID(filled.ClusterID, filled.Username)), "import",
		"must be the cluster's id and the username, and agree with spec.clusterId and spec.username, such as cluster-abcdefghijk/%s", filled.Username)
	c.clusterID(filled.ClusterID)
	fault := UsernameFault(filled.Username)
	c.refuseIf(fault != "", "spec.username", "%s", fault)
	c.rotation(spec.RotateAfterDays)
	c.refuseIf(filled.Role == RoleAdmin && len(spec.Readers) > 0, "spec.readers", "is for crypto users; only IAM can let a role read an admin's password")
	c.refuseIf(len(spec.Readers) > maxReaders, "spec.readers", "lists %d roles; the limit is %d", len(spec.Readers), maxReaders)
	for i, role := range spec.Readers[:min(len(spec.Readers), maxReaders)] {
		c.refuseIf(!rolePattern().MatchString(role), fmt.Sprintf("spec.readers[%d]", i), "must be the ARN of one IAM role, such as arn:aws:iam::111122223333:role/tokenizer")
	}
	return c.problems.Err()
}

func (c *checker) clusterID(id string) {
	c.refuseIf(!IsClusterID(id), "spec.clusterId", "must be a cluster id, or {fromResource: cloudhsm.Cluster/NAME, output: id}")
}

func (c *checker) rotation(days *int) {
	const longest = 3650
	c.refuseIf(days != nil && (*days < 1 || *days > longest), "spec.rotateAfterDays", "must be from 1 to %d", longest)
}
