package argocd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/kube"
)

// clusterWide is the scope of a ClusterRole, beside the names of namespaces.
const clusterWide = ""

// grant is what Muster makes inside one cluster so that Argo CD can use it. It is
// recorded before anything is made, and only grows until a step has cleared up.
type grant struct {
	// Server is the entry's, and Endpoint where Access led.
	Server   string      `json:"server"`
	Endpoint string      `json:"endpoint"`
	Access   kube.Access `json:"access"`
	// Accounts are service accounts, as NAMESPACE/NAME. A document asks for one at most.
	Accounts []string `json:"accounts,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// Roles are the IAM roles that have an access entry. A document asks for one at most.
	Roles []string `json:"roles,omitempty"`
	// Applied is true once all of this, and nothing else, is known to exist.
	Applied bool `json:"met,omitempty"`
	// Token is Argo CD's, where Muster makes one.
	Token token `json:"token,omitzero"`
	// Failures counts the tries to revoke it.
	Failures int `json:"failures,omitempty"`
}

// desiredGrant is what the document needs at a server: nothing, without spec.access.
func (k cluster) desiredGrant(s *subject, server string) grant {
	if s.Spec.Access == nil {
		return grant{}
	}
	g := grant{Server: server, Endpoint: valueOf(s.Memory.Location).Server, Access: *s.Spec.Access, Scopes: sortedSet(s.Spec.Namespaces)}
	if len(g.Scopes) == 0 || g.Access.Rancher != nil {
		g.Scopes = []string{clusterWide}
	}
	role := valueOf(s.Spec.Config.AWSAuth).RoleARN
	if managed(s) {
		role = cmp.Or(s.Connection.Hub.RoleARN, role)
	} else if s.Spec.makesAccount() && g.Access.Rancher == nil {
		g.Accounts = []string{k.accountFor(s, server)}
	}
	if role != "" && g.Access.EKS != nil {
		g.Roles = []string{role}
	}
	return g
}

// accountFor is the registration's alone. The server and the namespace are part of its
// name, as two URLs can lead to one cluster, and a move must not revoke what it has just made.
func (k cluster) accountFor(s *subject, server string) string {
	d, namespace := k.services.Deployment, cmp.Or(s.Spec.SystemNamespace, "kube-system")
	unique := encode.Digest(strings.Join([]string{d.Account, d.Region, d.Prefix, string(s.Mark.Address), server, namespace}, " "))
	return namespace + "/" + slug(d.Prefix+"-argocd-"+s.Mark.Address.Name(), 50) + "-" + unique[:12]
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slug makes text fit the name of any Kubernetes object.
func slug(text string, longest int) string {
	text = notInSlug.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), longest)], "-")
}

func indexOfGrant(grants []grant, server string) int {
	return slices.IndexFunc(grants, func(g grant) bool { return g.Server == server })
}

func (g grant) isApplied(grants []grant) bool {
	i := indexOfGrant(grants, g.Server)
	return i >= 0 && grants[i].Applied && grants[i].Endpoint == g.Endpoint && slices.Equal(grants[i].Accounts, g.Accounts) &&
		slices.Equal(grants[i].Scopes, g.Scopes) && slices.Equal(grants[i].Roles, g.Roles) &&
		string(encode.JSON(grants[i].Access)) == string(encode.JSON(g.Access))
}

// intended adds g to what may exist.
func (g grant) intended(s *subject) []grant {
	grants := g.supersede(s.Memory.Grants)
	i := indexOfGrant(grants, g.Server)
	switch {
	case i < 0 && g.tokenOwner() != "":
		g.Token = token{}.successor(s, "")
		fallthrough
	case i < 0:
		return append(grants, g)
	case g.isApplied(grants):
		return grants
	}
	was := grants[i]
	if g.Token = was.Token; g.Access.Rancher != nil {
		g.Token.Spent = true // an earlier try may have made one
	}
	g.Accounts = sortedSet(slices.Concat(g.Accounts, was.Accounts))
	g.Scopes, g.Roles = sortedSet(slices.Concat(g.Scopes, was.Scopes)), sortedSet(slices.Concat(g.Roles, was.Roles))
	if was.Access.EKS != nil && g.Access.EKS == nil {
		g.Access = was.Access // until its access entries are released
	}
	grants[i] = g
	return grants
}

// superseded follows the server in the name of a grant that another has taken the place of.
const superseded = " superseded "

// source tells apart the grants that cannot grow into each other.
func (g grant) source() string {
	if g.Access.Rancher == nil {
		return ""
	}
	return g.tokenOwner()
}

// supersede sets aside a grant for g's server from another source, to be revoked once the
// entry has g's token. One from g's own source that was set aside earlier is taken up again.
func (g grant) supersede(grants []grant) []grant {
	for i, other := range grants {
		switch {
		case other.entryServer() != g.Server:
		case other.source() == g.source():
			grants[i].Server = g.Server
		default:
			grants[i].Server = g.Server + superseded + other.source()
		}
	}
	return grants
}

func (g grant) entryServer() string {
	server, _, _ := strings.Cut(g.Server, superseded)
	return server
}

// target leads to what the grant has made. That is no reason for a change that cannot be undone.
func (g grant) target(s *subject) kube.Target {
	target := targetFor(s, g.Access)
	if g.Access.EKS != nil {
		target.Access.EKS = new(*g.Access.EKS)
		target.Access.EKS.EnableAccessEntries = false
	}
	return target
}

// rebuiltAs reports whether access names the same EKS cluster as g did. Asked of
// a server that access no longer leads to, it means that the old cluster is gone.
func (g grant) rebuiltAs(access *kube.Access) bool {
	return g.Access.EKS != nil && valueOf(access).EKS != nil && g.Access.SameCluster(*access)
}

func (g grant) isEmpty() bool { return len(g.Accounts)+len(g.Roles) == 0 && g.Access.Rancher == nil }

func (g grant) String() string {
	if via := g.Access.Rancher; via != nil {
		return strings.TrimSpace("the token "+g.Token.Name) + " for cluster " + via.ClusterID + " in connection rancher/" + via.ConnectionName()
	}
	var parts []string
	for _, id := range g.Accounts {
		parts = append(parts, "ServiceAccount "+id+" with its token, and the roles and bindings of that name")
	}
	for _, role := range g.Roles {
		parts = append(parts, "the access entry of "+role)
	}
	return strings.Join(parts, " and ") + " in " + g.Endpoint
}
