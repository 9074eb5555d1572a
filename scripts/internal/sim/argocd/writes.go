package argocd

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (s *Server) createCluster(caller token, r *http.Request) (any, error) {
	var c Cluster
	if err := decode(r, &c); err != nil {
		return nil, err
	}
	if err := s.enforce(caller, "clusters", "create", c.rbacObject()); err != nil {
		return nil, err
	}
	if err := s.check("error getting server version", c); err != nil {
		return nil, err
	}
	name := secretName(c.Server)
	if err := checkMetadata("error creating cluster", name, c); err != nil {
		return nil, err
	}
	if _, taken := s.secrets[name]; !taken {
		return s.store(name, c)
	}

	existing, ok := s.byServer(c.Server)
	if !ok {
		return nil, &Error{http.StatusInternalServerError, 13, fmt.Sprintf(
			"unable to check existing cluster details: rpc error: code = NotFound desc = cluster %q not found", c.Server)}
	}
	keys := differingKeys(existing, c)
	switch {
	case len(keys) == 0, slices.Equal(keys, []string{"Project"}): // the real comparison forgets the project
		return s.written(existing)
	case r.URL.Query().Get("upsert") == "true":
		if !s.allows(caller, "clusters", "update", existing.rbacObject()) {
			return nil, errDenied
		}
		return s.replace(caller, c)
	case s.version == V3:
		keys = append(keys, "ObjectMeta,Name,ObjectMeta,Namespace")
	}
	return nil, invalid(`existing cluster spec is different; use upsert flag to force update; difference in keys "ID,%s"`, strings.Join(keys, ","))
}

func (s *Server) updateCluster(caller token, r *http.Request) (any, error) {
	var sent Cluster
	if err := decode(r, &sent); err != nil {
		return nil, err
	}
	c, err := s.addressed(caller, "update", r)
	if err != nil {
		return nil, err
	}
	fields := r.URL.Query()["updatedFields"]
	if len(fields) == 0 {
		return s.replace(caller, sent)
	}
	for _, field := range fields {
		switch field {
		case "name":
			c.Name = sent.Name
		case "namespaces":
			c.Namespaces = sent.Namespaces
		case "config":
			c.Config = sent.Config
		case "shard":
			c.Shard = sent.Shard
		case "clusterResources":
			c.ClusterResources = sent.ClusterResources
		case "labels":
			c.Labels = sent.Labels
		case "annotations":
			c.Annotations = sent.Annotations
		case "project":
			c.Project = sent.Project
		}
	}
	return s.replace(caller, c)
}

// replace overwrites the Secret of c's server, or adds one if it has none.
func (s *Server) replace(caller token, c Cluster) (any, error) {
	if !s.allows(caller, "clusters", "update", c.rbacObject()) {
		return nil, errDenied
	}
	if err := s.check("failed to get server version", c); err != nil {
		return nil, err
	}
	name := s.secretNameFor(c.Server)
	if err := checkMetadata("failed to update cluster in database", name, c); err != nil {
		return nil, err
	}
	return s.store(name, c)
}

func (s *Server) store(name string, c Cluster) (any, error) {
	c = c.asStored()
	s.save(name, &Secret{Cluster: c})
	return s.written(c)
}

// written ends every create and update: it resets the cached state, which
// fails, with the write already stored, while Redis is down.
func (s *Server) written(c Cluster) (any, error) {
	if s.redisDown {
		return nil, errors.New("error setting cluster info in cache: dial tcp 127.0.0.1:6379: connect: connection refused")
	}
	s.info[c.Server] = clusterInfo{ConnectionState: stateNow("Successful", ""), ServerVersion: s.kubernetesVersion()}
	return s.view(c), nil
}

func (s *Server) deleteCluster(caller token, r *http.Request) (any, error) {
	c, err := s.addressed(caller, "delete", r)
	if err != nil {
		return nil, err
	}
	servers := []string{c.Server}
	if r.URL.Query().Get("id.type") == "name" {
		for twin := range s.visible {
			if twin.Name == c.Name && twin.Server != c.Server {
				servers = append(servers, twin.Server)
			}
		}
	}
	for _, server := range servers {
		secret, ok := s.holder(server)
		switch {
		case !ok:
			return nil, &Error{http.StatusNotFound, 5, fmt.Sprintf("cluster %q not found", server)}
		case secret.HandWritten:
			secret.Unlabelled = true
			s.save(secret.Name, &secret)
		default:
			s.save(secret.Name, nil)
		}
	}
	return struct{}{}, nil
}

func (s *Server) invalidateCache(caller token, r *http.Request) (any, error) {
	c, err := s.addressed(caller, "update", r)
	if err != nil {
		return nil, err
	}
	c = c.clone()
	c.RefreshRequestedAt = new(time.Now().UTC().Truncate(time.Second))
	if c.Annotations == nil {
		c.Annotations = map[string]string{}
	}
	c.Annotations[refreshAnnotation] = c.RefreshRequestedAt.Format(time.RFC3339)
	s.save(s.secretNameFor(c.Server), &Secret{Cluster: c})
	return s.view(c), nil
}
