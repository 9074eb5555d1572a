package rancher

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEveryListedTypeIsServedAndRemovedOnesAreNot(t *testing.T) {
	for _, version := range []Version{V2_5, V2_15} {
		t.Run(string(version), func(t *testing.T) {
			c := start(t, Options{Version: version})
			clusterID, projectID := c.project()
			for _, root := range []string{"/v3", "/v3/cluster/" + clusterID, "/v3/projects/" + projectID} {
				for _, described := range items(c.get(c.raw("GET", root, nil).Header().Get("X-Api-Schemas")), "data") {
					if collection := text(described.(Object), "links", "collection"); collection != "" {
						c.equal(collection, c.get(collection)["type"], "collection")
					}
				}
			}
			if version == V2_15 {
				c.equal("message", c.expect(404, "GET", "/v3/notifiers", nil)["message"], "failed to find schema notifiers")
			}
		})
	}
}

func TestUnknownAndImmutableFieldsVanishWithoutAnError(t *testing.T) {
	c := start(t, Options{})
	user := c.post("/v3/users", Object{"username": " ada\n", "password": "a long password", "colour": "red", "enabled": "false"})
	got := c.expect(200, "PUT", user, Object{"username": "eve", "name": "Ada"})
	c.equal("user", []any{got["username"], got["name"], got["enabled"], got["colour"], got["password"]}, []any{"ada", "Ada", false, nil, nil})
	c.equal("field", c.expect(422, "POST", "/v3/users", Object{"username": "ada", "password": "a long password"})["fieldName"], "username")
}

func TestPutMergesObjectsAndReplacesTheRest(t *testing.T) {
	c := start(t, Options{})
	credential := c.get(c.post("/v3/cloudcredentials", Object{"amazonec2credentialConfig": Object{"accessKey": "a", "secretKey": "s"}}))
	c.equal("secretKey", dig(credential, "amazonec2credentialConfig", "secretKey"), nil)
	cluster := c.post("/v3/clusters", Object{"name": "eks", "description": "d", "enableNetworkPolicy": true, "eksConfig": Object{
		"amazonCredentialSecret": credential["id"], "region": "r", "tags": Object{"a": "1"}, "subnets": []any{"x", "y"},
	}})
	c.expect(422, "PUT", cluster, Object{"description": "no name"})
	got := c.expect(200, "PUT", cluster, Object{
		"name": "eks", "description": nil, "enableNetworkPolicy": nil, "eksConfig": Object{"tags": Object{"b": "2"}, "subnets": []any{}},
	})
	eks := child(got, "eksConfig")
	c.equal("cluster", []any{got["description"], got["enableNetworkPolicy"], eks["region"], eks["tags"], eks["subnets"], eks["publicAccess"]},
		[]any{nil, true, "r", Object{"b": "2"}, []any{}, nil})
}

func TestPutReplacesOrdinaryLabelsAndCannotTouchRanchers(t *testing.T) {
	c := start(t, Options{})
	clusterID, projectID := c.project()
	namespace := c.post("/v3/cluster/"+clusterID+"/namespaces", Object{
		"name": "shop", "projectId": projectID, "labels": Object{"a": "1", "x.cattle.io/y": "1"}, "annotations": Object{"mine": "1"},
	})
	got := c.expect(200, "PUT", namespace, Object{"labels": Object{"b": "2", "x.cattle.io/y": "2", "x.cattle.io/z": "2"}, "projectId": "local:p-other"})
	labels := child(got, "labels")
	c.equal("namespace", []any{labels["a"], labels["b"], labels["x.cattle.io/y"], labels["x.cattle.io/z"], dig(got, "annotations", "mine"), got["projectId"]},
		[]any{nil, "2", "1", nil, "1", projectID})
	c.equal("annotation after a PUT of description", dig(c.expect(200, "PUT", namespace, Object{"description": "d"}), "annotations", "mine"), nil)
	c.expect(422, "PUT", namespace, Object{"labels": Object{"a": "no spaces"}})
}

func TestListsPageFilterAndRestartAtAVanishedMarker(t *testing.T) {
	c := start(t, Options{})
	for i := range 5 {
		c.post("/v3/roletemplates", Object{"name": fmt.Sprint("role", i%2)})
	}
	first := c.get("/v3/roletemplates?name=role0&limit=2&unknown=1")
	next := text(first, "pagination", "next")
	last := items(c.get(next), "data")
	c.equal("sizes", []any{len(items(first, "data")), len(last), dig(first, "pagination", "total")}, []int{2, 1, 3})
	c.Remove("roleTemplate", text(last[0].(Object), "id"))
	c.equal("page after the marker went", c.get(next)["data"], first["data"])
	c.equal("others", len(items(c.get("/v3/roletemplates?builtin=false&name_ne=role0"), "data")), 2)
}

