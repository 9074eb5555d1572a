package argocd

import (
	"fmt"
	"hash/fnv"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Secret is the Kubernetes Secret that holds one cluster.
type Secret struct {
	Name    string
	Cluster Cluster
	// HandWritten is true until the API writes the Secret.
	HandWritten bool
	// Unlabelled is a hand-written Secret after a delete: no cluster any more,
	// though its credentials are still there.
	Unlabelled bool
}

// staleSecret is what reads still show of a Secret that was written a moment ago.
type staleSecret struct {
	was   Secret // zero if there was none
	until time.Time
}

// Secrets lists what is stored, credentials included, by name.
func (s *Server) Secrets() []Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Secret
	for _, name := range slices.Sorted(maps.Keys(s.secrets)) {
		secret := s.secrets[name]
		secret.Cluster = secret.Cluster.clone()
		all = append(all, secret)
	}
	return all
}

// Clusters lists the registered clusters, credentials included, without the built-in one.
func (s *Server) Clusters() []Cluster {
	var all []Cluster
	for _, secret := range s.Secrets() {
		if !secret.Unlabelled {
			all = append(all, secret.Cluster)
		}
	}
	return all
}

// Cluster returns the cluster registered under a server URL, credentials included.
func (s *Server) Cluster(server string) (Cluster, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	secret, ok := s.holder(server)
	return secret.Cluster.clone(), ok
}

// Put stores a cluster as someone else's create or full update would, without the probe.
func (s *Server) Put(c Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.save(s.secretNameFor(c.Server), &Secret{Cluster: c.asStored()})
}

// Edit changes a registered cluster, and reports whether there was one.
func (s *Server) Edit(server string, change func(*Cluster)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	secret, ok := s.holder(server)
	if ok {
		secret.Cluster = secret.Cluster.clone()
		change(&secret.Cluster)
		s.save(secret.Name, &secret)
	}
	return ok
}

// Remove deletes the Secrets of a server URL.
func (s *Server) Remove(server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Clone(s.holders[server]) {
		s.save(name, nil)
	}
}

// WriteSecret stores a cluster Secret as kubectl would.
func (s *Server) WriteSecret(name string, c Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.save(name, &Secret{Cluster: c.asStored(), HandWritten: true})
}

// SetReadLag makes lists show a Secret's former state for so long after each write.
func (s *Server) SetReadLag(lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readLag = lag
}

// save writes a Secret, or deletes it if given nil.
func (s *Server) save(name string, secret *Secret) {
	defer s.generateApplications()
	was := s.secrets[name]
	if s.readLag > 0 && !s.now().Before(s.stale[name].until) {
		s.stale[name] = staleSecret{was, s.now().Add(s.readLag)}
	}
	s.holders[was.Cluster.Server] = slices.DeleteFunc(s.holders[was.Cluster.Server], func(n string) bool { return n == name })
	if secret == nil {
		delete(s.secrets, name)
		return
	}
	secret.Name = name
	s.secrets[name] = *secret
	if server := secret.Cluster.Server; !secret.Unlabelled {
		s.holders[server] = append(s.holders[server], name)
		slices.Sort(s.holders[server])
	}
}

// holder is the Secret that answers for a server URL, of the several there may be.
func (s *Server) holder(server string) (Secret, bool) {
	if names := s.holders[server]; len(names) > 0 {
		return s.secrets[names[0]], true
	}
	return Secret{}, false
}

// visible yields what a list shows, in no fixed order, the built-in cluster last.
func (s *Server) visible(yield func(Cluster) bool) {
	now := s.now()
	maps.DeleteFunc(s.stale, func(_ string, st staleSecret) bool { return !now.Before(st.until) })
	builtIn := true
	show := func(secret Secret) bool {
		if secret.Name == "" || secret.Unlabelled {
			return true
		}
		builtIn = builtIn && secret.Cluster.Server != inCluster
		return yield(secret.Cluster)
	}
	for name, secret := range s.secrets {
		if _, lags := s.stale[name]; !lags && !show(secret) {
			return
		}
	}
	for _, st := range s.stale {
		if !show(st.was) {
			return
		}
	}
	if builtIn {
		yield(builtInCluster())
	}
}

func builtInCluster() Cluster { return Cluster{Server: inCluster, Name: "in-cluster"} }

func (s *Server) secretNameFor(server string) string {
	if secret, ok := s.holder(server); ok {
		return secret.Name
	}
	return secretName(server)
}

// secretName hashes the URL as sent, so each spelling has a Secret of its own.
func secretName(server string) string {
	host := ""
	if u, err := url.Parse(server); err == nil {
		host = strings.ToLower(strings.ReplaceAll(u.Hostname(), ":", "-"))
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(server))
	return fmt.Sprintf("cluster-%s-%d", host, hash.Sum32())
}

// checkMetadata refuses what Argo CD, and then Kubernetes, would not store.
func checkMetadata(verb, name string, c Cluster) error {
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	if _, ok := c.Annotations[lastApplied]; ok {
		return invalid("annotation %s cannot be set", lastApplied)
	}
	refuse := func(field, value string, problems []string) error {
		return invalid("%s: Secret %q is invalid: metadata.%s: Invalid value: %q: %s", verb, name, field, value, problems[0])
	}
	for key, value := range c.Labels {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return refuse("labels", key, problems)
		}
		if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
			return refuse("labels", value, problems)
		}
	}
	for key := range c.Annotations {
		if problems := validation.IsQualifiedName(strings.ToLower(key)); len(problems) > 0 {
			return refuse("annotations", key, problems)
		}
	}
	return nil
}
