package cli_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2/types"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/internal/sim/rancher"
)

func (sh shell) read(paths ...string) (o output) {
	sh.t.Helper()
	o.t = sh.t
	for _, path := range paths {
		matches, _ := filepath.Glob(path)
		for _, match := range matches {
			text, err := os.ReadFile(match)
			if err != nil {
				sh.t.Fatal(err)
			}
			o.stdout += string(text)
		}
	}
	return o
}

// migrating runs the commands of one section of the guide.
func (sh shell) migrating(folder, heading string, programs map[string]string) output {
	sh.t.Helper()
	_, section, _ := strings.Cut(sh.read("../../../../docs/migrating.md").stdout, "\n## "+heading+"\n")
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(section)[1]
	o, err := sh.bash(folder, regexp.MustCompile(`(?m)^(.*)# exits (\d)$`).ReplaceAllString(script, `code=0; $1 || code=$$?; [ $$code = $2 ]`), programs)
	if err != nil {
		sh.t.Fatalf("%v\n%s", err, o.stdout)
	}
	return o
}

func (sh shell) wantNoWritesOutside() {
	sh.t.Helper()
	for _, write := range sh.Writes() {
		if regexp.MustCompile(`: (argocd|rancher|cloudhsm\w*) `).MatchString(write) && !strings.HasSuffix(write, " Version") {
			sh.t.Errorf("an object was written to, by %s", write)
		}
	}
}

func (sh shell) postToArgoCD(collection, object string) {
	sh.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(object))
	request, answer := httptest.NewRequest(http.MethodPost, "/api/v1/"+collection, strings.NewReader(string(body))), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+sh.ArgoCD.Token)
	request.Header.Set("Content-Type", "application/json")
	if sh.ArgoCD.ServeHTTP(answer, request); err != nil || answer.Code != http.StatusOK {
		sh.t.Fatalf("POST %s: %v %s", collection, err, answer.Body)
	}
}