func TestAClusterTurnsActiveOnlyOnceItsOwnAgentRunsAndTrustsTheServer(t *testing.T) {
	var running string
	c := start(t, Options{AgentRuns: func(token string) bool { return token == running }})
	c.Set(func(s *Switches) {
		s.RaceDefaultToken, s.EmptyManifestReads, s.PlaceholderManifestReads = true, 1, 1
	})
	created := c.expect(201, "POST", "/v3/clusters", Object{"name": "edge"})
	c.equal("state without conditions", created["state"], "active")
	c.Settle()
	id := text(created, "id")
	token := "/v3/clusterregistrationtokens/" + id + ":default-token"
	c.expect(404, "GET", token, nil)
	c.expect(409, "POST", "/v3/clusterregistrationtokens", Object{"clusterId": id, "name": "default-token"})
	c.equal("first URL", c.get(token)["manifestUrl"], nil)
	c.expect(400, "GET", text(c.get(token), "manifestUrl"), nil)
	registration := c.get(token)
	if manifest := c.as("").raw("GET", text(registration, "manifestUrl"), nil).Body.String(); !strings.Contains(manifest, encodeBase64(text(registration, "token"))) {
		t.Errorf("the manifest lacks the token:\n%s", manifest)
	}

	state := func() any {
		c.get("/v3/clusters/" + id)
		c.Settle()
		return c.get("/v3/clusters/" + id)["state"]
	}
	c.equal("with no agent", state(), "pending")
	c.expect(503, "GET", "/v3/cluster/"+id+"/namespaces", nil)
	running = text(registration, "token")
	c.SetSetting("cacerts", "")
	c.equal("strict with no CA", state(), "pending")
	c.SetSetting("agent-tls-mode", "system-store")
	c.equal("at last", state(), "active")
	c.get("/v3/cluster/" + id + "/namespaces/default")
}

func TestADeletedProjectLingersThenIsForbiddenToItsOwner(t *testing.T) {
	c := start(t, Options{})
	c.AddCluster("not-theirs")
	owner := c.as(c.AddUser("ada", "user"))
	cluster := owner.get(owner.post("/v3/clusters", Object{"name": "theirs"}))
	c.equal("clusters seen", len(items(owner.get("/v3/clusters"), "data")), 1)
	project := owner.post("/v3/projects", Object{"name": "web", "clusterId": cluster["id"]})
	c.equal("state", owner.expect(200, "DELETE", project, nil)["state"], "removing")
	c.Settle()
	owner.expect(403, "GET", project, nil)
	c.expect(404, "GET", project, nil)
}

func TestAFreshServerIsBootstrappedAndItsTokensExpire(t *testing.T) {
	c := start(t, Options{Fresh: true, BootstrapPassword: "first"})
	login := Object{"type": "localProvider", "username": "admin", "password": "first"}
	session := c.as(text(c.as("").expect(201, "POST", "/v1-public/login", login), "token"))
	made := session.expect(201, "POST", "/v3/tokens", Object{"ttl": 0})
	c.equal("ttl", made["ttl"], (90 * 24 * time.Hour).Milliseconds())
	c.equal("secret on a read", session.get(text(made, "links", "self"))["token"], nil)
	session.expect(422, "POST", "/v3/users?action=changepassword", Object{"currentPassword": "first", "newPassword": "short"})
	session.expect(200, "POST", "/v3/users?action=changepassword", Object{"currentPassword": "first", "newPassword": "a long password"})
	c.expect(401, "POST", "/v3-public/localProviders/local?action=login", login)
	c.equal("first-login", c.get("/v3/settings/first-login")["value"], "false")
	name, _, _ := strings.Cut(session.token, ":")
	session.expect(400, "DELETE", "/v3/tokens/"+name, nil)

	c.AgeToken(text(made, "id"), 91*24*time.Hour)
	c.equal("status", c.as(text(made, "token")).expect(401, "GET", "/v3/clusters", nil)["status"], "401")
}

func TestDisablingAnAuthProviderRemovesItsUsers(t *testing.T) {
	c := start(t, Options{})
	clusterID := c.AddCluster("edge")
	config := Object{"enabled": true, "clientId": "id", "clientSecret": "secret"}
	c.equal("clientId through the base type", c.expect(200, "PUT", "/v3/authconfigs/github", config)["clientId"], nil)
	self := text(c.get("/v3/authconfigs/github"), "links", "self")
	c.equal("clientId", c.expect(200, "PUT", self, config)["clientId"], "id")
	binding := c.post("/v3/clusterroletemplatebindings", Object{"clusterId": clusterID, "roleTemplateId": "cluster-member", "userPrincipalId": "github_user://1"})
	c.expect(200, "POST", self+"?action=disable", nil)
	c.expect(404, "GET", binding, nil)
	c.equal("clientId afterwards", c.get(self)["clientId"], nil)
}

func TestADriversBlockExistsOnlyWhileItIsActive(t *testing.T) {
	c := start(t, Options{})
	body := Object{"openstackcredentialConfig": Object{"password": "p"}}
	c.expect(422, "POST", "/v3/cloudcredentials", body)
	c.expect(200, "POST", "/v3/nodedrivers/openstack?action=activate", nil)
	c.Settle()
	c.post("/v3/cloudcredentials", body)
}

func TestStevePrunesPatchesAndChecksVersions(t *testing.T) {
	c := start(t, Options{})
	repo := c.post("/v1/"+repoType, Object{"metadata": Object{"name": "r"}, "spec": Object{"url": "https://charts.test", "insecure": true, "gitBranch": "b"}})
	before := c.get(repo)
	c.equal("spec", c.expect(200, "PATCH", repo, Object{"spec": Object{"gitBranch": nil}})["spec"], Object{"url": "https://charts.test"})
	c.expect(409, "PUT", repo, before)
	c.expect(422, "PATCH", repo, Object{"spec": Object{"enabled": "yes"}})
	c.equal("answer for an unknown type", c.expect(404, "GET", "/v1/nothing", nil), Object(nil))
}
