// Package connection describes the systems that an administrator has let
// Muster reach.
package connection

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/shared/failure"
)

// The sorts of connection.
const (
	AWS     = "aws"
	ArgoCD  = "argocd"
	Rancher = "rancher"
	// None is for a kind that reaches no server itself. Its one connection only bounds its runs.
	None = "none"
)

// Connection holds no secret: those are in its Credentials.
type Connection struct {
	System string `json:"system"`
	Name   string `json:"name"`
	Settings
	// FormerPlaces are the addresses that connect --moved has followed the server from.
	FormerPlaces []Place `json:"formerPlaces,omitempty" doc:"Written by connect --moved, and ignored in a file."`
}

// Settings is what an administrator says about a connection.
type Settings struct {
	URL     string   `json:"url,omitempty" doc:"The server's https URL."`
	CA      string   `json:"ca,omitempty" doc:"PEM certificates to trust in place of the public roots."`
	Kinds   []string `json:"kinds,omitempty" doc:"The kinds that may use the connection. Default: all."`
	Hosts   []string `json:"hosts,omitempty" doc:"The cluster hosts that documents may name; * matches any text. Default: all."`
	MaxRuns int      `json:"maxRuns,omitempty" doc:"How many resources may be worked on at once."`
	Retries *int     `json:"retries,omitempty" doc:"How often a call is tried again after a transient failure."`

	Approvers []string `json:"approvers,omitempty" oneOrMore:"true" doc:"ARN patterns of the roles that alone can let a held change go on, with muster approve."`

	Admin bool `json:"admin,omitempty" doc:"Argo CD, Rancher: allow what grants power over the whole server."`

	ExecCommands []string `json:"execCommands,omitempty" doc:"Argo CD: the commands allowed in execProviderConfig. Default: argocd-k8s-auth."`
	Hub          *Hub     `json:"hub,omitempty" doc:"Argo CD: write cluster Secrets in the hub cluster instead of calling the API."`

	RoleARN           string   `json:"roleArn,omitempty" doc:"AWS: the role to assume."`
	ExternalID        string   `json:"externalId,omitempty" doc:"AWS: the external id that the role demands."`
	Region            string   `json:"region,omitempty" doc:"AWS: the region. Default: Muster's own."`
	PrivateCAs        []string `json:"privateCaArns,omitempty" doc:"AWS: the private CAs that may sign an HSM cluster's CSR."`
	GrantRoles        []string `json:"grantRoleArns,omitempty" doc:"AWS: the roles of other accounts that a document may give rights in a cluster; * matches any text."`
	AWSRoots          string   `json:"awsRoots,omitempty" doc:"AWS: PEM roots for the AWS hardware certificate of an HSM."`
	ManufacturerRoots string   `json:"manufacturerRoots,omitempty" doc:"AWS: PEM roots for the manufacturer's certificate of an HSM."`
}

// Hub is the cluster that Argo CD runs in. It is reached through EKS or, with
// no EKSCluster, through the kubeconfig in the connection's Credentials.
type Hub struct {
	Namespace     string `json:"namespace,omitempty" doc:"Argo CD's namespace. Default: argocd."`
	EKSCluster    string `json:"eksCluster,omitempty" doc:"The hub's name in EKS."`
	EKSConnection string `json:"eksConnection,omitempty" doc:"The AWS connection that holds the hub. Default: default."`
	Managed       bool   `json:"managed,omitempty" doc:"AWS's managed Argo CD, which takes EKS clusters by ARN."`
	RoleARN       string `json:"roleArn,omitempty" doc:"With managed: the role of the Argo CD capability, which Muster gives an access entry in each cluster."`
}

// Credentials let Muster in to a connection's server.
type Credentials struct {
	Token      string `json:"token,omitempty" doc:"Argo CD, Rancher: an API token."`
	Username   string `json:"username,omitempty" doc:"Argo CD: a local account, in place of a token."`
	Password   string `json:"password,omitempty" doc:"Argo CD: that account's password."`
	AccessKey  string `json:"accessKey,omitempty" doc:"Rancher: the first half of an API key, in place of a token."`
	SecretKey  string `json:"secretKey,omitempty" doc:"Rancher: the second half of that key."`
	Kubeconfig string `json:"kubeconfig,omitempty" doc:"Argo CD: reaches a hub that has no eksCluster."`
}

// Key names a connection as system/name.
type Key string

// KeyOf joins a sort of connection and a name.
func KeyOf(system, name string) Key { return Key(system + "/" + name) }

// Parts splits a key into its sort of connection and its name.
func (k Key) Parts() (system, name string) {
	system, name, _ = strings.Cut(string(k), "/")
	return system, name
}

// Key names the connection.
func (c Connection) Key() Key { return KeyOf(c.System, c.Name) }

// SecretName is where the connection's Credentials are kept.
func (c Connection) SecretName(prefix string) string {
	return prefix + "/connections/" + string(c.Key())
}

// OwnAccount is the AWS connection that exists without being stored.
func OwnAccount() Connection { return Connection{System: AWS, Name: "default"} }

// RunLimit is how many runs may use the connection at once.
func (c Connection) RunLimit() int {
	if c.System == ArgoCD && c.Hub == nil {
		// Argo CD's API writes under one lock, so more would only slow its reads.
		return cmp.Or(c.MaxRuns, 4)
	}
	return cmp.Or(c.MaxRuns, 16)
}

// RetryLimit is how often a transient failure is tried again in one run.
func (c Connection) RetryLimit() int {
	if c.Retries != nil {
		return *c.Retries
	}
	return 6
}

// AllowsKind refuses a kind that the connection does not list.
func (c Connection) AllowsKind(kind string) error {
	if len(c.Kinds) == 0 || slices.ContainsFunc(c.Kinds, func(k string) bool { return strings.EqualFold(k, kind) }) {
		return nil
	}
	return failure.Finalf("connection %s does not allow %s; it allows %s", c.Key(), kind, strings.Join(c.Kinds, ", "))
}

// AllowsHost refuses a cluster host, given without its port, that the
// connection does not list.
func (c Connection) AllowsHost(host string) error {
	matches := func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(host))
		return ok
	}
	if len(c.Hosts) == 0 || slices.ContainsFunc(c.Hosts, matches) {
		return nil
	}
	return failure.Finalf("connection %s does not allow the host %q; it allows %s", c.Key(), host, strings.Join(c.Hosts, ", "))
}

// Guards names the connection if it has approvers.
func (c Connection) Guards() []string {
	if len(c.Approvers) == 0 {
		return nil
	}
	return []string{string(c.Key())}
}

// StoredCredentials is the JSON object in a connection's secret.
type StoredCredentials struct {
	Credentials
	// URL is the server that they are for. A read that lags may give those of the connection's former one.
	URL string `json:"url,omitempty"`
}
