package argocd

import (
	"fmt"
	"strings"

	sim "github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/connection"
)

var guarding = []scenario{
	{"another spelling of a URL and a taken name are conflicts that name the holder", func(w *world) {
		theirs := strings.Replace(w.newAlias().URL, "127.0.0.1", "localhost", 1)
		w.register(sim.Cluster{Server: theirs, Name: "theirs-" + w.name})
		for _, spelling := range []string{theirs, strings.Replace(theirs, "localhost", "LocalHost", 1) + "//"} {
			w.refused(w.document(w.name, fmt.Sprintf("server: %q, $CONFIG", spelling)), "theirs-"+w.name, "import: "+theirs)
		}
		w.refused(w.document(w.name, "server: $SERVER, $CONFIG, name: theirs-"+w.name), "is taken", theirs)
		w.equal("writes", w.writes().Count(), 0)

		w.ready("server: $SERVER, $CONFIG")
		w.refused(w.document("second", fmt.Sprintf("server: %q, $CONFIG", w.server+"/")), string(w.address))
		w.refused(w.document(w.name, "server: $SERVER, $CONFIG, name: theirs-"+w.name), "is taken", theirs)
		w.entry(theirs)
	}},

	{"a delete spares a cluster of the same name", func(w *world) {
		w.ready("server: $SERVER, $CONFIG")
		twin := w.newAlias().URL
		w.register(sim.Cluster{Server: twin, Name: w.name})
		w.deleted()
		w.absent(w.server)
		w.entry(twin)
	}},

	{"errors tell Argo CD's token from the target's, and a missing right from both", func(w *world) {
		w.PutSecret("muster/inputs/token", "not-the-clusters-token")
		w.refused(w.document(w.name, "server: $SERVER, $CONFIG"), "the target cluster refused the credentials")
		w.PutSecret("muster/inputs/token", w.servers.Kube.Token)

		w.connectWith(connection.Credentials{Token: "not-argo-cds-token"})
		w.refused(w.document(w.name, "server: $SERVER, $CONFIG, shard: 1"), "the connection's credentials were refused by Argo CD")
		w.actAs("muster")
		w.ready("server: $SERVER, $CONFIG")

		w.actAs("reader")
		w.refused(w.document(w.name, "server: $SERVER, $CONFIG, shard: 1"), "p, ACCOUNT, clusters, update, *, allow")
		w.ready("server: $SERVER, $CONFIG, orphanApplications: true")
		w.Delete(w.address)
		w.failed(w.address, "p, ACCOUNT, clusters, delete, *, allow")
	}},

	{"Applications keep their cluster registered unless they are orphaned", func(w *world) {
		w.ready("server: $SERVER, $CONFIG")
		w.servers.AddApplication("by-url-"+w.name, sim.Destination{Server: w.server})
		w.servers.AddApplication("by-name-"+w.name, sim.Destination{Name: w.name})
		next := w.newAlias().URL
		w.held(w.document(w.name, fmt.Sprintf("server: %q, $CONFIG", next)), "by-url-"+w.name)
		w.absent(next)
		w.held(w.document(w.name, "server: $SERVER, $CONFIG, name: renamed-"+w.name), "unmanaged: by-name-"+w.name+".")
		w.Delete(w.address)
		w.waits("by-name-"+w.name+", by-url-"+w.name, "orphanApplications")

		// Argo CD shows such an account an empty list.
		w.actAs("appblind")
		w.Delete(w.address)
		w.failed(w.address, "p, ACCOUNT, applications, get, */*, allow")
		w.entry(w.server)

		w.ready("server: $SERVER, $CONFIG, orphanApplications: true")
		w.deleted()
		w.absent(w.server)
	}},
}
