package api

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	// encoding/json takes four times as long to pass over an object, and a function has only part of a core.
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/shared/rest"
)

// Heading is what can be told of a listed object without decoding it.
type Heading struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Username string `json:"username"`
}

// Sieve says what to keep of a list. Its zero value keeps everything.
type Sieve struct {
	// Wants picks the objects to decode.
	Wants func(Heading) bool
	// Trim takes out of each what is not needed, before the next is read.
	Trim func(Object)
	// LargePages asks /v3 for its largest page, as it builds the whole list again
	// for each. Only a list that Trim keeps small fits in one answer.
	LargePages bool
}

// page is one answer to a list, of /v3 or of /v1.
type page struct {
	objects    []Object
	kind       string
	pagination struct {
		Next string `json:"next"`
	}
	continued string
}

var errNotCollection = errors.New("it is not a collection; check the connection's URL")

// lenient takes what encoding/json does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readPage holds one object's JSON at a time, so what the sieve drops costs no memory.
func (c *Client) readPage(ctx context.Context, target string, sieve Sieve) (p page, err error) {
	err = c.exchange(ctx, http.MethodGet, target, nil, func(answer *rest.Answer) error {
		p = page{}
		err := p.decode(answer, sieve)
		_, malformed := errors.AsType[*jsontext.SyntacticError](err)
		_, mistyped := errors.AsType[*json.SemanticError](err)
		if malformed && !errors.Is(err, io.ErrUnexpectedEOF) || mistyped || err == nil && p.kind != "collection" {
			return errNotCollection
		}
		return err
	})
	return p, err
}

func (p *page) decode(answer *rest.Answer, sieve Sieve) error {
	decoder := jsontext.NewDecoder(answer, lenient)
	readItem := func() error {
		raw, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		kept, err := p.add(raw, sieve)
		answer.Discount(len(raw) - kept)
		return err
	}
	fields := map[string]any{"type": &p.kind, "pagination": &p.pagination, "continue": &p.continued}
	return eachIn(decoder, '{', func() error {
		switch name, err := decoder.ReadToken(); {
		case err != nil:
			return err
		case name.String() == "data":
			return eachIn(decoder, '[', readItem)
		case fields[name.String()] != nil:
			return json.UnmarshalDecode(decoder, fields[name.String()])
		}
		return decoder.SkipValue()
	})
}

// eachIn calls read until the object or list that comes next has ended. Null is an empty one.
func eachIn(decoder *jsontext.Decoder, opening jsontext.Kind, read func() error) error {
	switch token, err := decoder.ReadToken(); {
	case err != nil || token.Kind() == 'n':
		return err
	case token.Kind() != opening:
		return errNotCollection
	}
	for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// add keeps what the sieve leaves of an object, and gives the size of that.
func (p *page) add(raw []byte, sieve Sieve) (size int, err error) {
	var heading Heading
	if sieve.Wants != nil && json.Unmarshal(raw, &heading, lenient) == nil && !sieve.Wants(heading) {
		return 0, nil
	}
	var object Object
	if err := json.Unmarshal(raw, &object, lenient); err != nil {
		return 0, err
	}
	if maps.DeleteFunc(object, isBulk); object.Text("_type") == helmRelease {
		delete(object, "data")
	}
	if p.objects = append(p.objects, object); sieve.Trim == nil {
		return len(raw), nil
	}
	sieve.Trim(object)
	trimmed, err := json.Marshal(object, lenient)
	return len(trimmed), err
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
