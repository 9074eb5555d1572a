package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

// heard has an item for each account and region that an event of EKS's has come from.
const heard = "heard"

// LastHeard is zero if no event has come from a place. It may be up to a day behind.
func (t *Table) LastHeard(ctx context.Context, from connection.Place) (at time.Time, err error) {
	i, found, err := t.get(ctx, key{heard, string(from)})
	if found {
		err = json.Unmarshal([]byte(i.Body), &at)
	}
	return at, err
}

// NoteHeard writes at most once a day for each place.
func (t *Table) NoteHeard(ctx context.Context, from connection.Place, now time.Time) error {
	last, err := t.LastHeard(ctx, from)
	if err != nil || now.Sub(last) < 24*time.Hour {
		return err
	}
	return t.put(ctx, item{key: key{heard, string(from)}, Body: string(encode.JSON(now))})
}
