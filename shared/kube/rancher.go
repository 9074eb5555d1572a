package kube

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
)

// rancherOwn is the id of the cluster that Rancher runs in.
const rancherOwn = "local"

var rancherProxy = regexp.MustCompile(`/k8s/clusters/([^/]+)/*$`)

// RancherIDOf gives the id of the cluster that a URL of Rancher's proxy leads to, or "" for any other URL.
func RancherIDOf(server string) string {
	if u, err := url.Parse(server); err == nil {
		if match := rancherProxy.FindStringSubmatch(u.Path); match != nil {
			return match[1]
		}
	}
	return ""
}

// findInRancher reads only the connection. Its CA is what Rancher's URL is known to
// answer under, where the setting cacerts can be another's behind a load balancer.
func (r Reach) findInRancher(ctx context.Context, t Target) (Endpoint, error) {
	access := *t.Access.Rancher
	via, err := r.connection(ctx, connection.Rancher, access.ConnectionName())
	if err == nil {
		err = via.AllowsKind(t.Address.Kind())
	}
	if err != nil {
		return Endpoint{}, err
	}
	if access.ClusterID == rancherOwn && !via.Admin {
		return Endpoint{}, failure.Finalf("a token for the cluster that Rancher runs in grants power over the whole Rancher server, "+
			"and connection %s is not marked admin; an administrator can mark it, or add one that is", via.Key())
	}
	e := Endpoint{Server: strings.TrimSuffix(strings.TrimRight(via.URL, "/"), "/v3") + "/k8s/clusters/" + access.ClusterID, CA: []byte(via.CA)}
	return e, t.allows(e, via)
}
