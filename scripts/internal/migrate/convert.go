package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// converter makes one spec of a resource's attributes, led by the kind's type.
type converter struct {
	credentials
	fields fieldIndex
	kind   resource.Kind
	// live is true of what a server gave, which is in Muster's own terms and has no secrets.
	live bool
	// secretName is where the resource's secrets go.
	secretName string

	secrets []secretField
	// withheld lists the paths of the values that may not be written down, and unknown those that Muster has no property for.
	withheld, unknown []string
}

// secretField is a secret, and the reference that stands for it in the spec.
type secretField struct {
	value     string
	reference *resource.Secret
}

// place is where a value stands.
type place struct {
	path string
	// name is that of the nearest property, or of the kind.
	name string
	// inList is true below a list that is written whole, where a default that is left out would be erased.
	inList bool
	hidden bool
}

func (at place) below(key string) place {
	at.path = strings.TrimPrefix(at.path+"."+key, ".")
	return at
}

// ignored lists attributes that belong to the provider and not to the object.
var ignored = []string{"id", "timeouts", "resourceVersion", "uuid", "jwtTokens"}

func (c *converter) spec(attributes tree) tree {
	system, kind, _ := strings.Cut(c.kind.Name, ".")
	metadata, isOwn := attributes, property.IsSystemKey
	if system == "argocd" {
		metadata, isOwn = blockOf(get(attributes, "metadata")), isArgoCDsKey
	}
	for _, name := range []string{"labels", "annotations"} {
		maps.DeleteFunc(blockOf(metadata[name]), func(key string, _ any) bool { return isOwn(key) })
	}
	spec := c.object(c.kind.Spec, attributes, place{name: kind})
	dropSecondIdentity(spec)
	return spec
}

func (c *converter) object(t *resource.Type, attributes tree, at place) tree {
	object := tree{}
	for _, key := range keysOf(attributes) {
		field, known := c.fields.find(t, key)
		value := attributes[key]
		if !known {
			c.noteUnknown(key, value, at)
			continue
		}
		if !c.live && c.kind.ConnectionSystem == "argocd" {
			field, value = c.asArgoCDHasIt(t, field, value)
		}
		if c.isUnset(at, field, value) {
			continue
		}
		inner := at.below(field.Name)
		inner.name, inner.hidden = field.Name, at.hidden || field.Type.Hidden
		if twin, has := c.fields.find(t, "secret_"+field.Name); has && !c.live && holdsSecrets(twin.Type) {
			var secret any
			if value, secret = c.partSecrets(field, twin, value); !isZero(secret) {
				set(object, twin.Name, c.value(twin.Type, secret, at.below(twin.Name)))
			}
		}
		if value = c.value(field.Type, value, inner); value != nil && (field.Switch || !isEmpty(value)) {
			object[field.Name] = value
		}
	}
	if c.inPair(object) {
		c.withhold(at)
		return nil
	}
	return object
}

func set(object tree, key string, value any) {
	if value != nil {
		object[key] = value
	}
}

func isEmpty(value any) bool {
	switch value.(type) {
	case tree, []any:
		return isZero(value)
	}
	return false
}

func holdsSecrets(t *resource.Type) bool {
	return t.Shape == resource.SecretText || t.Elem != nil && t.Elem.Shape == resource.SecretText
}

func (c *converter) noteUnknown(key string, value any, at place) {
	_, isOutput := c.fields.find(c.kind.Outputs, key)
	// The provider's own switch stands in for an empty clusters block.
	if !holdsNothing(value) && (!isOutput || at.path != "") && !hasFolded(ignored, key) && (at.name != "clusters" || key != "enabled") {
		c.unknown = append(c.unknown, at.below(key).path)
	}
}

// isUnset is true of a value that nobody need have asked for.
func (c *converter) isUnset(at place, field resource.Field, value any) bool {
	standard, zeroCounts := defaultOf(at.name, field.Name)
	_, isBlock := value.(tree)
	switch {
	case value == nil:
		return true
	case standard != "" && !at.inList && standard == fmt.Sprint(value):
		return true
	case !isZero(value), isBlock && field.Switch, c.live && c.kind.ConnectionSystem != "rancher":
		return false
	}
	return !zeroCounts && !field.Required || isEmpty(value) || value == "" || value == sensitive("")
}

// partSecrets is for a property that has a twin for secrets, as values has secretValues.
func (c *converter) partSecrets(field, twin resource.Field, value any) (open, secret any) {
	if field.Type.Shape == resource.JSON {
		value = parsed(value)
	}
	object, isObject := value.(tree)
	switch {
	case !c.inData(field.Name, value):
		return value, nil
	case !isObject:
		return nil, value
	}
	open, secret = c.split(object)
	if twin.Type.Shape == resource.SecretText {
		secret = string(encode.JSON(secret))
	}
	return open, secret
}

// parsed gives the object that a text of YAML holds, as Helm reads it. Any other value stays.
func parsed(value any) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	var object tree
	if raw, err := yaml.YAMLToJSON([]byte(text)); err != nil || decode(raw, &object) != nil {
		return value
	}
	return object
}

// value gives nil for what is left out.
func (c *converter) value(t *resource.Type, value any, at place) any {
	switch value {
	case nil:
		return nil
	case resource.Placeholder:
		return c.withhold(at)
	}
	switch t.Shape {
	case resource.SecretText:
		return c.secret(value, at)
	case resource.Object:
		return c.block(t, value, at)
	case resource.Map:
		return c.entries(t, value, at)
	case resource.List:
		return c.list(t, value, at)
	case resource.JSON:
		if c.kind.ConnectionSystem == "rancher" {
			value = parsed(value)
		}
		if c.inData(at.name, value) || holdsPlaceholder(value) {
			return c.withhold(at)
		}
		return value
	}
	// The providers hold some numbers as text, and the reader mends that only where Muster has a type.
	if number, err := strconv.ParseInt(textOf(value), 10, 64); err == nil && t.Shape == resource.Integer {
		return number
	}
	_, isMarked := value.(sensitive)
	if (isMarked || c.known[textOf(value)]) && !isIdentifier(at.name) && len(t.Enum) == 0 || c.inText(textOf(value), at.hidden) {
		return c.withhold(at)
	} else if isMarked {
		return textOf(value)
	}
	return value
}

