package argocd

import (
	"slices"
	"time"
)

// clusterInfo is a cluster's entry in Redis.
type clusterInfo struct {
	ConnectionState   connectionState `json:"connectionState"`
	ServerVersion     string          `json:"serverVersion,omitempty"`
	CacheInfo         struct{}        `json:"cacheInfo"`
	ApplicationsCount int             `json:"applicationsCount"`
}

type connectionState struct {
	Status      string     `json:"status"`
	Message     string     `json:"message"`
	AttemptedAt *time.Time `json:"attemptedAt"`
}

func stateNow(status, message string) connectionState {
	return connectionState{status, message, new(time.Now().UTC().Truncate(time.Second))}
}

func (s *Server) kubernetesVersion() string {
	if s.version == V2 {
		return "1.34"
	}
	return "v1.34.3"
}

// SetRedisDown stops or starts the cache of connection states.
func (s *Server) SetRedisDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.redisDown = down
}

// RunController is one pass of the application controller, which otherwise runs
// only for the cluster of an Application that is written through the API. unreadable says,
// by server URL, why the controller cannot read a cluster.
func (s *Server) RunController(unreadable map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runController(slices.Collect(s.visible), unreadable)
}

// countApplications is a pass over one cluster.
func (s *Server) countApplications(at Destination) {
	if c, err := s.clusterAt(at); err == nil {
		s.runController([]Cluster{c}, nil)
	}
}

func (s *Server) runController(clusters []Cluster, unreadable map[string]string) {
	for _, c := range clusters {
		info := clusterInfo{ConnectionState: stateNow("Successful", ""), ServerVersion: s.kubernetesVersion()}
		for _, app := range s.applications {
			if d := destinationOf(app); d.Server == c.Server || d.Name == c.Name {
				info.ApplicationsCount++
			}
		}
		switch {
		case info.ApplicationsCount == 0:
			info = clusterInfo{ConnectionState: stateNow("Unknown", "Cluster has no applications and is not being monitored.")}
		case unreadable[c.Server] != "":
			info.ConnectionState = stateNow("Failed", unreadable[c.Server])
		case c.Labels["argocd.argoproj.io/auto-label-cluster-info"] == "true":
			c = c.clone()
			c.Labels["argocd.argoproj.io/kubernetes-version"] = info.ServerVersion
			s.save(s.secretNameFor(c.Server), &Secret{Cluster: c})
		}
		s.info[c.Server] = info
	}
}