// buildGitOps sends what the providers would have for testdata/gitops.tfstate, with sets in another order, and gives that state.
func (sh shell) buildGitOps() string {
	const repo, prod = "repoURL: 'https://git.example.com/shop/deploy.git'", "project: shop, revisionHistoryLimit: 10, destination: {server: 'https://prod.example.com', namespace: shop}"
	sh.postToArgoCD("clusters", `{name: prod, server: "https://prod.example.com", labels: {env: prod}, config: {bearerToken: prod-bearer-t0ken, tlsClientConfig: {serverName: api.internal}}}`)
	sh.postToArgoCD("clusters", `{name: lab, server: "https://lab.example.com", labels: {env: lab}, namespaces: [web, shop], config: {execProviderConfig: {command: argocd-k8s-auth, apiVersion: client.authentication.k8s.io/v1beta1}}}`)
	sh.postToArgoCD("projects", `project: {metadata: {name: shop, labels: {team: shop}}, spec: {description: The shop, sourceRepos: ["*"], signatureKeys: [{keyID: 4AEE18F83AFDEB23}],
  clusterResourceWhitelist: [{group: "", kind: Namespace}], orphanedResources: {warn: false},
  destinations: [{server: "https://prod.example.com", namespace: "*"}, {server: "https://lab.example.com", namespace: "*"}],
  roles: [{name: ci, policies: ["p, proj:shop:ci, applications, sync, shop/*, allow"]}],
  syncWindows: [{kind: deny, schedule: "0 22 * * *", duration: 8h, applications: ["*"], manualSync: true, timeZone: UTC, andOperator: true}]}}`)
	sh.postToArgoCD("repositories", `{repo: "https://git.example.com/shop/deploy.git", project: shop, type: git, username: argocd, password: git-passw0rd}`)
	sh.postToArgoCD("repocreds", `{url: "https://charts.example.com", type: helm, username: reader, password: charts-passw0rd}`)
	sh.postToArgoCD("applications", `{metadata: {name: web}, spec: {`+prod+`,
  source: {`+repo+`, path: web, helm: {values: "replicas: 2\n", parameters: [{name: region, value: eu}, {name: image.tag, value: "1.2", forceString: true}]}},
  ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas, /spec/paused]}],
  syncPolicy: {automated: {prune: false}, syncOptions: [CreateNamespace=true], retry: {limit: 5, backoff: {duration: 30s, factor: 2}}}}}`)
	sh.postToArgoCD("applications", `{metadata: {name: db}, spec: {`+prod+`,
  sources: [{`+repo+`, path: db, helm: {values: "auth:\n  rootPassword: helm-passw0rd\n"}}, {`+repo+`, path: ., ref: values}]}}`)
	sh.postToArgoCD("applicationsets", `{metadata: {name: addons}, spec: {goTemplate: true, syncPolicy: {preserveResourcesOnDeletion: true},
  strategy: {type: RollingSync, rollingSync: {steps: [{maxUpdate: 1, matchExpressions: [{key: env, operator: In, values: [prod, lab]}]}]}},
  generators: [
    {matrix: {generators: [{clusters: {selector: {}}}, {merge: {mergeKeys: [addon], generators: [{list: {elements: [{addon: dns, max_pods: ""}]}},
      {git: {repoURL: "https://git.example.com/addons.git", revision: HEAD, directories: [{path: "addons/*"}], requeueAfterSeconds: 60}}]}}]}},
    {pullRequest: {github: {owner: acme, repo: shop, labels: [preview], tokenRef: {secretName: github, key: token}}, filters: [{branchMatch: "preview-.*"}],
      template: {metadata: {name: "preview-{{.number}}"}, spec: {`+prod+`, source: {`+repo+`, path: preview}}}}}],
  template: {metadata: {name: "{{.name}}-{{.addon}}"},
    spec: {project: shop, revisionHistoryLimit: 10, destination: {server: "{{.server}}", namespace: shop}, source: {`+repo+`, path: "{{.addon}}"}}}}}`)
	made, err := cloudhsmv2.NewFromConfig(sh.AWS()).CreateCluster(sh.t.Context(), &cloudhsmv2.CreateClusterInput{
		HsmType: new("hsm2m.medium"), Mode: types.ClusterModeFips, SubnetIds: []string{"subnet-0e4f5a6b", "subnet-0a1b2c3d"},
		TagList: []types.Tag{{Key: new("team"), Value: new("payments")}, {Key: new("env"), Value: new("prod")}},
	})
	if err != nil {
		sh.t.Fatal(err)
	}
	sh.CloudHSM.SetState(*made.Cluster.ClusterId, "UNINITIALIZED", "")
	return strings.ReplaceAll(sh.read("testdata/gitops.tfstate").stdout, "cluster-aaaaaaaaaaa", *made.Cluster.ClusterId)
}

var gitOpsSecrets = []string{"t0ken", "passw0rd", "aws-secret-k3y"}

