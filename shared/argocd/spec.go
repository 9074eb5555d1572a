package argocd

import (
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

// Spec is the spec of an argocd.Cluster.
type Spec struct {
	Server             string       `json:"server,omitempty" doc:"The URL at which Argo CD reaches the cluster's API server. Default: that of access."`
	Name               string       `json:"name,omitempty" doc:"The cluster's name in Argo CD. Default: the document's name, except on import."`
	Namespaces         []string     `json:"namespaces,omitzero" selector:"true" doc:"The only namespaces that Argo CD manages. Default: all."`
	ClusterResources   *bool        `json:"clusterResources,omitempty" doc:"With namespaces: manage cluster-wide objects too."`
	Project            *string      `json:"project,omitempty" doc:"The Argo CD project that the cluster belongs to."`
	Shard              *int64       `json:"shard,omitempty" doc:"The application controller shard that handles the cluster."`
	Metadata           Metadata     `json:"metadata,omitzero" doc:"Labels and annotations. Those that others add are left alone."`
	Config             Config       `json:"config,omitzero" doc:"How Argo CD reaches the cluster."`
	Access             *kube.Access `json:"access,omitempty" doc:"How Muster reaches the cluster, to make Argo CD's service account, access entry or Rancher token."`
	SystemNamespace    string       `json:"systemNamespace,omitempty" doc:"Where access makes Argo CD's service account. Default: kube-system."`
	RotateAfterDays    *int         `json:"rotateAfterDays,omitempty" doc:"Replace the token that access makes at this age; 0 is never. Default: 90 with access.eks and access.rancher, else 0."`
	OrphanApplications bool         `json:"orphanApplications,omitempty" doc:"Deregister or rename the cluster even while Applications target it."`
}

// Metadata is what ApplicationSets select and template clusters by.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty" doc:"Kubernetes labels."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Kubernetes annotations."`
}

// Config is how Argo CD reaches a cluster.
type Config struct {
	BearerToken        *resource.Secret `json:"bearerToken,omitempty" doc:"A token that the cluster accepts."`
	Username           string           `json:"username,omitempty" doc:"The user, for basic authentication."`
	Password           *resource.Secret `json:"password,omitempty" doc:"The password, for basic authentication."`
	AWSAuth            *AWSAuth         `json:"awsAuthConfig,omitempty" doc:"Authenticate to EKS with Argo CD's own IAM identity."`
	ExecProvider       *ExecProvider    `json:"execProviderConfig,omitempty" doc:"Get credentials from a command that runs inside Argo CD."`
	TLS                TLS              `json:"tlsClientConfig,omitzero" doc:"What Argo CD trusts, and its client certificate."`
	ProxyURL           string           `json:"proxyUrl,omitempty" doc:"An http, https or socks5 proxy between Argo CD and the cluster."`
	DisableCompression *bool            `json:"disableCompression,omitempty" doc:"Ask the cluster not to compress its answers."`
}

// AWSAuth has Argo CD authenticate to EKS through IAM.
type AWSAuth struct {
	ClusterName string `json:"clusterName,omitempty" doc:"The cluster's name in EKS. Default: that of access.eks."`
	RoleARN     string `json:"roleArn,omitempty" doc:"The role that Argo CD assumes."`
	Profile     string `json:"profile,omitempty" doc:"A profile in the AWS configuration of Argo CD's pods."`
}

// ExecProvider is a client-go credential plugin.
type ExecProvider struct {
	Command     string                     `json:"command,omitempty" doc:"A command that the connection's execCommands lists."`
	Args        []string                   `json:"args,omitempty" hidden:"credentials" doc:"Its arguments. A credential among them is refused."`
	Env         map[string]string          `json:"env,omitempty" hidden:"credentials" doc:"Its environment. A credential is refused here: it goes in secretEnv."`
	SecretEnv   map[string]resource.Secret `json:"secretEnv,omitempty" doc:"More of its environment, from secrets."`
	APIVersion  string                     `json:"apiVersion,omitempty" enum:"client.authentication.k8s.io/v1beta1,client.authentication.k8s.io/v1" doc:"The version of its output. Default: client.authentication.k8s.io/v1beta1."`
	InstallHint string                     `json:"installHint,omitempty" doc:"What Argo CD says when the command is missing."`
}

