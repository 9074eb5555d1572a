package argocd

import "encoding/json"

// objectHead is what a document gives beside the spec of Argo CD's manifest.
type objectHead struct {
	Name     string         `json:"name,omitempty" doc:"Its name in Argo CD. Default: the document's name, except on import."`
	Metadata objectMetadata `json:"metadata,omitzero" doc:"Labels, annotations and finalizers. Those that others add are left alone."`
}

type objectMetadata struct {
	Metadata
	Finalizers []string `json:"finalizers,omitempty" doc:"With resources-finalizer.argocd.argoproj.io, deleting an Application deletes its resources."`
}

type applicationDocument struct {
	objectHead
	applicationSpec
	WaitFor            string `json:"waitFor,omitempty" enum:"healthy" doc:"With healthy, it is Ready only when it is synced and healthy."`
	WaitTimeoutSeconds int64  `json:"waitTimeoutSeconds,omitempty" doc:"How long waitFor waits before it fails. Default: 600."`
}

type applicationSpec struct {
	Project           string          `json:"project,omitempty" doc:"The project that it is in. Required."`
	Source            *source         `json:"source,omitempty" switch:"true" doc:"Where its manifests are."`
	Sources           []source        `json:"sources,omitempty" doc:"Several sources, in place of source."`
	SourceHydrator    *sourceHydrator `json:"sourceHydrator,omitempty" switch:"true" doc:"Renders manifests into a branch, in place of source."`
	Destination       destination     `json:"destination,omitzero" doc:"The cluster, by server or by name, and the default namespace."`
	SyncPolicy        syncPolicy      `json:"syncPolicy,omitzero" doc:"When and how it is synced."`
	IgnoreDifferences []struct {
		Group                 string   `json:"group"`
		Kind                  string   `json:"kind"`
		Name                  string   `json:"name"`
		Namespace             string   `json:"namespace"`
		JSONPointers          []string `json:"jsonPointers"`
		JQPathExpressions     []string `json:"jqPathExpressions"`
		ManagedFieldsManagers []string `json:"managedFieldsManagers"`
	} `json:"ignoreDifferences,omitempty" doc:"Fields of its resources that Argo CD does not compare."`
	Info                 []namedValue `json:"info,omitempty" doc:"Shown on its page."`
	RevisionHistoryLimit *int64       `json:"revisionHistoryLimit,omitempty" doc:"How many syncs Argo CD remembers."`
}

