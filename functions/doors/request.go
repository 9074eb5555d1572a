package doors

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

const longestRequestID = 200

var errNoEvent = &state.Rejection{Message: "the message is not a JSON event with detail-type and detail; it is kept in the dead-letter queue"}

var verbs = map[string]state.Verb{
	fold(events.ApplyRequested):   state.VerbApply,
	fold(events.DeleteRequested):  state.VerbDelete,
	fold(events.ReleaseRequested): state.VerbRelease,
	fold(events.RetryRequested):   state.VerbRetry,
	fold(events.PauseRequested):   state.VerbPause,
	fold(events.ResumeRequested):  state.VerbResume,
}

var folder = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return folder.Replace(strings.ToLower(name)) }

// fields is a JSON object whose names match whatever their case and underscores.
type fields map[string]json.RawMessage

func readFields(raw []byte) (fields, bool) {
	var written fields
	if json.Unmarshal(raw, &written) != nil || written == nil {
		return nil, false
	}
	folded := fields{}
	for name, value := range written {
		if _, twice := folded[fold(name)]; twice {
			// Either could be meant, so the field reads as malformed.
			value = json.RawMessage("[]")
		}
		folded[fold(name)] = value
	}
	return folded, true
}

// text gives a string or a number as text, and "" for a field that is absent.
func (f fields) text(name string) (string, *state.Rejection) {
	raw := f[fold(name)]
	var text string
	var number json.Number
	if raw != nil && json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &number) != nil {
		return "", refuse(name, "must be text, and given once")
	}
	return strings.TrimSpace(text + string(number)), nil
}

func (f fields) time(name string) (time.Time, *state.Rejection) {
	text, why := f.text(name)
	if why != nil || text == "" {
		return time.Time{}, why
	}
	at, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil || at.Year() < 2000 {
		return time.Time{}, refuse(name, "must be an RFC 3339 time, such as 2026-01-02T15:04:05Z")
	}
	return at, nil
}

func (f fields) flag(name string, into *bool) *state.Rejection {
	if raw := f[name]; raw != nil && json.Unmarshal(bytes.ToLower(bytes.Trim(raw, `"`)), into) != nil {
		return refuse(name, "must be true or false")
	}
	return nil
}

func refuse(field, cause string) *state.Rejection {
	return &state.Rejection{Field: field, Message: field + ": " + cause}
}

// readRequest turns an event into a request. With a rejection it still gives
// whatever identifies the request.
func readRequest(reader resource.Reader, body []byte, messageID string, sentAt time.Time) (state.Request, *state.Rejection) {
	req := state.Request{Delivery: messageID, At: sentAt, FromPlatform: true, Origin: state.Origin{Caller: "the request queue"}}
	envelope, ok := readFields(bytes.TrimPrefix(body, []byte("\ufeff")))
	if !ok {
		return req, errNoEvent
	}
	if id, _ := envelope.text("id"); id != "" {
		req.Delivery = id
	}
	req.Origin.Caller = cmp.Or(senderOf(envelope), req.Origin.Caller)
	detail, ok := readFields(envelope["detail"])
	if !ok {
		return req, refuse("detail", "must be a JSON object")
	}
	why := cmp.Or(readTracking(&req, envelope, detail), readTarget(&req, reader, detail))

	detailType, _ := envelope.text("detail-type")
	if req.Verb, ok = verbs[fold(detailType)]; !ok {
		return req, refuse("detail-type", "must be one of "+strings.Join(events.Requests(), ", "))
	}
	if req.Verb == state.VerbDelete {
		return req, cmp.Or(why, readEnding(&req, detail))
	}
	if req.Verb == state.VerbRelease {
		return req, cmp.Or(why, detail.flag("force", &req.Force))
	}
	if req.Verb != state.VerbApply {
		return req, why
	}
	doc, err := reader.ReadJSON(envelope["detail"], "requestId", "requestedAt", "set", "allowOnce", "note")
	if err != nil {
		return req, &state.Rejection{Field: resource.ProblemsOf(err)[0].Field, Message: strings.ReplaceAll(err.Error(), "\n", "; ")}
	}
	req.Document = doc
	return req, why
}

// senderOf is only the event's own word: whoever may write to the queue can say anything.
func senderOf(envelope fields) string {
	var parts []string
	for _, name := range []string{"account", "source"} {
		if text, _ := envelope.text(name); text != "" {
			parts = append(parts, fmt.Sprintf("%s %.256s", name, state.Printable(text)))
		}
	}
	return strings.Join(parts, ", ")
}

func readNote(req *state.Request, detail fields) *state.Rejection {
	note, why := detail.text("note")
	var err error
	if req.Origin.Note, err = state.CheckNote(note); err != nil {
		return &state.Rejection{Field: "note", Message: err.Error()}
	}
	return why
}

func readTracking(req *state.Request, envelope, detail fields) *state.Rejection {
	id, why := detail.text("requestId")
	if len(id) > longestRequestID {
		return refuse("requestId", fmt.Sprintf("may be %d characters at most", longestRequestID))
	}
	req.RequestID = id

	set, setWhy := detail.text("set")
	if err := resource.CheckName(set); set != "" && err != nil {
		return refuse("set", err.Error())
	}
	req.Owner = state.SetOwner(set)

	at, atWhy := detail.time("requestedAt")
	if at.IsZero() && atWhy == nil {
		at, atWhy = envelope.time("time")
		req.WholeSeconds = !at.IsZero() && at.Nanosecond() == 0
	}
	if !at.IsZero() {
		req.At = at
	}
	return cmp.Or(why, setWhy, atWhy, readAllowOnce(req, detail), readNote(req, detail))
}

func readAllowOnce(req *state.Request, detail fields) *state.Rejection {
	var written []string
	if raw := detail[fold("allowOnce")]; raw != nil && json.Unmarshal(raw, &written) != nil {
		return refuse("allowOnce", "must be a list of the names of consequences")
	}
	var err error
	if req.AllowOnce, err = resource.ParseAllow(written); err != nil {
		return refuse("allowOnce", err.Error())
	}
	return nil
}

func readEnding(req *state.Request, detail fields) *state.Rejection {
	text, why := detail.text("onDelete")
	req.OnDelete = resource.OnDelete(strings.ToLower(text))
	if req.OnDelete != "" && req.OnDelete != resource.Destroy && req.OnDelete != resource.Retain {
		return refuse("onDelete", "must be destroy or retain")
	}
	since, sinceWhy := detail.time("unchangedSince")
	req.UnchangedSince = since
	return cmp.Or(detail.flag("retain", &req.Retain), why, sinceWhy)
}

func readTarget(req *state.Request, reader resource.Reader, detail fields) *state.Rejection {
	kindName, kindWhy := detail.text("kind")
	name, nameWhy := detail.text("name")
	if err := resource.CheckName(name); err != nil {
		name, nameWhy = "", cmp.Or(nameWhy, refuse("name", err.Error()))
	}
	kind, err := reader.FindKind(kindName)
	if err != nil {
		kindWhy = cmp.Or(kindWhy, refuse("kind", err.Error()))
		// A kind that only this deployment lacks must still find its sender.
		if resource.CheckName(kindName) == nil {
			kind.Name = kindName
		}
	}
	req.Document = resource.Document{Kind: kind.Name, Name: name}
	return cmp.Or(kindWhy, nameWhy)
}
