package secretsmanager

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sim"
)

// regions holds the services of one account.
type regions struct {
	mu  sync.Mutex
	all map[string]*Service
	// replicating keeps an older state from overtaking a newer one.
	replicating sync.Mutex
}

type replica struct{ Region, Status, StatusMessage string }

// In gives the same account's secrets in a region.
func (s *Service) In(region string) *Service {
	s.regions.mu.Lock()
	defer s.regions.mu.Unlock()
	if s.regions.all[region] == nil {
		other := New(s.now, s.pageSize)
		other.region, other.regions = region, s.regions
		s.regions.all[region] = other
	}
	return s.regions.all[region]
}

// Regional serves each call from the region that it is signed for.
func (s *Service) Regional() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local := s.In(sim.CallerOf(r.Context()).Region)
		local.ServeHTTP(w, r)
		if name := awsapi.Target(r); !strings.HasPrefix(name, "Get") && !strings.HasPrefix(name, "List") && !strings.HasPrefix(name, "Describe") {
			local.replicate()
		}
	})
}

func (e *secret) addReplicas(in request) (any, error) {
	for _, added := range in.AddReplicaRegions {
		if slices.ContainsFunc(e.replicas, func(r replica) bool { return r.Region == added.Region }) || strings.Contains(e.arn, ":"+added.Region+":") {
			return nil, awsapi.Refuse("InvalidParameterException", "The secret is already in %s.", added.Region)
		}
		e.replicas = append(slices.Clone(e.replicas), replica{Region: added.Region, Status: "InProgress"})
	}
	return awsapi.Object{"ARN": e.arn, "ReplicationStatus": e.replicas}, nil
}

func (e *secret) removeReplicas(in request) (any, error) {
	e.replicas = slices.DeleteFunc(slices.Clone(e.replicas), func(r replica) bool { return slices.Contains(in.RemoveReplicaRegions, r.Region) })
	return awsapi.Object{"ARN": e.arn, "ReplicationStatus": e.replicas}, nil
}

// replicate brings the replicas of this region's secrets up to date. They get only the
// versions that have a label, as AWS promises no others.
func (s *Service) replicate() {
	type update struct {
		to     string
		source *secret
		copied secret
	}
	var updates []update
	s.regions.replicating.Lock()
	defer s.regions.replicating.Unlock()
	s.mu.Lock()
	for _, e := range s.secrets {
		for _, r := range e.replicas {
			copied := *e
			copied.arn, copied.primary, copied.replicas = strings.Replace(e.arn, s.region, r.Region, 1), s.region, nil
			copied.stages, copied.versions = maps.Clone(e.stages), maps.Clone(e.versions)
			labelled := e.versionStages()
			maps.DeleteFunc(copied.versions, func(id string, _ value) bool { return labelled[id] == nil })
			if r.Status != "Failed" {
				updates = append(updates, update{r.Region, e, copied})
			}
		}
	}
	s.mu.Unlock()
	for _, u := range updates {
		there, status := s.In(u.to), replica{Region: u.to, Status: "InSync"}
		there.mu.Lock()
		if old := there.secrets[u.copied.name]; old != nil && old.primary != s.region {
			status.Status, status.StatusMessage = "Failed", "Secret with this name already exists in this region"
		} else {
			there.secrets[u.copied.name] = &u.copied
		}
		there.mu.Unlock()
		s.mu.Lock()
		if i := slices.IndexFunc(u.source.replicas, func(r replica) bool { return r.Region == u.to }); i >= 0 {
			u.source.replicas = slices.Clone(u.source.replicas)
			u.source.replicas[i] = status
		}
		s.mu.Unlock()
	}
}

// primaryOnly refuses a write to a replica.
func primaryOnly(do func(*secret, request) (any, error)) func(*secret, request) (any, error) {
	return live(func(e *secret, in request) (any, error) {
		if e.primary != "" {
			return nil, awsapi.Refuse("InvalidParameterException", "Operation not permitted on a replica secret. Call must be made in primary secret's region.")
		}
		return do(e, in)
	})
}

// ReplaceWith loses this region's secrets. If survivor names a region, its secrets take their place.
func (s *Service) ReplaceWith(survivor string) {
	moved := map[string]*secret{}
	if survivor != "" {
		there := s.In(survivor)
		there.mu.Lock()
		moved, there.secrets = there.secrets, map[string]*secret{}
		there.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range moved {
		e.arn = strings.Replace(e.arn, survivor, s.region, 1)
	}
	s.secrets = moved
}