func holdsPlaceholder(value any) bool {
	return strings.Contains(string(encode.JSON(value)), strconv.Quote(resource.Placeholder))
}

func (c *converter) withhold(at place) any {
	c.withheld = append(c.withheld, at.path)
	return nil
}

func (c *converter) block(t *resource.Type, value any, at place) any {
	attributes := blockOf(value)
	if text := textOf(value); text != "" && len(t.Fields) == 1 {
		attributes = tree{t.Fields[0].Name: value}
	}
	if items, _ := value.([]any); len(items) > 1 || attributes == nil {
		c.unknown = append(c.unknown, at.path)
		return nil
	}
	if object := c.object(t, attributes, at); object != nil {
		return object
	}
	return nil
}

func (c *converter) entries(t *resource.Type, value any, at place) any {
	given, entries := blockOf(value), tree{}
	if given == nil {
		c.unknown = append(c.unknown, at.path)
	}
	for _, key := range keysOf(given) {
		if t.Elem.Shape != resource.SecretText && c.inData(key, given[key]) {
			c.withhold(at.below(key))
		} else {
			set(entries, key, c.value(t.Elem, given[key], at.below(key)))
		}
	}
	return entries
}

// list is all or nothing: servers replace a list whole, so one with a gap would erase what is left out.
func (c *converter) list(t *resource.Type, value any, at place) any {
	given, isList := value.([]any)
	if !isList {
		given = []any{value}
	}
	withheld, unknown, secrets := len(c.withheld), len(c.unknown), len(c.secrets)
	inner, items := at, make([]any, 0, len(given))
	// Muster patches each pool by its name.
	inner.inList = at.inList || at.name != "machinePools"
	for i, item := range given {
		if t.MayHoldCredentials && resource.IsCredentialArgument(textOf(given[max(0, i-1)]), textOf(item)) {
			c.withhold(at)
		}
		if item == nil && t.Elem.Shape == resource.String {
			item = "" // the providers store an empty text in a list as null
		}
		if item = c.value(t.Elem, item, inner.below(strconv.Itoa(i))); item != nil {
			items = append(items, item)
		}
	}
	if len(c.withheld) == withheld && (len(c.unknown) == unknown || !inner.inList) {
		return items
	}
	if len(c.withheld) > withheld {
		c.withheld = append(c.withheld[:withheld], at.path)
	} else {
		c.unknown[unknown] += " (and with it all of " + at.path + ")"
	}
	c.secrets = c.secrets[:secrets]
	return nil
}

// largestSecret is what Secrets Manager holds, less the braces.
const largestSecret = 64<<10 - 2

func sizeInSecret(key, value string) int { return len(encode.JSON(key)) + len(encode.JSON(value)) + 2 }

func (c *converter) secret(given any, at place) any {
	value := textOf(given)
	if number, is := given.(json.Number); is {
		value = number.String()
	}
	if c.live || value == "" && !isZero(given) || !utf8.ValidString(value) || sizeInSecret(at.path, value) > largestSecret {
		return c.withhold(at)
	}
	reference := &resource.Secret{Key: at.path}
	c.secrets = append(c.secrets, secretField{value, reference})
	return reference
}

// packSecrets puts the resource's secrets into as few as will hold them, as each has a price.
func (c *converter) packSecrets() (packed []Secret) {
	room := 0
	for _, field := range c.secrets {
		size := sizeInSecret(field.reference.Key, field.value)
		if room -= size; room < 0 {
			name := c.secretName
			if len(packed) > 0 {
				name += "/" + strconv.Itoa(len(packed)+1)
			}
			packed, room = append(packed, Secret{Name: name, values: map[string]string{}}), largestSecret-size
		}
		last := &packed[len(packed)-1]
		last.Keys, last.values[field.reference.Key], field.reference.FromSecret = append(last.Keys, field.reference.Key), field.value, last.Name
	}
	return packed
}

// fieldIndex remembers which property each attribute is, as a state repeats them in every resource.
type fieldIndex map[fieldKey]resource.Field

type fieldKey struct {
	in        *resource.Type
	attribute string
}

// renamed lists the attributes whose properties have other names, and not just another number.
var renamed = map[string]string{"useandoperator": "andOperator", "bitbucketcloud": "bitbucket"}

// find allows for Terraform's singular blocks, and for the plurals that Pulumi makes of them.
func (index fieldIndex) find(t *resource.Type, attribute string) (resource.Field, bool) {
	field, seen := index[fieldKey{t, attribute}]
	if !seen {
		spellings := []string{
			attribute, renamed[fold(attribute)], attribute + "s", attribute + "es", strings.TrimSuffix(attribute, "y") + "ies",
			strings.TrimSuffix(attribute, "s"), strings.TrimSuffix(attribute, "es"), strings.TrimSuffix(attribute, "ies") + "y", strings.TrimSuffix(attribute, "ces") + "x",
		}
		if i := slices.IndexFunc(spellings, func(name string) bool { _, known := t.Field(name); return known }); i >= 0 {
			field, _ = t.Field(spellings[i])
		}
		index[fieldKey{t, attribute}] = field
	}
	return field, field.Type != nil
}
