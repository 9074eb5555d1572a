package eks

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	rancher "github.com/muster/muster/shared/rancher/api"
)

// existing is a registration as Argo CD or Rancher lists it.
type existing struct {
	id, name string
	// hosted means that Rancher made the cluster or runs in it, so that deleting
	// the registration is not harmless.
	hosted bool
}

// directory holds a target's registrations, each under the best clue to its cluster.
type directory struct {
	byClue map[clue][]existing
	err    error
}

type clue struct{ sort, text string }

// nameClue is the one clue that several clusters can share.
func nameClue(name string) clue { return clue{"name", fleet.DNSText(name)} }

// serverClue takes a URL or an ARN.
func serverClue(server string) clue {
	if strings.HasPrefix(server, "arn:") {
		return clue{"arn", server}
	}
	return clue{"url", strings.TrimSuffix(strings.TrimRight(strings.ToLower(server), "/"), ":443")}
}

// caClues takes base64 of PEM, which has two certificates while a CA is being rotated.
func caClues(encoded string) (clues []clue) {
	for _, digest := range fleet.Authorities(encoded) {
		clues = append(clues, clue{"ca", digest})
	}
	return clues
}

func (e enrollment) readDirectory(ctx context.Context, t target) directory {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	d := directory{byClue: map[clue][]existing{}}
	c, err := e.Connection(ctx, t.system(), t.connection)
	if err == nil {
		err = c.AllowsKind(t.kind)
	}
	switch {
	case err != nil:
	case t.kind == argoCDCluster:
		err = d.readArgoCD(ctx, e.Services, c)
	default:
		err = d.readRancher(ctx, e.Services, c)
	}
	if d.err = err; err != nil {
		e.Log.Warn("could not list registrations", "connection", t.String(), "error", err)
	}
	return d
}

func (d directory) add(c clue, e existing) { d.byClue[c] = append(d.byClue[c], e) }

func (d directory) readArgoCD(ctx context.Context, services provider.Services, c connection.Connection) error {
	found, err := argocd.Clusters(ctx, services, c)
	for _, f := range found {
		d.add(serverClue(f.ID), existing{id: f.ID, name: f.Name})
	}
	return err
}

// readRancher calls the API itself, as the kind's outputs leave out the CA.
func (d directory) readRancher(ctx context.Context, services provider.Services, c connection.Connection) error {
	client, err := rancher.Open(ctx, services, c)
	if err != nil {
		return err
	}
	clusters, err := client.Sift(ctx, "/v3/clusters", nil, rancher.Sieve{Trim: keepClues, LargePages: true})
	for _, registered := range clusters {
		d.addFromRancher(registered)
	}
	return err
}

// keepClues leaves what addFromRancher reads.
func keepClues(o rancher.Object) {
	maps.DeleteFunc(o, func(field string, _ any) bool {
		switch field {
		case "id", "name", "state", "removed", "annotations", "caCert", "driver", "internal", "eksConfig", "amazonElasticContainerServiceConfig":
			return false
		}
		return true
	})
}

// Rancher does not know the endpoint of a cluster that was imported.
func (d directory) addFromRancher(o rancher.Object) {
	e := existing{id: o.ID(), name: o.Text("name")}
	e.hosted = o.Is("internal") || o["amazonElasticContainerServiceConfig"] != nil || o["eksConfig"] != nil && !o.Is("eksConfig", "imported")
	switch {
	case o.Removing():
	case o.Text("annotations", clusterKey) != "":
		d.add(serverClue(o.Text("annotations", clusterKey)), e)
	case o.Text("caCert") != "":
		for _, ca := range caClues(o.Text("caCert")) {
			d.add(ca, e)
		}
	case o.Text("eksConfig", "displayName") != "":
		d.add(nameClue(o.Text("eksConfig", "displayName")), e)
	case slices.Contains([]string{"", "imported", "amazonelasticcontainerservice"}, strings.ToLower(o.Text("driver"))) &&
		o.Text("annotations", "provisioning.cattle.io/administrated") != "true":
		d.add(nameClue(e.name), e)
	}
}

// lookUp finds the registrations that a cluster has. They are only a guess if
// nothing but the name leads to them.
func (d directory) lookUp(t target, c cluster) (found []existing, byName bool) {
	for _, sure := range slices.Concat([]clue{serverClue(c.endpoint), serverClue(c.arn)}, caClues(c.ca), []clue{nameClue(t.addressOf(c.clusterID).Name())}) {
		if found := d.byClue[sure]; len(found) > 0 {
			return found, false
		}
	}
	return d.byClue[nameClue(c.name)], true
}