func TestAStateOfArgoCDAndCloudHSMIsTakenOverWithoutAWrite(t *testing.T) {
	sh := newShell(t)
	state, out := sh.buildGitOps(), t.TempDir()

	sh.pipe(state, 0, "migrate", "-", "--out", out).says("9 documents written", "4 secrets not stored", "add hsmCount: 1",
		"argocd_application.elsewhere: it is in the namespace tenant", "argocd_account_token.ci: Muster has no such kind",
		"argocd.Application/db: these fields stay on the server and out of the document, as each may hold a secret: spec.sources\n",
		"aws_vpc: 1", "kubernetes_secret_v1: 1").omits(gitOpsSecrets...).omits("no such property")
	sh.pipe(state, 0, "migrate", "-", "--out", out, "--store-secrets", "-o", "json").omits(gitOpsSecrets...)
	sh.read(out+"/*").omits(gitOpsSecrets...).says("from = aws_cloudhsm_v2_hsm.payments", "from = kubernetes_secret_v1.lab",
		"server: {fromResource: argocd.Cluster/prod, output: server}", "repoURL: {fromResource: argocd.Repository/deploy, output: repo}", "AWS_REGION: eu-west-1")
	sh.read(out+"/removed.tf", out+"/forget.sh").omits("elsewhere", "account_token", "aws_vpc", "v1.other")

	sh.run(2, "plan", "-f", out).says("9 import.")
	sh.run(0, "apply", "-f", out).says("9 Ready")
	// Storing them again makes no new version, which a sweep would send on.
	sh.pipe(state, 0, "migrate", "-", "--out", out, "--store-secrets")
	sh.run(0, "plan", "-f", out).says("9 no change")
	sh.run(0, "drift")
	sh.wantNoWritesOutside()

	sh.pipe("rotated", 0, "secret", "set", "migrated/argocd.Cluster/prod", "--key", "config.bearerToken")
	sh.pipe("rotated", 0, "secret", "set", "migrated/argocd.Repository/deploy", "--key", "password")
	sh.run(0, "apply", "-f", out)
	if c, _ := sh.ArgoCD.Cluster("https://prod.example.com"); !strings.Contains(asJSON(c), "rotated") || !strings.Contains(asJSON(sh.ArgoCD.Repositories()), "rotated") {
		t.Errorf("the rotated secrets were not sent: %+v, %+v", c, sh.ArgoCD.Repositories())
	}

	// The state's values are now other than those stored.
	other := filepath.Join(t.TempDir(), "fleet")
	sh.pipe(state, 1, "migrate", "-", "--out", other, "--store-secrets").says("exists with another value", "--secret-folder").omits(gitOpsSecrets...)
	if _, err := os.Stat(other); err == nil || !strings.Contains(sh.Secret("muster/inputs/migrated/argocd.Cluster/prod"), "rotated") {
		t.Error("a refused migration wrote a file or a secret")
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// buildTeam gives the ids of a cluster, a project in it, and a secret in that.
func (sh shell) buildTeam(cluster string) (ids []string) {
	clusterID := sh.Rancher.AddCluster(cluster)
	_, project := sh.Rancher.Call(http.MethodPost, "/v3/projects", rancher.Object{"name": "shop", "clusterId": clusterID})
	sh.Rancher.Settle()
	data := rancher.Object{"password": base64.StdEncoding.EncodeToString([]byte("correct horse"))}
	_, secret := sh.Rancher.Call(http.MethodPost, "/v3/project/"+project["id"].(string)+"/secrets", rancher.Object{"name": "database", "data": data})
	return []string{clusterID, project["id"].(string), secret["id"].(string)}
}

func TestTheGuideMovesAPulumiStack(t *testing.T) {
	sh := newShell(t)
	ids, folder := sh.buildTeam("edge"), t.TempDir()
	stack := sh.file("stack.json", strings.NewReplacer("$CLUSTER", ids[0], "$PROJECT", ids[1], "$SECRET", ids[2]).Replace(sh.read("testdata/platform.stack.json").stdout))
	pulumi := `if [ "$*" = "stack export --show-secrets" ]; then cat ` + stack + `; else echo "${*##*::}" >> calls; fi`

	sh.migrating(folder, "From Pulumi", map[string]string{"pulumi": pulumi}).says("3 documents written", "3 Ready", "aws:route53/record:Record: 1",
		"Cluster::edge: Pulumi will not forget it while urn:pulumi:prod::platform::aws:route53/record:Record::edge's name depends on it")

	sh.wantNoWritesOutside()
	sh.read(folder + "/calls").says("state delete --yes database\nstate delete --yes project\nstate delete --yes --force edge\n").omits("member")
	sh.read(folder+"/fleet/*").says("projectId: {fromResource: rancher.Project/project, output: id}").omits("t0ken", "correct horse", "Y29ycmVjdCBob3JzZQ", "cattle.io", "driver")
	if got := sh.Secret("muster/inputs/migrated/rancher.Secret/database"); got != `{"data.password":"correct horse"}` {
		t.Errorf("the secret holds %s, want the plain value", got)
	}

	// What was taken on trust is still watched.
	sh.Rancher.Call(http.MethodPut, "/v3/project/"+ids[1]+"/secrets/"+ids[2], rancher.Object{"data": rancher.Object{"password": "b3RoZXI="}})
	sh.run(2, "drift").says("data.password")
}

func TestAnAdoptedReleaseDriftsOnceSomeoneUpgradesIt(t *testing.T) {
	sh := newShell(t)
	id := sh.Rancher.AddCluster("edge")
	helm := func(action string) {
		code, answer := sh.Rancher.Call(http.MethodPost, "/k8s/clusters/"+id+"/v1/catalog.cattle.io.clusterrepo/rancher-charts?action="+action, rancher.Object{
			"namespace": "web", "charts": []any{rancher.Object{"chartName": "web", "version": "1.0.0", "releaseName": "web", "values": rancher.Object{"replicas": 2}}},
		})
		if sh.Rancher.Settle(); code >= 300 {
			t.Fatalf("%s: %v", action, answer)
		}
	}
	helm("install")
	app := doc("AppV2/web", "values: {replicas: 2}", "import: "+id+"/web/web")

	sh.with(app, 2, "plan").says("values")
	sh.with(app+"\nalreadySent: true", 2, "plan").says("unchecked", "values")
	sh.with(app+"\nalreadySent: true", 0, "apply")
	sh.run(0, "drift")
	sh.run(0, "export", "--show-hidden").says("alreadySent: true")
	sh.wantNoWritesOutside()

	helm("upgrade")
	sh.run(2, "drift").says("values")
	sh.run(0, "retry", "rancher.AppV2/web")
	sh.run(0, "drift")
}

func TestTheGuideImportsEverything(t *testing.T) {
	sh := newShell(t)
	sh.buildGitOps()
	east, west, folder := sh.buildTeam("east"), sh.buildTeam("west"), t.TempDir()
	sh.Rancher.Call(http.MethodPost, "/v3/cluster/"+east[0]+"/namespaces", rancher.Object{"name": "web", "projectId": east[1]})
	sh.Rancher.Call(http.MethodPost, "/v3/project/"+east[1]+"/namespacedsecrets", rancher.Object{"name": "login", "namespaceId": "web", "data": rancher.Object{"key": "aHVudGVyMg=="}})
	sh.Rancher.Call(http.MethodPost, "/v1/provisioning.cattle.io.cluster", rancher.Object{"metadata": rancher.Object{"name": "built", "namespace": "fleet-default"}, "spec": rancher.Object{}})
	sh.Rancher.Settle()
	sh.with(doc("Cluster/the-west", "", "import: "+west[0]), 0, "apply")

	o := sh.migrating(folder, "From the servers", nil).says("built-in objects, and 1 that Muster manages already", "argocd.Application/db: these fields stay on the server").omits("project-member")

	sh.wantNoWritesOutside()
	sh.run(0, "plan", "-f", folder+"/found")
	files := sh.read(folder+"/found/*.yaml").omits(gitOpsSecrets...).omits("(hidden)", "aHVudGVyMg").says(
		"clusterId: {fromResource: rancher.Cluster/the-west, output: id}", "projectId: {fromResource: rancher.Project/east-shop, output: id}",
		"namespaceId: {fromResource: rancher.Namespace/web, output: id}", "project: {fromResource: argocd.Project/shop, output: name}")
	var rancherAddresses []string
	for _, match := range regexp.MustCompile(`kind: rancher.(\w+)\nname: (.*)`).FindAllStringSubmatch(files.stdout, -1) {
		rancherAddresses = append(rancherAddresses, match[1]+"/"+match[2])
	}
	want := []string{"Cluster/east", "ClusterV2/built", "Namespace/web", "Project/east-shop", "Project/west-shop", "Secret/east-database", "Secret/login", "Secret/west-database", "Setting/server-url"}
	if !slices.Equal(rancherAddresses, want) {
		t.Errorf("the import has %v, want %v\n%s", rancherAddresses, want, o.stdout)
	}

	sh.run(0, "import", "--all", "rancher").says("0 documents printed")
	sh.run(1, "import", "--all", "rancher.Project").says("--all takes one of argocd, cloudhsm, rancher")
	sh.run(1, "import", "--all", "--connection", "staging").says("there is no connection staging")
	sh.run(1, "import", "rancher.Project", "--out", folder).says("go with --all")

	sh.ArgoCD.Put(argocd.Cluster{Server: serverOf("new"), Name: "new"})
	sh.Faults.On("rancher", "GET /v3/project/"+west[0]+"*").Always().TimeOut()
	sh.run(1, "import", "--all").says("name: new", "Left out", west[0])
}

func TestATeamImportsAndStoresOnlyWhatIsItsOwn(t *testing.T) {
	w := newTenants(t)
	for name, project := range map[string]string{"theirs": w.project, "ours": w.ours} {
		w.Rancher.Call(http.MethodPost, "/v3/cluster/"+w.prod+"/namespaces", rancher.Object{"name": "by-hand-" + name, "projectId": project})
	}
	w.search.run(0, "import", "--all").says("name: by-hand-ours", "fromResource: rancher.Project/search", "0 built-in").omits("by-hand-theirs", private)

	migrate := []string{"migrate", "testdata/gitops.tfstate", "--out", t.TempDir(), "--store-secrets"}
	w.search.run(1, migrate...).says("a team has only the secrets under")
	w.search.run(0, append(migrate, "--secret-folder", "search")...).says("4 secrets stored")
}

func TestMigrateNeedsNoDeploymentAndReplacesNoFile(t *testing.T) {
	t.Parallel()
	sh, out := shell{t: t}, t.TempDir()
	mine := filepath.Join(out, "argocd.Project.yaml")
	if err := os.WriteFile(mine, []byte("# mine"), 0o600); err != nil {
		t.Fatal(err)
	}

	sh.run(1, "migrate", "testdata/gitops.tfstate", "--out", out).says("other contents in argocd.Project.yaml", "nothing was written")
	if all := sh.read(out + "/*").stdout; all != "# mine" {
		t.Errorf("the folder holds %s", all)
	}
	sh.run(0, "migrate", "testdata/gitops.tfstate", "--out", out+"/new", "--name-prefix", "prod-", "--secret-folder", "shop/tf", "--connection", "kubernetes=hub")
	sh.read(out+"/new/argocd.Cluster.yaml").says("name: prod-lab\nconnection: hub\n", "muster/inputs/shop/tf/argocd.Cluster/prod-lab")
	sh.run(0, "validate", "-f", out+"/new").says("9 documents checked")

	for says, args := range map[string][]string{
		"the state has: argocd, aws, kubernetes": {"testdata/gitops.tfstate", "--connection", "argocd.prod=prod"},
		"is not PROVIDER=NAME":                   {"testdata/gitops.tfstate", "--connection", "prod"},
		"it is a folder":                         {"testdata"},
		"no such file":                           {"absent.tfstate"},
		"stdin: it is empty":                     {"-"},
		"nothing that Muster can take over":      {sh.file("empty.tfstate", `{"version": 4, "resources": []}`)},
	} {
		sh.run(1, append([]string{"migrate", "--out", out + "/never"}, args...)...).says(says)
	}
	if _, err := os.Stat(out + "/never"); err == nil {
		t.Error("a refused migration made its folder")
	}
}
