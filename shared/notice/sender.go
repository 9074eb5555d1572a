// Package notice tells people of failures, drift, unreachable connections and what waits for
// them: one short message for each team, however many resources it is about.
package notice

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/muster/muster/shared/engine"
)

const (
	// quiet is how long a burst must have been over, and longestWait how long one that goes on is waited for.
	quiet       = 5 * time.Second
	longestWait = 3 * time.Minute
	// mostAtOnce bounds one round. The next sends the rest.
	mostAtOnce = 20_000
)

// Queue holds the entries whose notices have yet to be sent.
type Queue interface {
	Notices(ctx context.Context) iter.Seq2[engine.Logged, error]
	DropNotices(ctx context.Context, keys []string) error
}

// Sender sends a notice at least once.
type Sender struct {
	Prefix  string
	Queue   Queue
	Publish func(context.Context, Notice) error
	Now     func() time.Time
}

// Send sends what is due.
func (s Sender) Send(ctx context.Context) error {
	digests, waiting := map[string]*digest{}, 0
	for logged, err := range s.Queue.Notices(ctx) {
		if err != nil {
			return err
		}
		team := logged.Entries[0].Owner.Team()
		if digests[team] == nil {
			digests[team] = &digest{team: team}
		}
		digests[team].add(logged)
		if waiting++; waiting == mostAtOnce {
			break
		}
	}
	var errs []error
	for _, d := range digests {
		if s.Now().Sub(d.last) < quiet && s.Now().Sub(d.first) < longestWait {
			continue
		}
		err := s.Publish(ctx, d.notice(s.Prefix))
		if err == nil {
			err = s.Queue.DropNotices(ctx, d.keys)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
