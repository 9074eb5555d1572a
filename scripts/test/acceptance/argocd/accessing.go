package argocd

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

const access = "access: {kubeconfig: {fromSecret: muster/inputs/kubeconfig}}"

var accessing = []scenario{
	{"the token that Muster makes works, and only in its namespaces when scoped", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
		web, api := w.addNamespace("web-"+w.name), w.addNamespace("api-"+w.name)
		reach := func(token string) []bool {
			return []bool{w.mayList(token, web), w.mayList(token, api), w.mayList(token, "default")}
		}
		w.refused(w.document(w.name, access+`, server: "http://elsewhere.example.com"`), "must be https")

		w.ready(access + ", namespaces: [" + web + "]")
		c := w.servers.Stored(w.server)
		w.equal("id and CA", []any{w.Output(w.address, "id"), c.TLS.CAData}, []any{w.server, w.servers.Kube.CA})
		w.comesTo("the scoped token's reach", func() any { return reach(c.BearerToken) }, []bool{true, false, false})

		w.ready(access)
		w.comesTo("the cluster-wide token's reach", func() any { return reach(c.BearerToken) }, []bool{true, true, true})
		w.ready(access + ", namespaces: [" + api + "]")
		w.comesTo("the narrowed token's reach", func() any { return reach(c.BearerToken) }, []bool{false, true, false})
		w.equal("what Muster made", w.madeInCluster(), []string{"serviceaccounts", "secrets", "roles", "rolebindings"})

		w.refused(w.document(w.name, access+", systemNamespace: absent, namespaces: ["+api+"]"), "make the namespace first", "spec.systemNamespace")
		w.equal("the token's reach after a move that failed", reach(c.BearerToken), []bool{false, true, false})
		w.ready(access + ", systemNamespace: " + web + ", namespaces: [" + api + "]")
		w.comesTo("the old account's reach", func() any { return reach(c.BearerToken) }, []bool{false, false, false})
		c = w.servers.Stored(w.server)
		w.comesTo("the moved account's reach", func() any { return reach(c.BearerToken) }, []bool{false, true, false})
		w.equal("what the move leaves", w.madeInCluster(), []string{"serviceaccounts", "secrets", "roles", "rolebindings"})

		w.equal("the outcome", w.deleted(), "deleted")
		w.absent(w.server)
		w.equal("what is left", w.madeInCluster(), nil)
		w.comesTo("the revoked token's reach", func() any { return reach(c.BearerToken) }, []bool{false, false, false})
	}},

	{"an expired kubeconfig stops no label, and a dead cluster no delete", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
		w.ready(access)
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, "expired-token"))
		w.equal("status", w.swept().Status(), state.Ready)
		w.equal("runs that a second sweep starts", w.Sweep().Started, nil)
		w.ready(access + ", metadata: {labels: {env: prod}}")
		w.equal("writes", w.writes().Count(), 2)

		w.alias.Kill()
		w.says(w.deleted(), "left behind", "ServiceAccount kube-system/"+w.Prefix+"-argocd-"+w.name, "does not answer")
		w.absent(w.server)
	}},

	{"a move to another URL of the same cluster keeps a working token", func(w *world) {
		w.PutSecret("muster/inputs/kubeconfig", w.kubeconfig(w.server, w.servers.Kube.Token))
		w.ready(access)
		next := w.newAlias().URL
		w.PutSecret("muster/inputs/next", w.kubeconfig(next, w.servers.Kube.Token))
		w.ready("access: {kubeconfig: {fromSecret: muster/inputs/next}}")
		w.absent(w.server)
		w.comesTo("the new token works", func() any { return w.mayList(w.servers.Stored(next).BearerToken, "default") }, true)
		w.equal("what Muster made", w.madeInCluster(), []string{"serviceaccounts", "secrets", "clusterroles", "clusterrolebindings"})

		w.ready(fmt.Sprintf("server: %q, $CONFIG", next))
		w.keepsCredentials(next)
		w.equal("what is left once the document has a token of its own", w.madeInCluster(), nil)
	}},

	{"a hub connection takes the same documents and writes cluster Secrets", func(w *world) {
		if !w.servers.Hub {
			w.addNamespace("argocd")
		}
		connect := func(namespace string) provider.Check {
			w.Connect(connection.Connection{System: connection.ArgoCD, Name: "default", Settings: connection.Settings{Hub: &connection.Hub{Namespace: namespace}}},
				connection.Credentials{Kubeconfig: w.kubeconfig(w.servers.Kube.URL, w.servers.Kube.Token)})
			return w.Inspect("argocd", apiv1.Inspection{Check: "argocd/default"}).Checks[0]
		}
		w.says(connect("agrocd").Message, "no namespace agrocd", "hub.namespace")
		w.refused(w.document(w.name, `server: $SERVER, $CONFIG`), "hub.namespace")
		w.equal("the check passes", connect("").OK, true)
		w.ready(`server: $SERVER, $CONFIG, namespaces: [web, api], shard: 1, metadata: {labels: {env: prod, old: "1"}}`)
		secret := w.clusterSecret()
		w.equal("the Secret", []string{string(secret.Data["name"]), string(secret.Data["namespaces"]), string(secret.Data["shard"])}, []string{w.name, "api,web", "1"})
		if w.servers.Hub {
			w.comesTo("the entries that Argo CD shows", func() any { return len(w.entries(w.server)) }, 1)
			w.tamper("annotations", sim.Cluster{Annotations: w.entry(w.server).Annotations}) // Argo CD's probe tries the credentials
		}

		path := "/api/v1/namespaces/argocd/secrets/" + secret.Metadata.Name
		w.call(w.servers.Kube, http.MethodPatch, path, map[string]any{
			"metadata": map[string]texts{"labels": {"theirs": "yes"}},
			"data":     map[string][]byte{"config": encode.JSON(sim.Config{BearerToken: w.servers.Kube.Token})},
		}, nil)
		w.equal("drift", w.swept().Drift, []events.Difference{diff.Of("config.tlsClientConfig.caData", "(as in the document)", "(hidden)")})

		w.ready(`server: $SERVER, $CONFIG, metadata: {labels: {env: dev}}`)
		secret = w.clusterSecret()
		var config sim.Config
		w.check(json.Unmarshal(secret.Data["config"], &config))
		w.equal("the updated Secret", []any{secret.Metadata.Labels, secret.Data["namespaces"], config}, []any{
			texts{"argocd.argoproj.io/secret-type": "cluster", "env": "dev", "theirs": "yes"}, nil,
			sim.Config{BearerToken: w.servers.Kube.Token, TLS: sim.TLS{CAData: w.servers.Kube.CA}},
		})

		if w.servers.Hub {
			w.servers.AddApplication(w.name, sim.Destination{Server: w.server})
			w.Delete(w.address)
			w.waits("would run on unmanaged: " + w.name)
			w.ready(`server: $SERVER, $CONFIG, orphanApplications: true`)
		}
		w.deleted()
		w.equal("the Secret's name after the delete", w.clusterSecret().Metadata.Name, "")
	}},
}
