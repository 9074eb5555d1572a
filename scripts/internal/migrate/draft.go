package migrate

import (
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

// draft is an object on its way to being a document.
type draft struct {
	// origin is its address in the old tool, or its id on the server.
	origin string
	kind   resource.Kind
	// names are those that it could have, and name is the one that it got.
	names      []string
	name       string
	connection string
	id         string
	attributes tree
	// outputs holds what other documents may refer to.
	outputs map[string]string

	// These are set only from a state. The namespace is Argo CD's, the region AWS's, and partOf an HSM's cluster.
	object                                   *object
	configuration, namespace, region, partOf string

	// err says why it gets no document, and absorbed why it needs none.
	err      error
	absorbed string
	notes    []string
	document resource.Document
	secrets  []Secret
}

// leftOut is why one object stays behind. The others go on.
type leftOut string

func (why leftOut) Error() string { return string(why) }

func (d *draft) address() resource.Address { return resource.AddressOf(d.kind.Name, d.name) }

func (d *draft) note(text string) { d.notes = append(d.notes, text) }

func (d *draft) getsDocument() bool { return d.err == nil && d.absorbed == "" && d.partOf == "" }

func documented(drafts []*draft) []*draft {
	return slices.DeleteFunc(slices.Clone(drafts), func(d *draft) bool { return !d.getsDocument() })
}

// write makes the document, and checks it while it has no references, which would put off the kind's own checks.
func (d *draft) write(c *converter, reader resource.Reader) error {
	if len(resource.PasswordsIn(d.id)) > 0 {
		return leftOut("its URL holds a password or a token, and would be the document's import id")
	}
	spec := c.spec(d.attributes)
	d.attributes, d.secrets = nil, c.packSecrets()
	for _, path := range c.withheld {
		// Argo CD replaces a cluster's config whole.
		if d.kind.Name == "argocd.Cluster" && strings.HasPrefix(path, "config") && !c.live {
			return leftOut("its " + path + " holds a secret, and is no secret field; give an exec plugin its secrets in env")
		}
	}
	if len(c.withheld) > 0 {
		d.note("these fields stay on the server and out of the document, as each may hold a secret: spec." + strings.Join(c.withheld, ", spec."))
	}
	if len(c.unknown) > 0 {
		d.note("these fields stay on the server and out of the document, as Muster has no such property: " + strings.Join(c.unknown, ", "))
	}
	doc := resource.Document{Kind: d.kind.Name, Name: d.name, Connection: d.connection, OnDrift: resource.Report, Import: d.id, Spec: encode.JSON(spec)}
	doc.AlreadySent = !c.live && (len(d.secrets) > 0 || hasUnreadable(d.kind.Name, spec))
	var err error
	if d.document, err = reader.ReadJSON(encode.JSON(doc)); err != nil {
		return leftOut("no valid document describes it: " + strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

// hasUnreadable is true of a spec with more than secrets that its server does not show.
func hasUnreadable(kind string, spec tree) bool {
	switch kind {
	case "argocd.Cluster":
		return spec["config"] != nil
	case "argocd.Repository", "argocd.RepositoryCredentials":
		return true
	}
	return spec["values"] != nil || spec["refresh"] != nil || spec["clusterMonitoringInput"] != nil || spec["projectMonitoringInput"] != nil
}

// linkAll gives the documents of drafts, with references to each other and to those of others.
func linkAll(drafts, others []*draft) []resource.Document {
	l, docs := newLinker(slices.Concat(drafts, others)), make([]resource.Document, len(drafts))
	for i, d := range drafts {
		var spec tree
		if docs[i] = d.document; decode(d.document.Spec, &spec) == nil {
			l.link(d, spec)
			docs[i].Spec = encode.JSON(spec)
		}
	}
	slices.SortFunc(docs, func(a, b resource.Document) int { return strings.Compare(string(a.Address()), string(b.Address())) })
	return docs
}