// TLS is Argo CD's side of the handshake.
type TLS struct {
	CAData     string           `json:"caData,omitempty" doc:"The cluster's CA, as PEM or base64 of PEM. Default: that of access."`
	CertData   string           `json:"certData,omitempty" doc:"A client certificate, as PEM or base64 of PEM."`
	KeyData    *resource.Secret `json:"keyData,omitempty" doc:"The client certificate's key, as PEM or base64 of PEM."`
	Insecure   *bool            `json:"insecure,omitempty" doc:"Do not verify the cluster's certificate."`
	ServerName string           `json:"serverName,omitempty" doc:"The name to expect in the cluster's certificate."`
}

// Outputs are the outputs of an argocd.Cluster.
type Outputs struct {
	ID     string `json:"id" doc:"The server URL, as Applications must spell it."`
	Server string `json:"server" doc:"The same as id."`
	Name   string `json:"name" doc:"The cluster's name in Argo CD."`
	Info   Info   `json:"info" doc:"What Argo CD last found out about the cluster."`
}

// Info is what Argo CD last found out about a cluster.
type Info struct {
	ServerVersion     string          `json:"serverVersion" doc:"The cluster's Kubernetes version."`
	ApplicationsCount int64           `json:"applicationsCount" doc:"How many Applications target the cluster."`
	ConnectionState   ConnectionState `json:"connectionState" doc:"Whether Argo CD can read the cluster."`
}

// ConnectionState is whether Argo CD can read a cluster.
type ConnectionState struct {
	Status  string `json:"status" doc:"Successful, Failed, or Unknown while no Application targets the cluster."`
	Message string `json:"message" doc:"Argo CD's explanation."`
}

func (cluster) Describe() resource.Kind {
	return resource.Kind{
		Inventoried:      true,
		Name:             "argocd.Cluster",
		Doc:              "A Kubernetes cluster registered in Argo CD.",
		ConnectionSystem: connection.ArgoCD,
		Spec:             resource.TypeOf[Spec](),
		Outputs:          resource.TypeOf[Outputs](),
		Check:            checkDocument,
		Rotatable:        makesToken,
	}
}

// credentials names the ways to authenticate that c gives.
func (c Config) credentials() []string {
	var given []string
	for _, way := range []struct {
		name  string
		given bool
	}{
		{"bearerToken", c.BearerToken != nil},
		{"username and password", c.Username != "" || c.Password != nil},
		{"awsAuthConfig", c.AWSAuth != nil},
		{"execProviderConfig", c.ExecProvider != nil},
		{"tlsClientConfig.certData and keyData", c.TLS.CertData != "" || c.TLS.KeyData != nil},
	} {
		if way.given {
			given = append(given, way.name)
		}
	}
	return given
}

// authenticates reports whether the document says how Argo CD logs in to the cluster.
func (s Spec) authenticates() bool { return s.Access != nil || len(s.Config.credentials()) > 0 }

// makesAccount reports whether Argo CD logs in with a token of Muster's making: a service account's, or Rancher's.
func (s Spec) makesAccount() bool { return s.Access != nil && len(s.Config.credentials()) == 0 }

// entryFields is the part of s that an entry holds besides its server, in one spelling.
func (s Spec) entryFields() Spec {
	s.Server, s.Access, s.SystemNamespace, s.RotateAfterDays, s.OrphanApplications = "", nil, "", nil, false
	s.Namespaces, s.Project = sortedSet(s.Namespaces), unlessZero(valueOf(s.Project))
	return s
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// unlessZero is the opposite of valueOf.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
