package argocd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/resource"
)

const longestWaitSeconds = 6 * 60 * 60

// checkDocument refuses what Argo CD's API would refuse, and a hub would take and then not act on.
func (r *row) checkDocument(doc resource.Document) error {
	spec := tree{}
	if err := json.Unmarshal(doc.Spec, &spec); err != nil || doc.ReadOnly {
		return err
	}
	var c checker
	if !r.isSecret() && doc.Import == "" && doc.MovedFrom == "" && spec["name"] == nil {
		spec["name"] = doc.Name
	}
	if name := textAt(spec, "name"); !r.isSecret() && name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.refuse("spec.name", "%q cannot be a name in Argo CD: use lower-case letters, digits, dashes and dots", name)
	}
	metadata := as[objectMetadata](spec["metadata"])
	c.metadata(metadata.Metadata)
	for _, key := range slices.Sorted(maps.Keys(metadata.Annotations)) {
		if isControllersAnnotation(key) && !slices.Contains(reservedAnnotations, key) {
			c.refuse("spec.metadata.annotations."+key, "Argo CD sets and removes this annotation itself; remove it")
		}
	}
	for _, f := range metadata.Finalizers {
		if len(validation.IsQualifiedName(f)) > 0 {
			c.refuse("spec.metadata.finalizers", "Kubernetes would refuse %q", f)
		}
	}
	r.check(&c, spec, doc.Import == "")
	return c.problems.Err()
}

func checkApplication(c *checker, spec tree, whole bool) {
	app := as[applicationDocument](spec)
	c.application("spec", app.applicationSpec, whole)
	if _, given := spec["waitTimeoutSeconds"]; given && (app.WaitFor == "" || app.WaitTimeoutSeconds < 1 || app.WaitTimeoutSeconds > longestWaitSeconds) {
		c.refuse("spec.waitTimeoutSeconds", "goes with waitFor, and must be from 1 to %d", longestWaitSeconds)
	}
}

func (c *checker) application(at string, app applicationSpec, whole bool) {
	switch to := app.Destination; {
	case to.Server != "" && to.Name != "":
		c.refuse(at+".destination", "server and name contradict each other; give one")
	case whole && to.Server+to.Name == "":
		c.refuse(at+".destination", "give the cluster's server or its name")
	}
	if whole && app.Project == "" {
		c.refuse(at+".project", "is required; Argo CD comes with the project default")
	}
	switch {
	case app.Source != nil && len(app.Sources) > 0:
		c.refuse(at+".source", "Argo CD ignores it beside sources; give one of them")
	case whole && len(app.allSources()) == 0:
		c.refuse(at+".source", "is required, unless sources or sourceHydrator is given")
	}
	for i, s := range app.allSources() {
		field := at + ".source"
		if len(app.Sources) > 0 {
			field = fmt.Sprintf("%s.sources[%d]", at, i)
		}
		switch {
		case !whole && len(app.Sources) == 0:
		case s.RepoURL == "":
			c.refuse(field+".repoURL", "is required")
		case s.Path+s.Chart == "" && len(app.Sources) == 0:
			c.refuse(field, "give path or chart; the top of a repository is path: .")
		case s.Chart != "" && s.TargetRevision == "":
			c.refuse(field+".targetRevision", "a chart needs a version")
		}
	}
}

func checkSet(c *checker, spec tree, whole bool) {
	set := as[setDocument](spec)
	if whole && len(set.Generators) == 0 {
		c.refuse("spec.generators", "give at least one")
	}
	c.generators("spec.generators", spec["generators"])
	// A patch or a generator's own template can supply the rest.
	overridden := set.TemplatePatch != "" || len(overridesIn(spec)) > 0
	if whole && !overridden && set.Template.Metadata.Name == "" {
		c.refuse("spec.template.metadata.name", "is required")
	}
	if whole && overridden && set.Template.Spec.Project == "" {
		c.refuse("spec.template.spec.project", "is required")
	}
	c.application("spec.template.spec", set.Template.Spec, whole && !overridden)
	if whole && set.TemplatePatch != "" && !set.GoTemplate {
		c.refuse("spec.templatePatch", "works only with goTemplate: true")
	}
	for _, option := range set.GoTemplateOptions {
		if !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option) {
			c.refuse("spec.goTemplateOptions", "%q is not an option of Go's templates; there is missingkey=error", option)
		}
	}
}

