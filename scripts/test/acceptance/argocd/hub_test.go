package argocd

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/state"
)

func TestAHubInEKSNeedsOnlyItsConnectionsRoleInItsNamespace(t *testing.T) {
	w := standIn(t)
	const member = "222222222222"
	w.AddMember("platform", member, sandbox.Region)
	w.liveThroughHub(member, "platform", "arn:aws:iam::"+member+":role/"+w.Prefix+"-member-"+sandbox.Region)
}

func TestAHubInMustersOwnAccountNeedsEachFunctionsRole(t *testing.T) {
	w := standIn(t)
	var roles []string
	for _, role := range w.Stack().Roles {
		if strings.Contains(role.ARN(), ":role/"+w.Prefix+"-argocd-") {
			roles = append(roles, role.ARN())
		}
	}
	w.liveThroughHub(sandbox.Account, "", roles...)
}

// liveThroughHub takes a registration through its life, once roles are let into a hub in EKS.
func (w *world) liveThroughHub(account, via string, roles ...string) {
	hub := w.EKS.Add(account, sandbox.Region, "hub", nil)
	hub.API.AddNamespace("argocd")
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{
		Hub: &connection.Hub{EKSCluster: "hub", EKSConnection: via}, Admin: true,
	}}, connection.Credentials{})
	w.refused(w.document(w.name, plain), "give arn:aws:iam::"+account+":role/"+w.Prefix, "an access entry")
	w.equal("the entries that Muster made in the hub", w.accessEntries(hub), nil)

	api := w.EKSIn(account, sandbox.Region)
	for _, role := range roles {
		_, err := api.CreateAccessEntry(w.t.Context(), &eks.CreateAccessEntryInput{ClusterName: new("hub"), PrincipalArn: &role})
		w.check(err)
		_, err = api.AssociateAccessPolicy(w.t.Context(), &eks.AssociateAccessPolicyInput{
			ClusterName: new("hub"), PrincipalArn: &role, PolicyArn: new("arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"),
			AccessScope: &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: []string{"argocd"}},
		})
		w.check(err)
	}
	w.Settle()
	w.equal("the check passes", w.Inspect("argocd", apiv1.Inspection{Check: "argocd/default"}).Checks[0].OK, true)
	w.ready(plain)
	w.ready(plain + ", shard: 1")
	w.equal("status and Secrets", []any{w.swept().Status(), len(hub.API.List("Secret", "argocd"))}, []any{state.Ready, 1})
	w.deleted()
	w.Apply("{kind: argocd.Repository, name: web, spec: {repo: 'https://git.example.com/web'}}")
	w.Await("argocd.Repository/web", state.Ready)
	w.Delete("argocd.Repository/web")
	w.Await("argocd.Repository/web", state.Deleted)
	w.equal("Secrets after the delete", len(hub.API.List("Secret", "argocd")), 0)
}

// onHub is a world whose hub has so many cluster Secrets, under names that Argo CD would not pick.
func onHub(t *testing.T, others int) *world {
	w := standIn(t)
	w.Kube.AddNamespace("argocd")
	w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{}}},
		connection.Credentials{Kubeconfig: w.Kube.Kubeconfig})
	for i := range others {
		w.addClusterSecret(fmt.Sprint("c", i), fmt.Sprintf("https://C%d.example.com:443", i))
	}
	return w
}

func (w *world) addClusterSecret(name, server string) {
	w.call(w.servers.Kube, http.MethodPost, "/api/v1/namespaces/argocd/secrets", map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"metadata": map[string]any{"name": "by-hand-" + name, "labels": texts{"argocd.argoproj.io/secret-type": "cluster"}},
		"data":     map[string][]byte{"name": []byte(name), "server": []byte(server), "config": []byte("{}")},
	}, nil)
}

// hubCalls gives the calls to the hub since it was last asked, each as a method and a resource.
func (w *world) hubCalls() (calls []string) {
	for _, c := range w.Faults.On("kube", "*").Calls() {
		if address, query, _ := strings.Cut(c.URL, "?"); strings.Contains(query, "labelSelector") {
			calls = append(calls, "LIST "+path.Base(address))
		} else {
			calls = append(calls, c.Operation)
		}
	}
	w.Faults.Forget()
	return calls
}

// slowNextList makes the hub's next list worth remembering for the rest of a test.
func (w *world) slowNextList() {
	w.Faults.On("kube", "GET").Containing("labelSelector").Serve(func(rw http.ResponseWriter, r *http.Request) {
		time.Sleep(600 * time.Millisecond)
		w.Kube.ServeHTTP(rw, r)
	})
}

func TestALongHubIsListedOnceAndThenReadByName(t *testing.T) {
	w := onHub(t, 20)
	w.slowNextList()
	w.ready(plain)
	w.equal("the first add", w.hubCalls(), []string{"LIST secrets", "POST", "GET"})
	w.deleted()
	w.equal("a delete", w.hubCalls(), []string{"GET", "LIST applications", "DELETE", "GET"})
	w.ready(plain)
	w.equal("the next add", w.hubCalls(), []string{"GET", "POST", "GET"})

	w.refused(w.document("spelling", `server: "https://c7.example.com", $CONFIG`), "https://C7.example.com:443")
	w.refused(w.document("c8", `server: "https://new.example.com", $CONFIG`), "https://C8.example.com:443")
	w.equal("two conflicts", w.hubCalls(), []string{"GET", "GET", "GET", "GET"})
}

func TestASecretThatIsNewerThanTheHubsLastListCanBeImportedAndDestroyed(t *testing.T) {
	w := onHub(t, 20)
	w.slowNextList()
	w.Apply(w.document("first", `server: "https://first.example.com", $CONFIG`))
	w.Settle()

	w.addClusterSecret("late", w.server)
	w.ready("", "import: "+w.server, "onDelete: destroy")
	w.deleted()
	w.equal("Secrets after the delete", len(w.Kube.List("Secret", "argocd")), 21)
}

func TestADeleteThatNeverReachedTheHubIsMadeAgain(t *testing.T) {
	w := onHub(t, 0)
	w.ready(plain)
	w.Faults.On("kube", "DELETE").CrashBefore()
	w.deleted()
	w.equal("Secrets after the delete", len(w.Kube.List("Secret", "argocd")), 0)
}

func TestASweepReadsTheHubsCredentialsOnce(t *testing.T) {
	w := onHub(t, 0)
	w.ready(plain)
	w.Faults.Forget()
	w.swept()
	w.equal("reads", w.Faults.On("*", "GetSecretValue").Containing("argocd/default").Count(), 1)
}
