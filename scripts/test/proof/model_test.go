package proof_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
)

// A wish is one request. Its id is also the version that it asks for, unless it is a delete.
type wish struct {
	id      string
	name    string
	deletes bool
	at      time.Time
}

// winners is the model: for each name the newest request wins, and at equal times a delete.
func winners(wishes []wish) map[string]wish {
	won := map[string]wish{}
	for _, w := range wishes {
		if best := won[w.name]; w.at.After(best.at) || w.at.Equal(best.at) && w.deletes {
			won[w.name] = w
		}
	}
	return won
}

// randomWishes gives no two applies one time, as the queue then decides between them.
func randomWishes(random *rand.Rand) []wish {
	start := time.Now().Add(-time.Hour)
	wishes := make([]wish, 4+random.IntN(12))
	for i := range wishes {
		w := wish{id: fmt.Sprint("v", i), name: fmt.Sprint("c", random.IntN(3)), deletes: random.IntN(3) == 0, at: start.Add(time.Duration(i) * time.Second)}
		if w.deletes && i > 0 && random.IntN(2) == 0 {
			w.name, w.at = wishes[i-1].name, wishes[i-1].at
		}
		wishes[i] = w
	}
	for range random.IntN(len(wishes)) {
		wishes = append(wishes, wishes[random.IntN(len(wishes))])
	}
	random.Shuffle(len(wishes), func(i, j int) { wishes[i], wishes[j] = wishes[j], wishes[i] })
	return wishes
}

// A family makes a subject for any name.
type family func(name string) subject

func registrations(name string) subject {
	server := "https://" + name + ".example.com"
	s := registration
	s.address, s.text = resource.AddressOf("argocd.Cluster", name), strings.Replace(s.text, "https://prod.example.com", server, 1)
	s.versions = func(w world) (projects []string) {
		for _, c := range w.ArgoCD.Clusters() {
			if c.Server == server {
				projects = append(projects, c.Project)
			}
		}
		return projects
	}
	return s
}

func projects(name string) subject {
	s := project
	s.address, s.versions = resource.AddressOf("rancher.Project", name), rancherDescriptions("project", name)
	return s
}

func TestRandomDoubledAndReorderedRequestsEndAsTheModelSays(t *testing.T) {
	run, wait := inParallel(t)
	defer wait()
	for seed := range uint64(40) {
		run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			named := []family{registrations, projects}[seed%2]
			w, wishes := newWorld(t, subject{}), randomWishes(random)
			t.Logf("requests: %+v", wishes)
			for range random.IntN(4) {
				allMishaps[random.IntN(len(allMishaps))].strike(w, anyCall, 1+random.IntN(40))
			}
			for _, wish := range wishes {
				s, tracking := named(wish.name), events.Tracking{RequestID: wish.id, RequestedAt: wish.at}
				if wish.deletes {
					w.Request(events.DeleteRequested, s.address, tracking)
				} else {
					w.ApplyAs(s.document(wish.id), tracking)
				}
				// Some requests meet a run in its course, and some a resource at rest.
				if pause := random.IntN(8); pause == 0 {
					w.Settle()
				} else {
					time.Sleep(time.Duration(pause-1) * time.Millisecond)
				}
			}
			converge(t, w, func() string { return departure(w, named, wishes) })
		})
	}
}

// departure says how the world differs from the model.
func departure(w world, named family, wishes []wish) string {
	for _, wish := range wishes {
		answers := eventDoor.answers(w, named(wish.name), wish.id)
		if len(answers) == 0 || slices.ContainsFunc(answers, func(a string) bool { return strings.HasPrefix(a, events.ResourceFailed) }) {
			return fmt.Sprintf("request %+v was answered with %q", wish, answers)
		}
	}
	for name, wish := range winners(wishes) {
		s, version := named(name), wish.id
		if wish.deletes {
			version = gone
		}
		if wrong := s.differs(w, version); wrong != "" {
			return name + ": " + wrong
		}
		if answers := eventDoor.answers(w, s, wish.id); !slices.Contains(answers, success(version)) {
			return fmt.Sprintf("the winning request %+v was answered with %q", wish, answers)
		}
	}
	return ""
}
