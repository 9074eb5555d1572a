package argocd

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
)

func TestObjectsOnTheStandIn(t *testing.T) {
	t.Parallel()
	RunObjects(t, true, standInStage)
}

func TestObjectsThroughAStandInHub(t *testing.T) {
	t.Parallel()
	RunObjects(t, false, standInHub)
}

func standInStage(t *testing.T, w *sandboxtest.World) Stage {
	return Stage{
		Servers: standIns(t, w), Repository: "https://git.example.com/shop/web",
		Patch: func(kind, name, patch string) {
			w.ArgoCD.EditObject(kind, name, func(o *sim.Object) {
				fields := diff.Tree(o)
				merge(fields, diff.Tree(json.RawMessage(patch)))
				if err := json.Unmarshal(encode.JSON(fields), o); err != nil {
					t.Error(err)
				}
			})
		},
		Passwords: func(url string) (all []string) {
			for _, r := range slices.Concat(w.ArgoCD.Repositories(), w.ArgoCD.CredentialTemplates()) {
				if text, _ := r["password"].(string); r["repo"] == url || r["url"] == url {
					all = append(all, text)
				}
			}
			return all
		},
		Runs: func(app string) bool { return slices.Contains(w.ArgoCD.Workloads(), app) },
		Down: func(server string) { w.ArgoCD.SetClusterDown(server, true) },
	}
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		inner, isObject := value.(map[string]any)
		if old, ok := into[key].(map[string]any); ok && isObject {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
}

func standInHub(t *testing.T, w *sandboxtest.World) Stage {
	w.Kube.AddNamespace("argocd")
	s := Stage{Servers: standIns(t, w), Repository: "https://git.example.com/shop/web", Kubeconfig: w.Kube.Kubeconfig}
	s.Patch = func(kind, name, patch string) {
		if _, err := s.Kube.Call(t.Context(), http.MethodPatch, HubPath(kind, name), strings.NewReader(patch)); err != nil {
			t.Error(err)
		}
	}
	s.Passwords = func(url string) (all []string) {
		for _, secret := range w.Kube.List("Secret", "argocd") {
			if data, _, _ := unstructured.NestedStringMap(secret.Object, "data"); data["url"] == base64.StdEncoding.EncodeToString([]byte(url)) {
				text, _ := base64.StdEncoding.DecodeString(data["password"])
				all = append(all, string(text))
			}
		}
		return all
	}
	return s
}

func onStage(t *testing.T, stageFor func(*testing.T, *sandboxtest.World) Stage) objectWorld {
	t.Parallel()
	return newObjectWorld(t, stageFor)
}

func TestAnApplicationIsReadyOnlyWhileItIsHealthy(t *testing.T) {
	w := onStage(t, standInStage)
	w.withCluster()
	w.ArgoCD.SetHealth(w.name, "Progressing")
	w.Apply(w.fill(declare("Application", webApp+", waitTimeoutSeconds: 20000, "+automated+", "+healthy)))
	w.AwaitRecord(w.addressOf("Application"), func(r *state.Record) bool { return r.Live() && strings.Contains(r.Message(), "Synced and Progressing") })
	w.ArgoCD.SetHealth(w.name, "Healthy")
	w.Await(w.addressOf("Application"), state.Ready)
	w.Settle()
	for _, c := range []struct {
		health string
		want   state.Status
	}{{"Progressing", state.Ready}, {"Degraded", state.Drifted}, {"Healthy", state.Ready}} {
		w.ArgoCD.SetHealth(w.name, c.health)
		w.equal("the status while "+c.health, w.sweptStatus("Application"), c.want)
	}
}

func TestASweepOfManyObjectsListsEachKindOnce(t *testing.T) {
	w := onStage(t, standInStage)
	w.withCluster()
	var documents string
	for _, name := range []string{"a", "b", "c", "d"} {
		documents += strings.Replace(declare("Application", webApp), "name: $N", "name: web."+name, 1) + strings.Replace(declare("Repository", "repo: '$REPO-"+name+"'"), "name: $N", "name: "+name, 1)
	}
	w.muster("apply", documents, 0)
	w.Settle()
	w.Faults.Forget()
	w.sweptStatus("Project")
	var calls []string
	for _, c := range w.Faults.On("argocd", "*").Calls() {
		calls = append(calls, c.Operation)
	}
	slices.Sort(calls)
	w.equal("calls", calls, []string{"ListApplications", "ListClusters", "ListProjects", "ListRepositories"})
}

func TestTwoDocumentsNeverHoldOneObject(t *testing.T) {
	w := onStage(t, standInStage)
	w.muster("apply", declare("Repository", "repo: '$REPO'")+"---\n{kind: argocd.Repository, name: twin, spec: {url: '$REPO.git'}}", 1, "1 Ready", "1 Failed")
	w.equal("repositories", len(w.ArgoCD.Repositories()), 1)
}

func TestAnObjectThatSomeoneElseHasMadeAgainIsLeftAlone(t *testing.T) {
	w := onStage(t, standInStage)
	w.muster("apply", declare("Project", "description: ours", "onDrift: repair"), 0)
	w.call(w.servers.ArgoCD, http.MethodDelete, "/api/v1/projects/"+w.name, nil, nil)
	w.call(w.servers.ArgoCD, http.MethodPost, "/api/v1/projects", json.RawMessage(w.fill(`{"project": {"metadata": {"name": "$N"}, "spec": {"description": "theirs"}}}`)), nil)
	w.equal("the status", w.sweptStatus("Project"), state.Drifted)
	w.muster("delete argocd.Project/$N", "", 0)
	project, _ := w.ArgoCD.Object("Project", w.name)
	w.equal("their project", project.Spec["description"], "theirs")
}

func TestWhatTheAccountMayNotSeeIsNotMissing(t *testing.T) {
	w := onStage(t, standInStage)
	w.muster("apply", declare("Repository", "repo: '$REPO'"), 0)
	w.actAs("reader")
	w.EditConnection("argocd/default", func(c *connection.Settings) { c.Admin = true })
	w.equal("the status", w.sweptStatus("Repository"), state.Unknown)
	w.muster("delete argocd.Repository/$N", "", 1, "p, ACCOUNT, repositories, get, *, allow")
	w.muster("doctor", "", 1, "p, ACCOUNT, projects, create, *, allow", "p, ACCOUNT, applicationsets, delete, */*, allow")
}

func TestDoctorNamesWhatAHubsUserLacks(t *testing.T) {
	w := onStage(t, standInHub)
	for path, object := range map[string]string{
		"/api/v1/namespaces/argocd/serviceaccounts": `"apiVersion": "v1", "kind": "ServiceAccount"`,
		"/apis/rbac.authorization.k8s.io/v1/namespaces/argocd/roles": `"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
			"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}, {"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["get", "list"]}]`,
		"/apis/rbac.authorization.k8s.io/v1/namespaces/argocd/rolebindings": `"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
			"roleRef": {"kind": "Role", "name": "muster"}, "subjects": [{"kind": "ServiceAccount", "name": "muster", "namespace": "argocd"}]`,
	} {
		w.call(w.servers.Kube, http.MethodPost, path, json.RawMessage(`{"metadata": {"name": "muster"}, `+object+"}"), nil)
	}
	w.call(w.servers.Kube, http.MethodPost, "/api/v1/namespaces/argocd/secrets", json.RawMessage(`{"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
		"metadata": {"name": "muster", "annotations": {"kubernetes.io/service-account.name": "muster"}}}`), nil)
	var secret struct{ Data struct{ Token []byte } }
	w.Eventually("the token is there", func() bool {
		w.call(w.servers.Kube, http.MethodGet, "/api/v1/namespaces/argocd/secrets/muster", nil, &secret)
		return len(secret.Data.Token) > 0
	})
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{}, Admin: true}},
		connection.Credentials{Kubeconfig: strings.Replace(w.Kube.Kubeconfig, w.Kube.Token, string(secret.Data.Token), 1)})
	w.muster("doctor", "", 1, "create, update, delete appprojects")
}

