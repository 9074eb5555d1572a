package argocd

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

// withTeam gives team shop the scenario's project, on a connection that is not marked admin. The platform
// has the project platform with the Application secret-plans, a repository, and a template under $REPO-private.
func (w objectWorld) withTeam() (shop objectWorld) {
	w.withCluster()
	w.muster("apply", `{kind: argocd.Project, name: platform, spec: {`+openProject+`}}
---
{kind: argocd.Application, name: secret-plans, spec: {`+strings.Replace(webApp, "project: $N", "project: platform", 1)+`}}
---
{kind: argocd.Repository, name: platform, spec: {repo: '$REPO-platform', `+password+`}}
---
{kind: argocd.RepositoryCredentials, name: platform, spec: {url: '$REPO-private', `+password+`}}`, 0)
	w.muster("release argocd.Application/secret-plans argocd.Repository/platform", "", 0)
	w.muster("team set shop", "{principals: ['"+sandboxtest.RoleARN("shop-*")+"'], connections: [default], argocdProjects: [$N], kinds: [argocd."+strings.Join(fiveKinds, ", argocd.")+"]}", 0)
	w.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin = false })
	w.PutSecret("muster/inputs/shop/git", "the-teams-password")
	shop = w
	shop.role = "shop-team"
	return shop
}

const teamsPassword = "username: shop, password: {fromSecret: muster/inputs/shop/git}"

func TestATeamKeepsToItsProjects(t *testing.T) {
	for name, stageFor := range map[string]func(*testing.T, *sandboxtest.World) Stage{"the API": standInStage, "a hub": standInHub} {
		t.Run(name, func(t *testing.T) {
			w := onStage(t, stageFor)
			shop := w.withTeam()
			writes := w.objectWrites()
			for _, c := range []struct{ document, says string }{
				{declare("Project", ""), "reaches beyond"},
				{declare("ApplicationSet", webSet("prod", "")), "reaches beyond"},
				{declare("RepositoryCredentials", "url: '$PREFIX', "+teamsPassword), "reaches beyond"},
				{declare("Application", strings.Replace(webApp, "project: $N", "project: platform", 1)), "rule argocdProjects"},
				{declare("Application", webApp+", name: secret-plans"), "is taken"},
				{declare("Application", webApp, "import: secret-plans"), "no such object"},
				{declare("Application", "", "import: none"), "no such object"},
				{declare("Application", "name: secret-plans", "readOnly: true"), "no argocd.Application matches"},
				{declare("Application", webApp+", metadata: {namespace: other}"), "unknown property"},
				{declare("Application", webApp+", metadata: {annotations: {notifications.argoproj.io/subscribe.on-deployed.slack: x}}"), "such keys"},
				{declare("Application", webApp+", metadata: {labels: {app.kubernetes.io/instance: root}}"), "such keys"},
				{declare("Application", webApp+", metadata: {finalizers: [example.com/never]}"), "finalizer"},
				{declare("Application", webApp+", syncPolicy: {managedNamespaceMetadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}}"), "such keys"},
				{declare("Application", strings.Replace(webApp, "path: web", "path: web, helm: {passCredentials: true}", 1)), "other hosts"},
				{declare("Repository", "repo: '$REPO', "+teamsPassword), "in no project"},
				{declare("Repository", "repo: '$REPO', project: platform, "+teamsPassword), "rule argocdProjects"},
				{declare("Repository", "repo: '$REPO', project: $N, "+password), "only the secrets under"},
				{declare("Repository", "repo: '$REPO-platform.git', project: $N, "+teamsPassword), "outside the team's projects"},
				{declare("Repository", "repo: '$REPO-private/web', project: $N"), "lend it the platform's"},
				{declare("Repository", "repo: '$REPO-private', project: $N, "+teamsPassword), "this very URL"},
				{declare("Repository", "repo: 'https://git.example.com/**', project: $N, "+teamsPassword), "pattern"},
				{declare("Repository", "repo: 'file:///repositories', project: $N"), "without a host"},
				{declare("Repository", "repo: '$REPO', project: $N, useAzureWorkloadIdentity: true"), "own identity"},
				{declare("Repository", "", "import: '$REPO-platform'"), "no such object"},
			} {
				shop.muster("apply", strings.Replace(c.document, "name: $N\n", "name: tried\n", 1), 1, c.says)
			}
			w.equal("writes", w.objectWrites(), writes)
			w.equal("what it may import", shop.muster("import argocd.Application", "", 0)+shop.muster("import argocd.Repository", "", 0), "")

			own := declare("Application", webApp) + declare("Repository", "repo: '$REPO-private/web', project: $N, "+teamsPassword)
			shop.muster("apply", own, 0)
			shop.muster("lookup argocd.Application name=$N", "", 0)
			shop.muster("apply", strings.Replace(own, "project: $N, username", "username", 1), 1, "in no project")
			shop.muster("apply", own, 0)

			w.stage.Patch("Application", w.name, `{"spec": {"project": "platform"}}`)
			writes = w.objectWrites()
			w.equal("the status of what was moved away", w.sweptStatus("Application"), state.Failed)
			shop.muster("apply", own, 1, "no longer in a project")
			shop.muster("delete argocd.Application/$N", "", 1, "no longer in a project")
			w.equal("writes", w.objectWrites(), writes)
			shop.muster("delete argocd.Repository/$N", "", 0)
			w.equal("the platform's password", w.stage.Passwords(w.fill("$REPO-platform")), []string{"first-password"})
		})
	}
}

func TestATeamsPublicRepositoryBorrowsNoLaterTemplate(t *testing.T) {
	w := onStage(t, standInStage)
	w.withTeam().muster("apply", declare("Repository", "repo: '$REPO', project: $N"), 0)
	w.call(w.servers.ArgoCD, http.MethodPost, "/api/v1/repocreds", sim.Repository{"url": "https://git.example.com/", "username": "platform", "password": "made-up"}, nil)
	var list struct{ Items []sim.Repository }
	w.call(w.servers.ArgoCD, http.MethodGet, "/api/v1/repositories", nil, &list)
	w.equal("the last repository's project, and whether it inherits", []any{list.Items[1]["project"], list.Items[1]["inheritedCreds"]}, []any{w.name, nil})
	w.equal("the status", w.sweptStatus("Repository"), state.Ready)
}

func TestATeamCannotSendAnImportsCredentialsElsewhere(t *testing.T) {
	w := onStage(t, standInHub)
	w.muster("apply", "{kind: argocd.Repository, name: given, spec: {repo: '$REPO', project: $N, "+password+"}}", 0)
	w.muster("release argocd.Repository/given", "", 0)
	shop := w.withTeam()
	shop.muster("apply", declare("Repository", "", "import: '$REPO|$N'"), 0)
	const proxied = "proxy: 'http://proxy.example.com', insecure: true"
	shop.muster("apply", declare("Repository", proxied, "import: '$REPO|$N'"), 1, "give its credentials")
	shop.muster("apply", declare("Repository", proxied+", bearerToken: {fromSecret: muster/inputs/shop/git}", "import: '$REPO|$N'"), 0)
	w.equal("the platform's password", w.stage.Passwords(w.stage.Repository), []string{""})
}
