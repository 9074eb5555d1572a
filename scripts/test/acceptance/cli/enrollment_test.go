package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const byRole = `roleArn: "arn:aws:iam::{account}:role/argocd"`

func enrollmentOf(name, spec string, more ...string) string {
	return fmt.Sprintf("---\nkind: eks.Enrollment\nname: %s\nspec: {%s}\n%s\n", name, spec, strings.Join(more, "\n"))
}

func TestAnEnrollmentKeepsAClustersFactsCurrent(t *testing.T) {
	sh := newShell(t)
	sh.with(enrollmentOf("fleet", `matchTags: {env: [prod, stage]},
  argocd: {name: "{tags.env}-{name}", shard: 2, namespaces: [default], labels: {environment: "{tags.env}", team: "{tags.team}", enable_karpenter: true},
    annotations: {karpenter: "arn:aws:iam::{account}:role/karpenter-{name}", team: "{tags.team}", id: "{rancherId}", helm: "{{ .Values.x }} \\{name}"}},
  rancher: {name: "{name}", labels: {env: "{tags.env}"}, annotations: {vpc: "{vpcId}"}}`), 0, "apply")
	sh.createCluster("toy", "env", "dev", "team", "x")
	arn := sh.createCluster("Shop_1", "env", "stage", "team", "Data: Platform")

	cluster, _ := sh.EKS.Cluster(arn)
	id := sh.Output(resource.Address(sh.live("rancher.Cluster/")[0]), "id")
	entry := sh.inArgoCD(arn)
	if diff := cmp.Diff(pairs("environment", "stage", "team", "Data-Platform", "enable_karpenter", "true"), entry.Labels); diff != "" {
		t.Error(diff)
	}
	for key, want := range pairs("karpenter", "arn:aws:iam::"+sandbox.Account+":role/karpenter-Shop_1", "team", "Data: Platform", "id", id, "helm", "{{ .Values.x }} {name}",
		"aws_cluster_name", "Shop_1", "aws_account_id", sandbox.Account, "aws_region", sandbox.Region, "kubernetes_version", cluster.Version) {
		if got := entry.Annotations[key]; got != want || want == "" {
			t.Errorf("annotation %s = %q, want %q", key, got, want)
		}
	}
	if !strings.HasPrefix(entry.Annotations["aws_vpc_id"], "vpc-") || !strings.HasPrefix(entry.Annotations["aws_oidc_issuer"], "https://oidc.eks.") {
		t.Errorf("annotations = %v", entry.Annotations)
	}
	if entry.Name != "stage-Shop_1" || *entry.Shard != 2 || !slices.Equal(entry.Namespaces, []string{"default"}) || sh.Rancher.Object("cluster", id)["name"] != "shop-1" {
		t.Errorf("Argo CD has %+v, and Rancher the name %s", entry, sh.Rancher.Object("cluster", id)["name"])
	}

	sh.tagCluster(arn, "env", "prod")
	if entry = sh.inArgoCD(arn); entry.Name != "prod-Shop_1" || entry.Labels["environment"] != "prod" || len(sh.ArgoCD.Clusters()) != 1 {
		t.Errorf("after tagging, Argo CD has %+v", sh.ArgoCD.Clusters())
	}
	sh.wantQuietSweep()
}

func TestAPlaceholderWithNoValueHoldsUpItsClusterAloneAndNeverBecomesEmptyText(t *testing.T) {
	sh := newShell(t)
	good, bare := sh.createCluster("good", "team", "web"), sh.createCluster("bare")
	sh.with(enrollmentOf("fleet", "argocd: {"+byRole+`, annotations: {team: "{tags.team}"}}`), 3, "apply").says("bare", "{tags.team} has no value")
	if sh.inArgoCD(good); len(sh.ArgoCD.Clusters()) != 1 {
		t.Errorf("Argo CD has %v", sh.ArgoCD.Clusters())
	}
	sh.tagCluster(bare, "team", "data")
	sh.wantState("eks.Enrollment/fleet", state.Ready, "2 clusters")
}

