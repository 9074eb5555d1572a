package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
)

// Heading is what can be told of a listed object without decoding it.
type Heading struct{ ID, Name, Username string }

// Sieve says what to keep of a list. Its zero value keeps everything.
type Sieve struct {
	// Wants picks the objects to decode.
	Wants func(Heading) bool
	// Trim takes out of each what is not needed, before the next is read.
	Trim func(Object)
}

// page is one answer to a list, of /v3 or of /v1.
type page struct {
	objects    []Object
	kind       string
	pagination struct{ Next string }
	continued  string
}

var errNotCollection = errors.New("it is not a collection; check the connection's URL")

// readPage holds one object's JSON at a time, so what the sieve drops costs no memory.
func (c *Client) readPage(ctx context.Context, target string, sieve Sieve) (p page, err error) {
	err = c.exchange(ctx, http.MethodGet, target, nil, func(answer *io.LimitedReader) error {
		p = page{}
		err := p.decode(answer, sieve)
		_, malformed := errors.AsType[*json.SyntaxError](err)
		_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
		if malformed || mistyped || err == nil && p.kind != "collection" {
			return errNotCollection
		}
		return err
	})
	return p, err
}

func (p *page) decode(answer *io.LimitedReader, sieve Sieve) error {
	decoder := json.NewDecoder(answer)
	fields := map[json.Token]any{"type": &p.kind, "pagination": &p.pagination, "continue": &p.continued}
	err := eachIn(decoder, '{', func() error {
		name, err := decoder.Token()
		switch {
		case err != nil:
			return err
		case name == "data":
			return eachIn(decoder, '[', func() error { return decoder.Decode(&item{p, sieve, answer}) })
		case fields[name] != nil:
			return decoder.Decode(fields[name])
		}
		return decoder.Decode(&json.RawMessage{})
	})
	if err == nil {
		// A connection is used again only once its answer has been read to the end.
		_, err = io.Copy(io.Discard, answer)
	}
	return err
}

// eachIn calls read until the object or list that comes next has ended. Null is an empty one.
func eachIn(decoder *json.Decoder, opening json.Delim, read func() error) error {
	switch token, err := decoder.Token(); {
	case err != nil || token == nil:
		return err
	case token != opening:
		return errNotCollection
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// item adds one object to a page. As an Unmarshaler it sees the JSON without a copy being made.
type item struct {
	page   *page
	sieve  Sieve
	answer *io.LimitedReader
}

func (i *item) UnmarshalJSON(raw []byte) error {
	var heading Heading
	if i.sieve.Wants != nil && json.Unmarshal(raw, &heading) == nil && !i.sieve.Wants(heading) {
		// The limit on an answer guards memory, so only what is kept counts.
		i.answer.N += int64(len(raw))
		return nil
	}
	var object Object
	if err := json.Unmarshal(raw, &object); err != nil {
		return err
	}
	if maps.DeleteFunc(object, isBulk); i.sieve.Trim != nil {
		i.sieve.Trim(object)
		if kept, err := json.Marshal(object); err == nil {
			i.answer.N += int64(max(0, len(raw)-len(kept)))
		}
	}
	if object.Text("_type") == helmRelease {
		delete(object, "data")
	}
	i.page.objects = append(i.page.objects, object)
	return nil
}

// helmRelease is the type of Helm's own secrets. Each holds a whole chart, which lists leave out.
const helmRelease = "helm.sh/release.v1"

// isBulk names the fields that nothing reads and that make up most of a long list.
func isBulk(field string, _ any) bool {
	switch field {
	case "links", "actions", "appliedSpec", "failedSpec", "capabilities", "componentStatuses", "certificatesExpiration":
		return true
	}
	return false
}
