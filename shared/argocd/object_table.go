package argocd

import (
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const (
	kindApplication = "Application"
	kindSet         = "ApplicationSet"
	kindProject     = "Project"
	kindRepository  = "Repository"
	kindCredentials = "RepositoryCredentials"
)

// row is all that tells one of Argo CD's kinds of object from the others.
type row struct {
	name, doc     string
	spec, outputs func() *resource.Type
	teams         resource.TeamUse
	check         func(c *checker, spec tree, whole bool)

	// path is its collection in the API, and rbac its resource in policy.csv.
	path, rbac string
	// crd is its kind in a hub, where plural names the resource. One without is a Secret there.
	crd, plural string

	// secretType labels such a Secret, whose name starts with secretPrefix, and urlField identifies it.
	secretType, secretPrefix, urlField string
	// shown lists the fields of such a Secret that every version of the API gives back.
	shown []string

	// holds names the consequence that a change to it can have for Applications other than itself.
	holds string
	// removal and update say what follows from a write.
	removal, update func(objectChange) []provider.Consequence
}

var objectRows = sync.OnceValue(func() []*row {
	return []*row{{
		name: kindApplication, doc: "An Argo CD Application. Needs an admin connection, or a team's project.",
		spec: specOf[applicationDocument](), outputs: resource.TypeOf[applicationOutputs], teams: resource.TeamsWrite, check: checkApplication,
		path: "/api/v1/applications", rbac: "applications", crd: "Application", plural: "applications",
		removal: applicationRemoval, update: applicationUpdate,
	}, {
		name: kindSet, doc: "An Argo CD ApplicationSet. Needs an admin connection.",
		spec: specOf[setDocument](), outputs: resource.TypeOf[objectOutputs], check: checkSet,
		path: "/api/v1/applicationsets", rbac: "applicationsets", crd: "ApplicationSet", plural: "applicationsets",
		holds: events.DeleteWorkloads, removal: setRemoval, update: setUpdate,
	}, {
		name: kindProject, doc: "An Argo CD project. Needs an admin connection.",
		spec: specOf[projectDocument](), outputs: resource.TypeOf[objectOutputs], check: checkProject,
		path: "/api/v1/projects", rbac: "projects", crd: "AppProject", plural: "appprojects",
		holds: events.OrphanApplications, removal: projectRemoval, update: projectUpdate,
	}, {
		name: kindRepository, doc: "A Git, Helm or OCI repository in Argo CD. Needs an admin connection, or a team's project.",
		spec: specOf[repositoryDocument](), outputs: resource.TypeOf[repositoryOutputs], teams: resource.TeamsWrite, check: checkRepository,
		path: "/api/v1/repositories", rbac: "repositories", plural: "secrets", secretType: "repository", secretPrefix: "repo", urlField: "repo",
		shown: append([]string{"repo", "project", "name", "insecure", "enableLfs", "depth"}, inheritedFields...),
		holds: events.OrphanApplications, removal: repositoryRemoval, update: repositoryUpdate,
	}, {
		name: kindCredentials, doc: "Credentials for every repository under a URL. Needs an admin connection.",
		spec: specOf[credentialsDocument](), outputs: resource.TypeOf[credentialsOutputs], check: checkRepository,
		path: "/api/v1/repocreds", rbac: "repositories", plural: "secrets", secretType: "repo-creds", secretPrefix: "creds", urlField: "url",
		shown: []string{"url", "username"},
		holds: events.OrphanApplications, removal: repositoryRemoval, update: repositoryUpdate,
	}}
})

// inheritedFields are those in which the API shows a template's values, for a repository that uses one.
var inheritedFields = []string{
	"type", "enableOCI", "proxy", "noProxy", "forceHttpBasicAuth", "useAzureWorkloadIdentity", "githubAppID", "githubAppInstallationID", "githubAppEnterpriseBaseUrl",
}

func rowNamed(name string) *row {
	for _, r := range objectRows() {
		if r.name == name {
			return r
		}
	}
	return nil
}

func (r *row) isSecret() bool { return r.crd == "" }

// Name spares a function from describing the kinds that it never meets.
func (r *row) Name() string { return "argocd." + r.name }

func (r *row) Describe() resource.Kind {
	return resource.Kind{
		Name: r.Name(), Doc: r.doc, ConnectionSystem: connection.ArgoCD, Spec: r.spec(), Outputs: r.outputs(), Teams: r.teams, Check: r.checkDocument,
	}
}

func specOf[Document any]() func() *resource.Type {
	return sync.OnceValue(func() *resource.Type {
		t := resource.TypeOf[Document]()
		hideValues(t, "")
		return t
	})
}

// hideValues marks the fields in which people put passwords for their workloads.
func hideValues(t *resource.Type, parent string) {
	if t.Elem != nil {
		hideValues(t.Elem, parent)
	}
	for _, f := range t.Fields {
		switch parent + "." + f.Name {
		case "helm.values", "helm.valuesObject", "helm.parameters", "plugin.env", "plugin.parameters", "input.parameters", "jsonnet.extVars", "jsonnet.tlas", ".templatePatch":
			f.Type.Hidden = true
		default:
			f.Type.Hidden = f.Name == "template" && parent != ""
		}
		hideValues(f.Type, f.Name)
	}
}

// objectKind is the kind that a row describes.
type objectKind struct {
	*row
	// argo opens connections.
	argo cluster
}

func objectDrivers(argo cluster) (all []provider.Driver) {
	for _, r := range objectRows() {
		all = append(all, provider.Bind[tree, objectMemory, objectSeen](objectKind{r, argo}))
	}
	return all
}
