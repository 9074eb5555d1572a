package resource

import "encoding/json"

// Shape is the sort of value that a Type takes.
type Shape string

// The shapes of values.
const (
	String  Shape = "string"
	Integer Shape = "integer"
	Number  Shape = "number"
	Boolean Shape = "boolean"
	Object  Shape = "object" // named Fields
	Map     Shape = "map"    // users' own keys, each holding an Elem
	List    Shape = "list"
	JSON    Shape = "json" // free-form
	// SecretText takes only a Secret or a secret output. As an output it is
	// the secret's ARN.
	SecretText Shape = "secret"
	// Embedded is a whole document inside a template.
	Embedded Shape = "document"
)

// Type describes the values that a property takes.
type Type struct {
	Shape  Shape
	Fields []Field  // of an Object
	Elem   *Type    // of a Map or a List
	Enum   []string // of a String; matched whatever the case
	// Sealed marks a secret output that no document may refer to.
	Sealed bool
	// Hidden marks a value that is stored and compared, but may hold a password and is never printed.
	Hidden bool
	// OneOrMore lets a List take a lone value for a list of one.
	OneOrMore bool
	// StoredBare has a List of one stored as its lone value, as it was before it could be a list.
	StoredBare bool
	// Kinds are those that an Embedded may have.
	Kinds Kinds
	// MayHoldCredentials marks an environment, as a Map, or a command's arguments, as a
	// List. Their items that look like credentials are Hidden.
	MayHoldCredentials bool
}

// Field is one property of an Object.
type Field struct {
	Name string
	Doc  string
	Type *Type
	// Aliases are other tools' names for it, which a document may use.
	Aliases []string
	// Required is not demanded of an import or a look-up.
	Required bool
	// Switch marks a block that means something even when it is empty.
	Switch bool
	// Selector marks a property that narrows, so that leaving it out means everything.
	Selector bool
}

// Kind is what can be known of a kind without calling anything.
type Kind struct {
	Name string // such as argocd.Cluster
	Doc  string
	// ConnectionSystem is the sort of connection it uses: aws, argocd, rancher or none.
	ConnectionSystem string
	Spec             *Type
	Outputs          *Type
	// Members holds the beginnings of the addresses of the resources that one of this kind makes and owns.
	Members []string
	// NamesItself says that spec.name means nothing, so that Muster picks one.
	NamesItself bool
	// Check adds the kind's own rules to those of Spec, and may be nil. It is
	// given a normalised document whose references are all resolved, so one with
	// references is checked only in its run. It reports with Problem or Problems.
	Check func(Document) error

	// Rotatable, if set, reports whether Muster makes credentials for a document, which may hold references.
	Rotatable func(Document) bool
	// Teams is how far a team can be confined to its own objects of the kind.
	Teams TeamUse
	// ClusterLabels, on a kind of cluster, reads its labels from its outputs. Offered is false of one that no team may use.
	ClusterLabels func(outputs json.RawMessage) (labels map[string]string, offered bool)
	// Inventoried has drift --unmanaged list the objects that nobody declared.
	Inventoried bool
	// Revocable says that another resource may remove the objects that nobody declared.
	Revocable bool
	// Twin, if set, is the object of another kind that comes with each of this one.
	Twin Twin
}

// TeamUse is what a team may do with a kind, if its rules list it.
type TeamUse int

// The uses.
const (
	NotForTeams TeamUse = iota
	TeamsLookUp
	TeamsWrite
)

// Twin is a kind, and the output that holds the id of an object of it.
type Twin struct{ Kind, Output string }

// Kinds finds a kind by its name, whatever the case.
type Kinds interface {
	Kind(name string) (Kind, bool)
	Names() []string
}
