package argocd

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/muster/muster/shared/resource"
)

type repositoryDocument struct {
	Repo      string `json:"repo,omitempty" doc:"The repository's URL. Required."`
	URL       string `json:"url,omitempty" doc:"The same as repo, under the name that it has in a Secret."`
	Project   string `json:"project,omitempty" doc:"The only project that may use it. Default: every project."`
	Name      string `json:"name,omitempty" doc:"Its name in Argo CD. A Helm repository needs one."`
	Insecure  bool   `json:"insecure,omitempty" doc:"Verify neither the server's certificate nor its host key."`
	EnableLFS bool   `json:"enableLfs,omitempty" doc:"Fetch Git LFS files."`
	Depth     int64  `json:"depth,omitempty" doc:"The depth of a shallow clone."`
	repositoryAccess
}

type credentialsDocument struct {
	URL  string `json:"url,omitempty" doc:"Repositories whose URL starts with this, and that have no credentials, use these. Required."`
	Name string `json:"name,omitempty" doc:"For people. Only a hub keeps it."`
	repositoryAccess
}

type repositoryAccess struct {
	Metadata                   Metadata         `json:"metadata,omitzero" doc:"Labels and annotations of its Secret. Only through a hub."`
	Type                       string           `json:"type,omitempty" enum:"git,helm,oci" doc:"Default: git."`
	Username                   *string          `json:"username,omitempty" doc:"The user, over HTTPS."`
	Password                   *resource.Secret `json:"password,omitempty" doc:"The password or access token, over HTTPS."`
	BearerToken                *resource.Secret `json:"bearerToken,omitempty" doc:"A token for Bitbucket Data Center."`
	SSHPrivateKey              *resource.Secret `json:"sshPrivateKey,omitempty" doc:"A private key, as PEM."`
	TLSClientCertData          string           `json:"tlsClientCertData,omitempty" doc:"A client certificate, as PEM."`
	TLSClientCertKey           *resource.Secret `json:"tlsClientCertKey,omitempty" doc:"Its key, as PEM."`
	GitHubAppID                int64            `json:"githubAppID,omitempty" doc:"The id of a GitHub App."`
	GitHubAppInstallationID    int64            `json:"githubAppInstallationID,omitempty" doc:"The id of its installation."`
	GitHubAppPrivateKey        *resource.Secret `json:"githubAppPrivateKey,omitempty" doc:"Its key, as PEM."`
	GitHubAppEnterpriseBaseURL string           `json:"githubAppEnterpriseBaseUrl,omitempty" doc:"The API of GitHub Enterprise."`
	GCPServiceAccountKey       *resource.Secret `json:"gcpServiceAccountKey,omitempty" doc:"A key for Google Cloud Source, as JSON."`
	UseAzureWorkloadIdentity   bool             `json:"useAzureWorkloadIdentity,omitempty" doc:"Log in with Argo CD's own Azure identity."`
	EnableOCI                  bool             `json:"enableOCI,omitempty" doc:"The Helm repository is an OCI registry."`
	InsecureOCIForceHTTP       bool             `json:"insecureOCIForceHttp,omitempty" doc:"Reach an OCI registry without TLS."`
	ForceHTTPBasicAuth         bool             `json:"forceHttpBasicAuth,omitempty" doc:"Send the password without being asked for it."`
	Proxy                      string           `json:"proxy,omitempty" doc:"A proxy between Argo CD and the repository."`
	NoProxy                    string           `json:"noProxy,omitempty" doc:"Hosts that are reached without the proxy."`
}

type repositoryOutputs struct {
	ID      string `json:"id" doc:"The URL, followed by |PROJECT if it belongs to one."`
	Repo    string `json:"repo" doc:"The URL."`
	Project string `json:"project" doc:"The project that it belongs to, if any."`
}

type credentialsOutputs struct {
	ID  string `json:"id" doc:"The same as url."`
	URL string `json:"url" doc:"The start of the URLs that it is for."`
}

func (r repositoryDocument) address() string { return cmp.Or(r.Repo, r.URL) }

func (a repositoryAccess) hasSecret() bool {
	return cmp.Or(a.Password, a.BearerToken, a.SSHPrivateKey, a.TLSClientCertKey, a.GitHubAppPrivateKey, a.GCPServiceAccountKey) != nil
}

// inherits follows Argo CD, which lends a template's credentials to a repository that has none of these.
func (a repositoryAccess) inherits() bool {
	return cmp.Or(a.Password, a.BearerToken, a.SSHPrivateKey, a.GitHubAppPrivateKey) == nil &&
		valueOf(a.Username)+a.TLSClientCertData == "" && !a.UseAzureWorkloadIdentity
}

// statesCredentials is also true of username: "", which says that there are none.
func (a repositoryAccess) statesCredentials() bool {
	return a.hasSecret() || a.UseAzureWorkloadIdentity || a.Username != nil && *a.Username == ""
}

// canonicalRepo is the same for all the spellings that Argo CD takes for one repository.
func canonicalRepo(address string) string {
	address = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), ".git")
	if strings.Contains(address, "@") && !strings.Contains(address, "://") {
		address = strings.Replace(address, ":", "/", 1)
	}
	return strings.TrimPrefix(address, "ssh://")
}

// repoHost also reads git@host:path, and a registry without a scheme.
func repoHost(address string) string {
	if address = canonicalRepo(address); !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
