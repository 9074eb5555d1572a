package argocd

import "encoding/json"

type setDocument struct {
	objectHead
	Generators        []setGenerator `json:"generators,omitempty" doc:"What yields the parameters of each Application. Required."`
	Template          setTemplate    `json:"template,omitzero" doc:"The Application that each set of parameters fills in. Required."`
	TemplatePatch     string         `json:"templatePatch,omitempty" doc:"A template of a patch to each Application. Hidden, as it can hold Helm values."`
	GoTemplate        bool           `json:"goTemplate,omitempty" doc:"Use Go's template syntax."`
	GoTemplateOptions []string       `json:"goTemplateOptions,omitempty" doc:"Such as missingkey=error."`
	SyncPolicy        struct {
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
		ApplicationsSync            string `json:"applicationsSync" enum:"create-only,create-update,create-delete,sync"`
	} `json:"syncPolicy,omitzero" doc:"What the controller may do to the Applications."`
	Strategy struct {
		Type          string `json:"type"`
		DeletionOrder string `json:"deletionOrder"`
		RollingSync   struct {
			Steps []struct {
				MatchExpressions []labelExpression `json:"matchExpressions"`
				MaxUpdate        json.RawMessage   `json:"maxUpdate"`
			} `json:"steps"`
		} `json:"rollingSync"`
	} `json:"strategy,omitzero" doc:"The order in which the Applications are synced."`
	PreservedFields struct {
		Annotations []string `json:"annotations"`
		Labels      []string `json:"labels"`
	} `json:"preservedFields,omitzero" doc:"Keys on the Applications that the controller leaves alone."`
	IgnoreApplicationDifferences []struct {
		Name              string   `json:"name"`
		JSONPointers      []string `json:"jsonPointers"`
		JQPathExpressions []string `json:"jqPathExpressions"`
	} `json:"ignoreApplicationDifferences,omitempty" doc:"Fields of the Applications that the controller leaves alone."`
	ApplyNestedSelectors bool `json:"applyNestedSelectors,omitempty" doc:"Of no effect since Argo CD 3."`
}

type setTemplate struct {
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		objectMetadata
	} `json:"metadata"`
	Spec applicationSpec `json:"spec"`
}

type setGenerator struct {
	plainGenerator
	Matrix *struct {
		Generators []nestedGenerator `json:"generators"`
		templateOverride
	} `json:"matrix" switch:"true"`
	Merge *struct {
		Generators []nestedGenerator `json:"generators"`
		MergeKeys  []string          `json:"mergeKeys"`
		templateOverride
	} `json:"merge" switch:"true"`
}

type nestedGenerator struct {
	plainGenerator
	Matrix json.RawMessage `json:"matrix"`
	Merge  json.RawMessage `json:"merge"`
}

// templateOverride is free-form, as a typed Application in every generator would make the schema ten times as large.
type templateOverride struct {
	Template json.RawMessage `json:"template" doc:"Overrides the set's template. Hidden, as it can hold Helm values."`
}

// pollingGenerator is what those that ask another system have in common.
type pollingGenerator struct {
	RequeueAfterSeconds *int64            `json:"requeueAfterSeconds"`
	Values              map[string]string `json:"values"`
	templateOverride
}

type plainGenerator struct {
	Clusters *struct {
		Selector labelSelector     `json:"selector"`
		Values   map[string]string `json:"values"`
		FlatList bool              `json:"flatList"`
		templateOverride
	} `json:"clusters" switch:"true"`
	List *struct {
		Elements     []json.RawMessage `json:"elements"`
		ElementsYaml string            `json:"elementsYaml"`
		templateOverride
	} `json:"list" switch:"true"`
	Git *struct {
		RepoURL         string    `json:"repoURL"`
		Revision        string    `json:"revision"`
		Directories     []gitPath `json:"directories"`
		Files           []gitPath `json:"files"`
		PathParamPrefix string    `json:"pathParamPrefix"`
		pollingGenerator
	} `json:"git" switch:"true"`
	SCMProvider *struct {
		codeHosts
		AzureDevOps   json.RawMessage `json:"azureDevOps"`
		AWSCodeCommit json.RawMessage `json:"awsCodeCommit"`
		CloneProtocol string          `json:"cloneProtocol"`
	} `json:"scmProvider" switch:"true"`
	PullRequest *struct {
		codeHosts
		AzureDevOps                 json.RawMessage `json:"azuredevops"`
		ContinueOnRepoNotFoundError bool            `json:"continueOnRepoNotFoundError"`
	} `json:"pullRequest" switch:"true"`
	ClusterDecisionResource *struct {
		ConfigMapRef  string        `json:"configMapRef"`
		Name          string        `json:"name"`
		LabelSelector labelSelector `json:"labelSelector"`
		pollingGenerator
	} `json:"clusterDecisionResource" switch:"true"`
	Plugin *struct {
		ConfigMapRef struct {
			Name string `json:"name"`
		} `json:"configMapRef"`
		Input struct {
			Parameters json.RawMessage `json:"parameters" doc:"Hidden."`
		} `json:"input"`
		pollingGenerator
	} `json:"plugin" switch:"true"`
	Selector labelSelector `json:"selector"`
}

type codeHosts struct {
	GitHub          json.RawMessage `json:"github"`
	GitLab          json.RawMessage `json:"gitlab"`
	Gitea           json.RawMessage `json:"gitea"`
	Bitbucket       json.RawMessage `json:"bitbucket"`
	BitbucketServer json.RawMessage `json:"bitbucketServer"`
	Filters         json.RawMessage `json:"filters"`
	pollingGenerator
}

type gitPath struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

type labelSelector struct {
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []labelExpression `json:"matchExpressions"`
}

type labelExpression struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}
