package argocd

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/lifecycle"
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
		Hub: &connection.Hub{EKSCluster: "hub", EKSConnection: via},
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
	w.equal("the check passes", w.Inspect("argocd", lifecycle.Inspection{Check: "argocd/default"}).Findings[0].OK, true)
	w.ready(plain)
	w.ready(plain + ", shard: 1")
	w.equal("status and Secrets", []any{w.swept().Status, len(hub.API.List("Secret", "argocd"))}, []any{lifecycle.Ready, 1})
	w.deleted()
	w.equal("Secrets after the delete", len(hub.API.List("Secret", "argocd")), 0)
}