type namedValue struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type destination struct {
	Server    string `json:"server,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type source struct {
	drySource
	Chart string `json:"chart,omitempty"`
	Ref   string `json:"ref,omitempty"`
	Name  string `json:"name,omitempty"`
}

type drySource struct {
	RepoURL        string          `json:"repoURL,omitempty"`
	Path           string          `json:"path,omitempty"`
	TargetRevision string          `json:"targetRevision,omitempty"`
	Helm           helmSource      `json:"helm,omitzero"`
	Kustomize      kustomizeSource `json:"kustomize,omitzero"`
	Directory      directorySource `json:"directory,omitzero"`
	Plugin         *pluginSource   `json:"plugin,omitempty" switch:"true"`
}

type sourceHydrator struct {
	DrySource  drySource `json:"drySource"`
	SyncSource struct {
		TargetBranch string `json:"targetBranch"`
		Path         string `json:"path"`
	} `json:"syncSource"`
	HydrateTo *struct {
		TargetBranch string `json:"targetBranch"`
	} `json:"hydrateTo" switch:"true"`
}

type helmSource struct {
	ReleaseName  string          `json:"releaseName"`
	ValueFiles   []string        `json:"valueFiles"`
	Values       string          `json:"values" doc:"Values as YAML text. Hidden."`
	ValuesObject json.RawMessage `json:"valuesObject" doc:"Values. Hidden."`
	Parameters   []struct {
		namedValue
		ForceString bool `json:"forceString"`
	} `json:"parameters" doc:"Single values. Hidden."`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
	Version                 string   `json:"version"`
	Namespace               string   `json:"namespace"`
	KubeVersion             string   `json:"kubeVersion"`
	APIVersions             []string `json:"apiVersions"`
	PassCredentials         bool     `json:"passCredentials"`
	IgnoreMissingValueFiles bool     `json:"ignoreMissingValueFiles"`
	SkipCRDs                bool     `json:"skipCrds"`
	SkipTests               bool     `json:"skipTests"`
	SkipSchemaValidation    bool     `json:"skipSchemaValidation"`
}

type kustomizeSource struct {
	NamePrefix        string            `json:"namePrefix"`
	NameSuffix        string            `json:"nameSuffix"`
	Namespace         string            `json:"namespace"`
	Images            []string          `json:"images"`
	Components        []string          `json:"components"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	Replicas          []struct {
		Name  string          `json:"name"`
		Count json.RawMessage `json:"count"`
	} `json:"replicas"`
	Patches []struct {
		Path    string            `json:"path"`
		Patch   string            `json:"patch"`
		Target  map[string]string `json:"target"`
		Options map[string]bool   `json:"options"`
	} `json:"patches"`
	Version                   string   `json:"version"`
	KubeVersion               string   `json:"kubeVersion"`
	APIVersions               []string `json:"apiVersions"`
	ForceCommonLabels         bool     `json:"forceCommonLabels"`
	ForceCommonAnnotations    bool     `json:"forceCommonAnnotations"`
	CommonAnnotationsEnvsubst bool     `json:"commonAnnotationsEnvsubst"`
	IgnoreMissingComponents   bool     `json:"ignoreMissingComponents"`
	LabelWithoutSelector      bool     `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool     `json:"labelIncludeTemplates"`
}

type directorySource struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
	Jsonnet struct {
		ExtVars []jsonnetVariable `json:"extVars" doc:"Hidden."`
		TLAs    []jsonnetVariable `json:"tlas" doc:"Hidden."`
		Libs    []string          `json:"libs"`
	} `json:"jsonnet"`
}

type jsonnetVariable struct {
	namedValue
	Code bool `json:"code"`
}

type pluginSource struct {
	Name       string       `json:"name"`
	Env        []namedValue `json:"env" doc:"Hidden."`
	Parameters []struct {
		Name   string            `json:"name"`
		String string            `json:"string"`
		Map    map[string]string `json:"map"`
		Array  []string          `json:"array"`
	} `json:"parameters" doc:"Hidden."`
}

type syncPolicy struct {
	Automated   *automatedSync `json:"automated,omitempty" switch:"true" doc:"Sync without being asked."`
	SyncOptions []string       `json:"syncOptions,omitempty"`
	Retry       *struct {
		Limit   int64 `json:"limit"`
		Refresh bool  `json:"refresh"`
		Backoff struct {
			Duration    string `json:"duration"`
			Factor      int64  `json:"factor"`
			MaxDuration string `json:"maxDuration"`
		} `json:"backoff"`
	} `json:"retry,omitempty" switch:"true"`
	ManagedNamespaceMetadata *Metadata `json:"managedNamespaceMetadata,omitempty" switch:"true"`
}

type automatedSync struct {
	Enabled    *bool `json:"enabled,omitempty"`
	Prune      bool  `json:"prune,omitempty"`
	SelfHeal   bool  `json:"selfHeal,omitempty"`
	AllowEmpty bool  `json:"allowEmpty,omitempty"`
}

func (a *automatedSync) isOn() bool { return a != nil && (a.Enabled == nil || *a.Enabled) }

func (a *automatedSync) prunes() bool { return a.isOn() && a.Prune }

// allSources gives those that Argo CD reads: sources overrules source.
func (s applicationSpec) allSources() []source {
	switch {
	case s.SourceHydrator != nil:
		return []source{{drySource: s.SourceHydrator.DrySource}}
	case len(s.Sources) == 0 && s.Source != nil:
		return []source{*s.Source}
	}
	return s.Sources
}

type objectOutputs struct {
	ID   string `json:"id" doc:"The same as name."`
	Name string `json:"name" doc:"Its name in Argo CD."`
}

type applicationOutputs struct {
	objectOutputs
	Sync     string `json:"sync" doc:"Synced, OutOfSync or Unknown, as last seen."`
	Health   string `json:"health" doc:"Healthy, Progressing, Degraded, Suspended, Missing or Unknown, as last seen."`
	Revision string `json:"revision" doc:"The commit or chart version that it was compared with, if it has one source."`
}
