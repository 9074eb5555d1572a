package property

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// Change is one field that differs.
type Change struct {
	Path diff.Path
	// Fixed says that no update can make the change.
	Fixed      bool
	Difference events.Difference
}

// Compare lists the fields of want that have does not match, and those of once
// that want has dropped and have still holds. A secret's value is not compared.
func (t Table) Compare(want, have api.Object, once Outline) []Change {
	var changes []Change
	comparison{changes: &changes}.table(t, want, have, once)
	return changes
}

// Matches reports whether have holds all that want selects by. What is never shown
// does not select, as a look-up by it would reveal it.
func (t Table) Matches(want, have api.Object) bool {
	var changes []Change
	comparison{changes: &changes, blind: true}.table(t, want, have, nil)
	return len(changes) == 0
}

// Report puts changes in the form that users see.
func Report(changes []Change) []events.Difference {
	var report []events.Difference
	for _, c := range changes {
		report = append(report, c.Difference)
	}
	return report
}

// comparison is a place in a spec, with the flags that it inherits.
type comparison struct {
	changes *[]Change
	path    diff.Path
	flags   Flag
	// blind overlooks what is never shown.
	blind bool
}

func (c comparison) enter(key string, p *Property) comparison {
	c.path, c.flags = below(c.path, key), c.flags|p.Flags&(Fixed|Kept|Sensitive|Exact)
	return c
}

// stays reports whether removing a property from a document leaves its field alone.
func (p *Property) stays(inherited Flag) bool {
	return inherited&Kept != 0 || p.Is(Kept|Required|Choice) || p.Name == "name"
}

func (c comparison) table(t Table, want, have api.Object, once Outline) {
	for _, p := range t {
		_, wasSet := once[p.Name]
		switch {
		case p.Is(Local | Output | Reported):
		case want[p.Name] != nil:
			c.enter(p.Name, p).value(p, want[p.Name], have[p.Name], once[p.Name])
		case !wasSet && c.flags&Exact == 0, p.stays(c.flags):
		case p.Shape == resource.Map || p.Shape == resource.JSON && p.Is(Literal):
			c.enter(p.Name, p).value(p, nil, have[p.Name], once[p.Name])
		case p.Is(Literal):
			c.enter(p.Name, p).literal(p, nil, have[p.Name], nil)
		case !isBlank(have[p.Name]) || p.Shape == resource.SecretText:
			c.enter(p.Name, p).report(p, nil, have[p.Name])
		}
	}
}

func (c comparison) value(p *Property, want, have any, once Outline) {
	switch p.Shape {
	case resource.SecretText:
	case resource.Object:
		c.table(p.Fields, api.AsObject(want), api.AsObject(have), once)
	case resource.Map:
		c.entries(p.Elem, api.AsObject(want), api.AsObject(have), once)
	case resource.List:
		c.list(p, want, have, once)
	default:
		if p.Shape == resource.JSON && p.Is(Literal) {
			c.literal(p, want, have, once)
		} else if !covers(want, have) {
			c.report(p, want, have)
		}
	}
}

// literal compares a user's own text or YAML, where false overrides a default and a
// last newline matters. Objects go key by key, as others write in them too.
func (c comparison) literal(p *Property, want, have any, once Outline) {
	object := api.AsObject(want)
	if object == nil && (want != nil || len(once) == 0) {
		if !reflect.DeepEqual(want, have) {
			c.report(p, want, have)
		}
		return
	}
	for _, key := range keysOf(object, once) {
		if _, wasSet := once[key]; wasSet || object[key] != nil {
			c.enter(key, p).literal(p, object[key], api.AsObject(have)[key], once[key])
		}
	}
}

func keysOf(want api.Object, once Outline) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(once))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (c comparison) entries(elem *Property, want, have api.Object, once Outline) {
	for _, key := range keysOf(want, once) {
		switch at := c.enter(key, elem); {
		case (want[key] == nil) != (have[key] == nil):
			// The server may hide a secret; whether it is still there is the caller's to tell.
			if elem.Shape != resource.SecretText || want[key] == nil {
				at.report(elem, want[key], have[key])
			}
		case elem.Shape == resource.String && elem.Is(Literal):
			at.literal(elem, want[key], have[key], nil)
		case want[key] != nil:
			at.value(elem, want[key], have[key], once[key])
		}
	}
}

// A PUT replaces a list whole, so a list is one change.
func (c comparison) list(p *Property, want, have any, once Outline) {
	wanted, _ := want.([]any)
	had, _ := have.([]any)
	if p.Is(Unordered) {
		wanted, had, once = p.sorted(wanted), p.sorted(had), nil
	}
	var inside []Change
	for i := range min(len(wanted), len(had)) {
		comparison{changes: &inside, flags: c.flags | p.Elem.Flags, blind: c.blind}.value(p.Elem, wanted[i], had[i], once[strconv.Itoa(i)])
	}
	if len(inside) > 0 || len(wanted) != len(had) {
		c.report(p, want, have)
	}
}

// sorted orders a set, of text or of objects by their first field, without repeats.
func (p *Property) sorted(items []any) []any {
	key := func(item any) string {
		if p.Elem.Shape == resource.Object {
			return api.AsObject(item).Text(p.Elem.Fields[0].Name)
		}
		text, _ := item.(string)
		return text
	}
	items = slices.SortedFunc(slices.Values(items), func(a, b any) int { return strings.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b any) bool { return key(a) == key(b) })
}

func (c comparison) report(p *Property, want, have any) {
	if c.blind && (c.flags&Sensitive != 0 || HoldsPassword(want) && HoldsPassword(have)) {
		return
	}
	shown := func(value any) any {
		switch {
		case value == nil:
			return nil
		case p.Shape == resource.SecretText || c.flags&Sensitive != 0 || HoldsPassword(value):
			return resource.Placeholder
		case p.Elem == nil && p.Fields == nil:
			return value
		}
		return p.show(value)
	}
	difference := diff.Of(c.path.String(), shown(want), shown(have))
	*c.changes = append(*c.changes, Change{Path: c.path, Fixed: c.flags&Fixed != 0, Difference: difference})
}

// covers compares free-form values. Rancher leaves out what is blank, and adds
// keys of its own to objects.
func covers(want, have any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if !covers(value, api.AsObject(have)[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := have.([]any)
		return slices.EqualFunc(want, items, covers)
	case string:
		text, _ := have.(string)
		return strings.TrimSpace(want) == strings.TrimSpace(text)
	}
	return want == have || isBlank(want) && isBlank(have)
}

func isBlank(value any) bool {
	if object := api.AsObject(value); object != nil {
		for _, inner := range object {
			if !isBlank(inner) {
				return false
			}
		}
		return true
	}
	if items, ok := value.([]any); ok {
		return len(items) == 0
	}
	return value == nil || value == "" || value == false || value == 0.0
}
