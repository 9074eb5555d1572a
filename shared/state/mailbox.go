package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

// Mailbox is who awaits an outcome, and what has yet to be sent.
type Mailbox struct {
	Askers []Asker   `json:"askers,omitempty"`
	Outbox []Message `json:"outbox,omitempty"`
	// Posted counts the messages, to give each an id of its own.
	Posted int64 `json:"posted,omitempty"`
	// ParentKnowsTrouble says that the resource's parent has been told of a hold, a failure or an outage.
	ParentKnowsTrouble bool `json:"parentKnowsHeld,omitempty"`
}

// Asker is a request that awaits its outcome.
type Asker struct {
	RequestID string `json:"requestId,omitempty"`
	// ReplyTo is handed to the Replier with the outcome.
	ReplyTo string `json:"replyTo,omitempty"`
}

// Message is something to send, stored in the write that causes it.
type Message struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// Type is the detail-type of Outcome.
	Type    string          `json:"type,omitempty"`
	Outcome *events.Outcome `json:"outcome,omitempty"`
	// Askers each get the outcome under their own request id.
	Askers []Asker `json:"askers,omitempty"`
	// Wake names resources whose delete may have been waiting for this one.
	Wake           []resource.Address `json:"wake,omitempty"`
	WakeDependants bool               `json:"wakeDependants,omitempty"`
	// Parent is an enrollment that is to look at its members again.
	Parent resource.Address `json:"parent,omitempty"`
	// Published and Answered say that the bus, and the askers, have had the outcome.
	Published bool `json:"published,omitempty"`
	Answered  bool `json:"answered,omitempty"`
}

// Taken is the type of the receipt for a pause, a resume or a transfer, which has no event.
const Taken = "Request Taken"

// Receipt is an outcome for one asker.
type Receipt struct {
	Type    string         `json:"type"`
	Outcome events.Outcome `json:"outcome"`
}

// Receipts gives a message's outcome once for each asker, or once if nobody asked.
func (m Message) Receipts(yield func(Asker, Receipt) bool) {
	if m.Outcome == nil {
		return
	}
	askers := slices.DeleteFunc(slices.Clone(m.Askers), func(a Asker) bool { return a == Asker{} })
	if len(askers) == 0 {
		askers = []Asker{{}}
	}
	for i, asker := range askers {
		receipt := Receipt{Type: m.Type, Outcome: *m.Outcome}
		receipt.Outcome.OutcomeID, receipt.Outcome.RequestID = fmt.Sprintf("%s-%d", m.ID, i), asker.RequestID
		if !yield(asker, receipt) {
			return
		}
	}
}

// Delivered says which destinations have had some messages. Each is acknowledged
// alone, so that one which refuses has nothing repeated to the others.
type Delivered struct {
	IDs                        []string
	Published, Answered, Woken bool
}

func (e Delivered) apply(t *transition) error {
	var left []Message
	for _, m := range t.Outbox {
		if slices.Contains(e.IDs, m.ID) {
			m.Published, m.Answered = m.Published || e.Published, m.Answered || e.Answered
			if e.Woken {
				m.Wake, m.WakeDependants, m.Parent = nil, false, ""
			}
			if m.Published && m.Answered && e.Woken {
				continue
			}
		}
		left = append(left, m)
	}
	t.Outbox = left
	return nil
}

// Outcome is the detail of an event about the record as it stands.
func (r *Record) Outcome() events.Outcome {
	o := r.Owner.Outcome(r.Document)
	o.Connection, o.Generation, o.Status, o.Message, o.Outputs, o.Drift = r.Document.Connection, r.Generation, string(r.Status()), r.Message(), r.Outputs, r.Drift
	return o
}

// Outcome begins the detail of an event about one of the owner's documents.
func (o Owner) Outcome(doc resource.Document) events.Outcome {
	return events.Outcome{Kind: doc.Kind, Name: doc.Name, Owner: string(o), Set: o.Set(), Team: o.Team()}
}

func (t *transition) post(m Message) {
	t.Posted++
	m.ID, m.At = encode.Digest(fmt.Sprint(t.Address(), " ", t.Posted, " ", t.now.UnixNano())), t.now
	t.Outbox = append(t.Outbox, m)
	t.fitOutbox()
}

// announce posts an event that answers no request.
func (t *transition) announce(detailType string, outcome events.Outcome) {
	t.post(Message{Type: detailType, Outcome: &outcome})
}

// answer posts a message to every open request.
func (t *transition) answer(m Message) {
	m.Askers, t.Askers = t.Askers, nil
	t.post(m)
}

// parentToTell names the resource's parent when a hold, a failure or an outage
// begins or ends, which would otherwise show there only after the next sweep.
func (t *transition) parentToTell(troubled bool) resource.Address {
	parent, ok := t.Owner.Parent()
	if !ok || troubled == t.ParentKnowsTrouble {
		return ""
	}
	t.ParentKnowsTrouble = troubled
	return parent
}

// noteDown tells a parent at once, as the run may go on waiting for hours.
func (t *transition) noteDown(down bool) {
	if parent, ok := t.Owner.Parent(); ok && down && !t.ClusterDown {
		t.ParentKnowsTrouble = true
		t.post(Message{Parent: parent})
	}
	t.ClusterDown = down
}
