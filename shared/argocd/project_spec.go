package argocd

type projectDocument struct {
	objectHead
	Description                     string        `json:"description,omitempty" doc:"For people."`
	SourceRepos                     []string      `json:"sourceRepos,omitempty" doc:"Patterns of the repositories that its Applications may read."`
	Destinations                    []destination `json:"destinations,omitempty" doc:"Patterns of the clusters and namespaces that they may deploy to."`
	SourceNamespaces                []string      `json:"sourceNamespaces,omitempty" doc:"The namespaces, besides Argo CD's, that its Applications may be in."`
	PermitOnlyProjectScopedClusters bool          `json:"permitOnlyProjectScopedClusters,omitempty" doc:"Allow only the clusters that belong to the project."`
	ClusterResourceWhitelist        []namedKind   `json:"clusterResourceWhitelist,omitempty" doc:"The cluster-wide kinds that they may deploy. Default: none."`
	ClusterResourceBlacklist        []namedKind   `json:"clusterResourceBlacklist,omitempty" doc:"The cluster-wide kinds that they may not."`
	NamespaceResourceWhitelist      []groupKind   `json:"namespaceResourceWhitelist,omitempty" doc:"The namespaced kinds that they may deploy. Default: all."`
	NamespaceResourceBlacklist      []groupKind   `json:"namespaceResourceBlacklist,omitempty" doc:"The namespaced kinds that they may not."`
	Roles                           []struct {
		Name        string   `json:"name" required:"true"`
		Description string   `json:"description"`
		Policies    []string `json:"policies"`
		Groups      []string `json:"groups"`
	} `json:"roles,omitempty" doc:"Rights within the project. Tokens that were issued for a role stay."`
	SyncWindows []struct {
		Kind         string   `json:"kind" enum:"allow,deny" required:"true"`
		Schedule     string   `json:"schedule" required:"true"`
		Duration     string   `json:"duration" required:"true"`
		TimeZone     string   `json:"timeZone"`
		Applications []string `json:"applications"`
		Namespaces   []string `json:"namespaces"`
		Clusters     []string `json:"clusters"`
		ManualSync   bool     `json:"manualSync"`
		AndOperator  bool     `json:"andOperator"`
		Description  string   `json:"description"`
	} `json:"syncWindows,omitempty" doc:"When its Applications may be synced."`
	OrphanedResources *struct {
		Warn   *bool       `json:"warn"`
		Ignore []namedKind `json:"ignore"`
	} `json:"orphanedResources,omitempty" switch:"true" doc:"Watch for resources that belong to no Application."`
	SignatureKeys []struct {
		KeyID string `json:"keyID"`
	} `json:"signatureKeys,omitempty" doc:"The GnuPG keys that commits must be signed with."`
	DestinationServiceAccounts []struct {
		Server                string `json:"server"`
		Namespace             string `json:"namespace"`
		DefaultServiceAccount string `json:"defaultServiceAccount"`
	} `json:"destinationServiceAccounts,omitempty" doc:"The service accounts that syncs act as."`
}

type groupKind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

type namedKind struct {
	groupKind
	Name string `json:"name"`
}