func (c *checker) generators(at string, list any) {
	for i, g := range as[[]tree](list) {
		field, sorts := fmt.Sprintf("%s[%d]", at, i), without(slices.Sorted(maps.Keys(g)), []string{"selector"})
		if len(sorts) != 1 {
			c.refuse(field, "must hold one generator, such as clusters: {}, and at most a selector beside it")
			continue
		}
		field += "." + sorts[0]
		inner := treeAt(g, sorts[0])
		switch parts := len(as[[]tree](inner["generators"])); {
		case sorts[0] == "matrix" && parts != 2:
			c.refuse(field, "takes two generators")
		case sorts[0] == "merge" && (parts < 2 || isBlank(inner["mergeKeys"])):
			c.refuse(field, "takes two generators or more, and mergeKeys")
		case sorts[0] == "git" && isBlank(inner["repoURL"]):
			c.refuse(field+".repoURL", "is required")
		}
		c.generators(field+".generators", inner["generators"])
	}
}

var roleName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9]([-\w]*[a-zA-Z0-9])?$`) })

func checkProject(c *checker, spec tree, _ bool) {
	project := as[projectDocument](spec)
	var destinations, roles []string
	for _, to := range project.Destinations {
		destinations = append(destinations, cmp.Or(to.Server, to.Name)+"/"+to.Namespace)
		if slices.Contains([]string{to.Server, to.Name, to.Namespace}, "!*") {
			c.refuse("spec.destinations", "!* would deny everything")
		}
	}
	for i, role := range project.Roles {
		field := fmt.Sprintf("spec.roles[%d]", i)
		if roles = append(roles, role.Name); !roleName().MatchString(role.Name) {
			c.refuse(field+".name", "use letters, digits, dashes and underscores")
		}
		c.distinct(field+".policies", role.Policies)
		c.distinct(field+".groups", role.Groups)
		for _, policy := range role.Policies {
			// Through a hub nothing checks these, and a policy for another subject or project would reach beyond this one.
			p := policyParts(policy)
			if len(p) != 6 || p[0] != "p" || p[5] != "allow" && p[5] != "deny" ||
				project.Name != "" && (p[1] != "proj:"+project.Name+":"+role.Name || !strings.HasPrefix(p[4], project.Name+"/")) {
				c.refuse(field+".policies", "%q must have the form p, proj:%s:%s, RESOURCE, ACTION, %[2]s/OBJECT, allow or deny", policy, cmp.Or(project.Name, "PROJECT"), role.Name)
			}
		}
	}
	c.distinct("spec.sourceRepos", project.SourceRepos)
	c.distinct("spec.sourceNamespaces", project.SourceNamespaces)
	c.distinct("spec.destinations", destinations)
	c.distinct("spec.roles", roles)
	for i, window := range project.SyncWindows {
		field := fmt.Sprintf("spec.syncWindows[%d]", i)
		if _, err := time.ParseDuration(window.Duration); err != nil {
			c.refuse(field+".duration", "give one such as 1h30m")
		}
		if len(strings.Fields(window.Schedule)) != 5 {
			c.refuse(field+".schedule", "give the five fields of a cron line")
		}
		if len(window.Applications)+len(window.Namespaces)+len(window.Clusters) == 0 {
			c.refuse(field, "give applications, namespaces or clusters")
		}
	}
}

func (c *checker) distinct(field string, items []string) {
	if len(sortedSet(items)) < len(items) {
		c.refuse(field, "has an item twice; keep one")
	}
}

// No URL is quoted, as a mistaken one may hold a password.
func checkRepository(c *checker, spec tree, whole bool) {
	repo := as[repositoryDocument](spec)
	switch address := repo.address(); {
	case repo.Repo != "" && repo.URL != "":
		c.refuse("spec.url", "is another name for repo; give one")
	case whole && address == "":
		c.refuse("spec.url", "is required")
	case strings.ContainsAny(address, "| \t\n"):
		c.refuse("spec.url", "must hold no space and no |")
	case len(resource.PasswordsIn(address+" "+repo.Proxy)) > 0:
		c.refuse("spec", "a URL here must hold no password or token, as it is shown; give the repository's in password")
	}
	if repo.Project != "" && len(validation.IsDNS1123Subdomain(repo.Project)) > 0 {
		c.refuse("spec.project", "%q is not the name of a project: use lower-case letters, digits, dashes and dots", repo.Project)
	}
	if (repo.TLSClientCertData == "") != (repo.TLSClientCertKey == nil) && whole {
		c.refuse("spec", "tlsClientCertData and tlsClientCertKey go together; give both")
	}
	if strings.Contains(repo.TLSClientCertData, "PRIVATE KEY") {
		c.refuse("spec.tlsClientCertData", "holds a private key, which goes in tlsClientCertKey")
	}
	if (repo.GitHubAppID == 0) != (repo.GitHubAppPrivateKey == nil) && whole {
		c.refuse("spec", "githubAppID and githubAppPrivateKey go together; give both")
	}
	if repo.Password != nil && repo.BearerToken != nil {
		c.refuse("spec", "password and bearerToken contradict each other; give one")
	}
	if repo.Depth < 0 {
		c.refuse("spec.depth", "must be 0 or more")
	}
}
