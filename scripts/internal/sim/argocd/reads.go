package argocd

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// clusterView is a cluster as the API shows it.
type clusterView struct {
	Cluster
	ConnectionState connectionState `json:"connectionState"`
	ServerVersion   string          `json:"serverVersion,omitempty"`
	Info            clusterInfo     `json:"info"`
}

func (s *Server) view(c Cluster) clusterView {
	c.Config = c.Config.redacted(s.version)
	var info clusterInfo
	if !s.redisDown {
		info = s.info[c.Server]
	}
	return clusterView{c, info.ConnectionState, info.ServerVersion, info}
}

func (s *Server) listClusters(caller token, r *http.Request) (any, error) {
	q := r.URL.Query()
	server, name := q.Get("server"), q.Get("name")
	if q.Get("id.type") == "name" {
		name = cmp.Or(name, q.Get("id.value"))
	} else {
		server = cmp.Or(server, q.Get("id.value"))
	}
	var items []clusterView // null when empty
	for c := range s.visible {
		if server != "" && c.Server != server || name != "" && c.Name != name {
			continue
		}
		if s.allows(caller, "clusters", "get", c.rbacObject()) {
			items = append(items, s.view(c))
		}
		if server != "" || name != "" {
			break // a filter finds one of two twins
		}
	}
	return map[string]any{"metadata": struct{}{}, "items": items}, nil
}

func (s *Server) getCluster(caller token, r *http.Request) (any, error) {
	c, err := s.addressed(caller, "get", r)
	if err != nil {
		return nil, err
	}
	return s.view(c), nil
}

// addressed finds the cluster in a request's path. A missing one is refused
// exactly as one that the caller has no right to.
func (s *Server) addressed(caller token, action string, r *http.Request) (Cluster, error) {
	if strings.Contains(r.URL.EscapedPath(), ":") {
		return Cluster{}, errNoRoute // the gateway takes what follows a colon for a verb
	}
	id, by := r.PathValue("id"), r.URL.Query().Get("id.type")
	if unescaped, err := url.QueryUnescape(id); err == nil && by != "name" {
		id = unescaped
	}
	find := s.byServer
	if strings.HasPrefix(by, "name") {
		find = s.byName
	}
	c, ok := find(id)
	if !ok || !s.allows(caller, "clusters", action, c.rbacObject()) {
		return Cluster{}, errDenied
	}
	return c, nil
}

func (s *Server) byServer(server string) (Cluster, bool) {
	if s.version == V3 {
		server = strings.TrimRight(server, "/")
	}
	if secret, ok := s.holder(server); ok {
		return secret.Cluster, true
	}
	return builtInCluster(), server == inCluster
}

func (s *Server) byName(name string) (Cluster, bool) {
	for c := range s.visible {
		if c.Name == name {
			return c, true
		}
	}
	return Cluster{}, false
}