func TestSecretsGoOnlyToTheConnectionsHosts(t *testing.T) {
	w := onStage(t, standInStage)
	w.EditConnection("argocd/default", func(c *connection.Settings) { c.Hosts = []string{"git.example.com"} })
	w.muster("apply", declare("Repository", "repo: 'git@elsewhere.example.com:shop/web.git', sshPrivateKey: {fromSecret: muster/inputs/git}"), 1, `"elsewhere.example.com"`)
	w.muster("apply", declare("Repository", "repo: '$REPO', proxy: 'http://proxy.example.com', "+password), 1, `"proxy.example.com"`)
	w.muster("apply", declare("Repository", "repo: '$REPO', "+password), 0)
}

func TestTheManualsExampleIsAppliedAndDeleted(t *testing.T) {
	w := onStage(t, standInStage)
	manual, err := os.ReadFile("../../../../docs/argocd-objects.md")
	w.check(err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	w.muster("apply", example, 0, "3 Ready")
	w.equal("workloads", w.ArgoCD.Workloads(), []string{"web"})
	w.muster("delete --allow deleteWorkloads", example, 0, "3 Deleted")
	w.equal("workloads and repositories", []int{len(w.ArgoCD.Workloads()), len(w.ArgoCD.Repositories())}, []int{0, 0})
}