func TestAClusterThatIsRetaggedIsHandedOverWithoutLeaving(t *testing.T) {
	for _, onDelete := range []string{"retain", "destroy"} {
		t.Run(onDelete, func(t *testing.T) {
			sh := newShell(t)
			arn := sh.createCluster("shop", "env", "stage")
			for _, env := range []string{"stage", "prod"} {
				sh.with(enrollmentOf(env, "matchTags: {env: "+env+"}, labelsFromTags: [env, Cost Center], rancher: {}, argocd: {project: "+env+"}", "onDelete: "+onDelete), 0, "apply")
			}
			sh.with(templateOf("", checkoutsProject), 0, "apply")
			token := sh.inArgoCD(arn).Config.BearerToken
			sh.Faults.Forget()
			sh.tagCluster(arn, "env", "prod", "Cost Center", "42")

			if entry := sh.inArgoCD(arn); entry.Project != "prod" || entry.Labels["Cost-Center"] != "42" || entry.Config.BearerToken != token {
				t.Errorf("Argo CD has %+v", entry)
			}
			if deletes := slices.DeleteFunc(sh.Writes(), func(w string) bool {
				return !strings.Contains(strings.ToLower(w), "delete") || strings.Contains(w, "dynamodb")
			}); len(deletes) > 0 {
				t.Errorf("the handover deleted: %v", deletes)
			}
			for _, kind := range []string{"argocd", "rancher"} {
				sh.run(0, "get", kind+".Cluster/"+enrolled("shop")).says("eks.Enrollment/prod")
			}
			sh.sweep()
			sh.wantState("eks.Enrollment/prod", state.Ready, "1 cluster enrolled")
			sh.wantState("eks.Enrollment/stage", state.Ready, "0 clusters enrolled")
			sh.equal("projects", sh.inRancher("project", "checkout", ""), enrolled("shop"))
			sh.wantQuietSweep()
		})
	}
}

func TestARebuiltClusterJoinsAgainAndWhatReferredToItFollows(t *testing.T) {
	sh := newShell(t)
	sh.createCluster("shop")
	sh.with(enrollmentOf("fleet", "rancher: {}"), 0, "apply")
	address := resource.AddressOf("rancher.Cluster", enrolled("shop"))
	theirs := doc("Project/web", "clusterId: "+idOf("Cluster/"+enrolled("shop")))
	sh.with(theirs, 0, "apply", "--set", "web")
	sh.with(templateOf("", checkoutsProject, checkoutsNamespace), 0, "apply")
	before := sh.Output(address, "id")

	sh.deleteCluster("shop")
	sh.createCluster("shop")
	sh.sweep()
	sh.wantState(address, state.Ready)
	if sh.Output(address, "id") == before {
		t.Fatal("the new cluster has the old one's registration")
	}
	sh.equal("the template's namespaces", sh.inRancher("namespace", "checkout-web", ""), enrolled("shop"))
	sh.with(theirs, 0, "apply", "--set", "web")
	sh.with(theirs, 0, "plan", "--set", "web")
	sh.equal("the team's projects", sh.inRancher("project", "web", ""), enrolled("shop"))
}

func TestConnectTakesManyAccountsAndAnEnrollmentAPatternOfThem(t *testing.T) {
	sh := newShell(t)
	var file string
	for i, name := range []string{"prod-eu", "prod-us", "lab"} {
		account := strings.Repeat(fmt.Sprint(i+1), 12)
		sh.AddMember(name, account, sandbox.Region)
		c, _, _ := sh.Store.Connection(t.Context(), connection.KeyOf(connection.AWS, name))
		sh.run(0, "disconnect", "aws", name)
		sh.EKS.Add(account, sandbox.Region, name, nil)
		file += fmt.Sprintf("- {name: %s, roleArn: %q, externalId: %s, kinds: [eks.Enrollment, argocd.Cluster]}\r\n", name, c.RoleARN, c.ExternalID)
	}
	for text, cause := range pairs(
		file+"- {name: lab}\n", "aws/lab is there twice", file+"- {region: eu-west-1}\n", "connection 4 of the file", file+"- {name: x, regoin: y}\n", "stdin:4",
		file+"- {name: x, system: rancher}\n", "the file says rancher") {
		sh.with(text, 1, "connect", "aws").says(cause)
	}
	sh.with(file, 1, "connect", "aws", "lab").says("leave the name out")
	sh.with(file, 1, "connect", "aws", "--region", "eu-west-1").says("put region in the file")
	sh.run(0, "connections").omits("prod-eu")

	sh.with("\ufeff"+file, 0, "connect", "aws").says("aws/prod-eu is stored", "aws/prod-us is stored", "aws/lab is stored")
	sh.with(enrollmentOf("fleet", `connections: ["prod-*"], argocd: {name: "{name}", `+byRole+"}"), 0, "apply").says("2 clusters enrolled")
	sh.run(1, "disconnect", "aws", "prod-us").says("still uses")

	sh.AddMember("prod-ap", "444444444444", sandbox.Region)
	sh.CreateCluster("444444444444", sandbox.Region, "late", nil)
	sh.wantState("eks.Enrollment/fleet", state.Ready, "3 clusters enrolled")
	sh.with(enrollmentOf("none", `connections: ["porq-*"], argocd: {}`), 3, "apply").says("porq-*")

	// One that is refused holds up no other.
	sh.with("{system: aws, name: prod-eu, roleArn: 'arn:aws:iam::999999999999:role/x', externalId: abc}\n---\n{system: aws, name: west, region: us-west-2}", 1, "connect").
		says("aws/prod-eu: not stored", "aws/west is stored")
}
