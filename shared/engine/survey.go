package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

// Surveyor looks at many records with list calls, for one plan or one sweep.
type Surveyor struct {
	*Runner
	purpose  provider.Purpose
	versions func() (map[string]string, error)
	notes    *sync.Map
	// Importing holds the ids that the documents of a plan import.
	Importing []string
}

// Noting has the calls under a context share what they find out with the survey's looks.
func (v Surveyor) Noting(ctx context.Context) context.Context {
	return provider.WithNotes(ctx, v.notes)
}

// Surveyor starts a plan or a sweep.
func (n *Runner) Surveyor(ctx context.Context, purpose provider.Purpose) Surveyor {
	return Surveyor{n, purpose, sync.OnceValues(func() (map[string]string, error) { return n.Secrets.Versions(ctx) }), &sync.Map{}, nil}
}

// SurveyAll fills in sightings of any kinds and connections.
func (v Surveyor) SurveyAll(ctx context.Context, sightings []*Sighting) {
	groups := GroupBy(sightings, func(s *Sighting) [2]string { return [2]string{s.Record.Document.Kind, s.Record.Document.Connection} })
	InTurns(groups, func(group []*Sighting) { v.Survey(ctx, group, func() bool { return true }) })
}

// CancelAfter ends a survey's looks once its caller can wait no longer, if seconds is above
// zero. It sets no deadline, which would count as the function's own.
func CancelAfter(ctx context.Context, seconds int) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if seconds > 0 {
		timer := time.AfterFunc(time.Duration(seconds)*time.Second, cancel)
		context.AfterFunc(ctx, func() { timer.Stop() })
	}
	return ctx, cancel
}

// InTurns calls do for each item, of which each looks at a server. Few run at once, for memory's
// sake, but one that hangs uses little memory, and soon lets another start.
func InTurns[T any](items []T, do func(T)) {
	const longestTurn = 500 * time.Millisecond
	var group sync.WaitGroup
	turns := make(chan struct{}, AtOnce)
	for _, item := range items {
		turns <- struct{}{}
		group.Go(func() {
			leave := sync.OnceFunc(func() { <-turns })
			defer leave()
			defer time.AfterFunc(longestTurn, leave).Stop()
			do(item)
		})
	}
	group.Wait()
}

// Survey fills in sightings whose records share a kind and a connection, and gives them.
// Each look-up is a call of its own, so it stops short at one for which there is no time.
func (v Surveyor) Survey(ctx context.Context, sightings []*Sighting, hasTime func() bool) []*Sighting {
	ctx = v.Noting(ctx)
	to, unreachable := v.locate(ctx, sightings[0].Record.Document, Snapshot{})
	declared := v.declaredOn(to, v.purpose, v.Importing)
	var listed []*Sighting
	var subjects []*provider.RawSubject
	for i, seen := range sightings {
		r := seen.Record
		if i > 0 && r.Document.ReadOnly && !hasTime() {
			sightings = sightings[:i]
			break
		}
		s, err := resolved{}, unreachable
		// A narrower rule fails no resource that is Ready. What a team may read is checked in every look.
		allRules := v.purpose != provider.ForSweep || r.Document.ReadOnly || r.Status() == state.Failed
		if allRules {
			err = cmp.Or(v.checkTeam(ctx, r), err)
		}
		if err == nil {
			s, err = v.resolve(r, to, v.purpose)
		}
		if err == nil {
			err = v.confine(ctx, r, to, s, allRules)
		}
		if err == nil {
			s.Declared = declared
			s.StoredAs, err = cmp.Or(seen.StoredAs, s.StoredAs), seen.noteSecrets(s, v.versionOf)
		}
		var decision provider.Decision
		switch {
		case err != nil || len(s.unknown) > 0 && !seen.Partial:
		case r.Document.ReadOnly:
			decision, err = v.decide(ctx, to, r, s)
		default:
			listed, subjects = append(listed, seen), append(subjects, s.RawSubject)
			continue
		}
		v.fillIn(seen, to, s, decision, err)
	}
	if len(listed) == 0 {
		return sightings
	}
	decisions, err := Guarded(ctx, v.Runner, func(ctx context.Context) ([]provider.Observation[provider.Decision], error) {
		return to.Driver.DecideAll(ctx, to.Connection, subjects), nil
	})
	for i, seen := range listed {
		result := provider.Observation[provider.Decision]{Err: err}
		if err == nil {
			result = decisions[i]
		}
		if subjects[i].Settled {
			result.Seen = withoutSecrets(result.Seen, seen.MissingSecrets)
		}
		v.fillIn(seen, to, resolved{RawSubject: subjects[i]}, result.Seen, result.Err)
	}
	return sightings
}

func (v Surveyor) versionOf(secret string) (string, bool, error) {
	versions, err := v.versions()
	version, exists := versions[secret]
	return version, exists, err
}

// GroupBy keeps the order of the items, and of the groups' first items.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	places := map[K]int{}
	var groups [][]T
	for _, item := range items {
		place, ok := places[key(item)]
		if !ok {
			place, groups = len(groups), append(groups, nil)
			places[key(item)] = place
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}
