package rancher

import (
	"net/http"
	"strings"
)

// proxied reports whether a path is that of a cluster's own Kubernetes API, and not Steve's.
func proxied(path []string) bool {
	return len(path) > 3 && path[0] == "k8s" && path[1] == "clusters" && (path[3] == "api" || path[3] == "apis")
}

// proxy passes a call on through the cluster's agent. Only Rancher's own tokens get that
// far: a service account's is refused, as it is unless an administrator allows them.
func (s *Server) proxy(w http.ResponseWriter, r *http.Request, path []string) {
	c := &call{method: r.Method, path: path, header: r.Header}
	agentTokens, err := s.admitToCluster(c)
	if err != nil {
		encode(c, reply{}, err).writeTo(w)
		return
	}
	// The lock is not held, as a write in the cluster can come back here.
	http.StripPrefix("/"+strings.Join(path[:3], "/"), s.options.Downstream(path[2], agentTokens)).ServeHTTP(w, r)
}

func (s *Server) admitToCluster(c *call) (agentTokens []string, err error) {
	defer s.lock()()
	s.noteWrite(c)
	id := c.path[2]
	if err := s.authenticate(c); err != nil {
		return nil, err
	}
	if err := s.reachCluster(c, id); err != nil {
		return nil, err
	}
	if !c.admin && c.method != http.MethodGet && !s.member(c.userID, id, "", writing) {
		return nil, forbidden(c, "update", "clusters.management.cattle.io", id)
	}
	for _, token := range s.all("clusterRegistrationToken").where("clusterId", id) {
		agentTokens = append(agentTokens, text(token.Object, "token"))
	}
	return agentTokens, nil
}
