// Package migrate makes documents that take over existing objects: those of a Terraform or
// OpenTofu state, of a Pulumi stack, or of a live connection. It calls nothing.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

// The files that go with the documents.
const (
	RemovedBlocks = "removed.tf"
	ForgetScript  = "forget.sh"
	ReportFile    = "report.txt"
)

// Options are the user's choices.
type Options struct {
	Reader resource.Reader
	// Connections maps provider configurations, such as rancher2.admin, to connections.
	Connections map[string]string
	// NamePrefix starts every document's name.
	NamePrefix string
	// SecretFolder starts every secret's name.
	SecretFolder string
}

// Result holds no secret's value where printing or encoding it would show one.
type Result struct {
	Tool        string              `json:"tool,omitempty"`
	Documents   []resource.Document `json:"-"`
	Files       []File              `json:"-"`
	Moved       []Move              `json:"moved"`
	Connections []Connection        `json:"connections,omitempty"`
	Secrets     []Secret            `json:"secrets,omitempty"`
	// LeftOut lists what is Muster's business and got no document. Notes are about what did.
	LeftOut []Note `json:"leftOut,omitempty"`
	Notes   []Note `json:"notes,omitempty"`
	// Others counts, by type, the resources that are no business of Muster's.
	Others map[string]int `json:"others,omitempty"`
}

// File is a file for the old tool.
type File struct{ Name, Text string }

// Move is an object that is taken over.
type Move struct {
	From string           `json:"from"`
	To   resource.Address `json:"to"`
}

// Connection is the one that a provider configuration's documents name.
type Connection struct {
	Provider string `json:"provider"`
	System   string `json:"system"`
	Name     string `json:"name"`
}

// Note is something that a person should know of an object.
type Note struct {
	About string `json:"about"`
	Text  string `json:"text"`
}

// Secret is one secret in Secrets Manager, with a key for each field that reads it.
type Secret struct {
	Name   string   `json:"name"`
	Keys   []string `json:"keys"`
	values map[string]string
}

// Reveal gives the text to store.
func (s Secret) Reveal() string { return string(encode.JSON(s.values)) }

// String keeps the values out of any message.
func (s Secret) String() string { return s.Name }

type migration struct {
	Options
	credentials
	result Result
}

// reading fills in a draft's kind, id and attributes.
type reading func(m *migration, d *draft, o *object, outputs tree) error

// readingOf is nil for a type that is no business of Muster's.
func readingOf(o *object) reading {
	switch o.provider + "_" + o.sort {
	case "aws_cloudhsmv2cluster":
		return (*migration).fromHSMCluster
	case "aws_cloudhsmv2hsm":
		return (*migration).fromHSM
	case "kubernetes_secret", "kubernetes_secretv1":
		if inputs, _, _ := o.load(); declaredKind(inputs) != "" {
			return (*migration).fromSecret
		}
	}
	return map[string]reading{"rancher2": (*migration).fromRancher, "argocd": (*migration).fromArgoCD}[o.provider]
}

// Convert makes the documents for a state. An object that cannot move holds up no other.
func Convert(state *State, options Options) (*Result, error) {
	m := &migration{options, credentials{map[string]bool{}}, Result{Tool: state.tool.name(), Others: map[string]int{}}}
	drafts, err := m.read(state)
	if err != nil {
		return nil, err
	}
	if err := m.connect(drafts); err != nil {
		return nil, err
	}
	leaveOtherNamespaces(drafts)
	leaveSecondHolders(drafts)
	nameAll(documented(drafts), m.NamePrefix, nil)
	fields := fieldIndex{}
	for _, d := range documented(drafts) {
		d.err = d.write(&converter{credentials: m.credentials, fields: fields, kind: d.kind, secretName: m.SecretFolder + string(d.address())}, m.Reader)
	}
	absorbHSMs(drafts)
	for _, d := range drafts {
		d.object.moved = d.err == nil
	}
	m.result.gather(drafts, nil)
	files, notes := state.tool.forget(state.objects)
	m.result.Files, m.result.Notes = files, append(m.result.Notes, notes...)
	return &m.result, nil
}

func (m *migration) read(state *State) (drafts []*draft, err error) {
	for _, o := range state.objects {
		read := readingOf(o)
		if read == nil {
			m.result.Others[o.typeName]++
			continue
		}
		d := &draft{origin: o.address, object: o, names: slices.Clone(o.names), configuration: o.configuration, connection: o.alias, outputs: map[string]string{}}
		var outputs tree
		switch d.attributes, outputs, d.err = o.load(); {
		case errors.Is(d.err, errCiphertext):
			return nil, d.err
		case o.unfit != "":
			d.err = leftOut(o.unfit)
		case d.err == nil:
			d.err = read(m, d, o, outputs)
			m.learn("", d.attributes)
		}
		if d.getsDocument() && (d.id == "" || strings.HasPrefix(d.id, "/") || textAt(outputs, "id") == "") {
			d.err = leftOut("the state does not say which object it is")
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

func (m *migration) setKind(d *draft, name string) error {
	var known bool
	if d.kind, known = m.Reader.Kinds.Kind(name); !known || resource.AddressOf(d.kind.Name, "").IsParent() {
		d.kind = resource.Kind{}
		return leftOut("Muster has no such kind")
	}
	return nil
}

// connect names each draft's connection after its provider's alias, unless the user says otherwise.
func (m *migration) connect(drafts []*draft) error {
	splitRegions(drafts)
	used := map[string]Connection{}
	for _, d := range documented(drafts) {
		d.connection = cmp.Or(m.Connections[d.configuration], slug(d.connection), resource.DefaultConnection)
		used[d.configuration] = Connection{d.configuration, d.kind.ConnectionSystem, d.connection}
	}
	for _, provider := range keysOf(m.Connections) {
		if _, found := used[provider]; !found {
			return fmt.Errorf("nothing that moves has the provider configuration %q; the state has: %s", provider, cmp.Or(strings.Join(keysOf(used), ", "), "none"))
		}
	}
	for _, provider := range keysOf(used) {
		m.result.Connections = append(m.result.Connections, used[provider])
	}
	return nil
}

// leaveSecondHolders keeps one resource of those that hold the same object, as only one address can.
func leaveSecondHolders(drafts []*draft) {
	holders := map[[3]string]*draft{}
	for _, d := range documented(drafts) {
		key := [3]string{d.kind.Name, d.connection, d.id}
		if first := holders[key]; first != nil {
			d.err = leftOut("it holds the same object as " + first.origin + "; make the old tool forget it too, as destroying it would destroy that")
		} else {
			holders[key] = d
		}
	}
}

// gather takes the drafts in. Their documents may also refer to those of others.
func (r *Result) gather(drafts, others []*draft) {
	r.Documents = linkAll(documented(drafts), others)
	for _, d := range drafts {
		switch {
		case d.err != nil:
			r.LeftOut = append(r.LeftOut, Note{d.origin, d.err.Error()})
			continue
		case d.absorbed != "":
			r.Notes = append(r.Notes, Note{d.origin, d.absorbed})
			continue
		}
		r.Moved, r.Secrets = append(r.Moved, Move{d.origin, d.address()}), append(r.Secrets, d.secrets...)
		for _, text := range d.notes {
			r.Notes = append(r.Notes, Note{string(d.address()), text})
		}
	}
}
