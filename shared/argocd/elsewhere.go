package argocd

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/muster/muster/shared/kube"
)

var eksHost = regexp.MustCompile(`(?i)\.(eks\.amazonaws\.com(\.cn)?|api\.aws)\.?$`)

// sameAddress overlooks a query, which only tells two entries of one cluster apart.
func sameAddress(server, endpoint string) bool {
	server, _, _ = strings.Cut(server, "?")
	return sameServer(server, endpoint)
}

// isElsewhere reports whether Argo CD reaches the cluster at another address than Muster does.
func (g grant) isElsewhere() bool { return !sameAddress(g.Server, g.Endpoint) }

// detours lists the other addresses that could read what spec.access gives Argo CD. A proxy
// can once the document says what to trust.
func detours(spec Spec) (addresses []string) {
	if server := trimServer(spec.Server); server != "" && !isARN(server) {
		addresses = append(addresses, server)
	}
	if tls := spec.Config.TLS; tls.CAData != "" || valueOf(tls.Insecure) {
		addresses = append(addresses, spec.Config.ProxyURL)
	}
	return addresses
}

// checkElsewhere refuses a spec.server that is not where spec.access leads, unless it can be
// the same cluster. Argo CD's check of the certificate then keeps the token from any other.
func checkElsewhere(s *subject, seen observation, server string) error {
	at := *seen.at
	differ := func(remedy string) error {
		return fmt.Errorf("spec.server is %s, but spec.access leads to %s; %s", server, at.Server, remedy)
	}
	id, ownID := kube.RancherIDOf(server), kube.RancherIDOf(at.Server)
	switch tls := readableConfig(s.Spec, at).TLS; {
	case managed(s), isARN(server), eksHost.MatchString(hostOf(server)) && eksHost.MatchString(hostOf(at.Server)), id != "" && ownID != "" && id != ownID:
		return differ("they must match, or leave server out")
	case !strings.HasPrefix(strings.ToLower(server), "https://") || valueOf(tls.Insecure):
		return differ("another address must be https and not insecure, as only its certificate shows that it is the same cluster")
	case seen.current != nil && leadsToAnother(s, at, seen.current.Server):
		return differ("it led to " + s.Memory.Location.Server + " before, and this may be another cluster. " +
			"Put the earlier kubeconfig back or, if the cluster and its CA are the same, name the new one in spec.access")
	}
	return s.Connection.AllowsHost(hostOf(server))
}

// leadsToAnother guards an entry against a kubeconfig that was replaced by another cluster's.
func leadsToAnother(s *subject, at location, server string) bool {
	i := indexOfGrant(s.Memory.Grants, server)
	if i < 0 || s.Memory.Location == nil {
		return false
	}
	g := s.Memory.Grants[i]
	return len(g.Accounts) > 0 && s.Spec.Access.Rancher == nil && !sameServer(g.Endpoint, at.Server) && !g.rebuiltAs(s.Spec.Access) &&
		(g.Access.SameCluster(*s.Spec.Access) || s.Memory.Location.CAStamp != at.CAStamp)
}
