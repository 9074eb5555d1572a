package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/shared/provider"
)

// declared is the ids of the objects that one kind's resources hold or import, and the nonces of their marks.
type declared map[string]bool

// declaredOn implements Context.Declared. Importing holds the ids that a plan's own documents import.
func (n *Runner) declaredOn(to Route, purpose provider.Purpose, importing []string) func(ctx context.Context, kind, id, nonce string) (bool, error) {
	return func(ctx context.Context, kind, id, nonce string) (bool, error) {
		// A run asks about few objects, so it reads all the records only for one that nobody holds.
		if purpose == provider.ForRun {
			if holder, err := n.Store.ClaimHolder(ctx, n.claimKey(to.Connection, objectClaim(kind, id))); err != nil || holder != "" {
				return holder != "", err
			}
		}
		// Ids are not told apart by connection, as two can lead to one server.
		all, err := noted(ctx, kind, func() (declared, error) {
			all := declared{}
			for r, err := range n.Store.Records(ctx, kind+"/") {
				if err != nil {
					return nil, err
				}
				if r.Unreadable() {
					return nil, fmt.Errorf("cannot tell which objects are declared, as %s: %s", r.Address(), r.Message())
				}
				all[r.Remote.ID], all[r.Document.Import], all[r.Remote.Mark.Nonce] = true, true, true
			}
			delete(all, "")
			return all, nil
		})
		return all[id] || all[nonce] || slices.Contains(importing, id), err
	}
}
