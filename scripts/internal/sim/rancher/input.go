package rancher

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

type operation int

const (
	creating operation = iota
	updating
)

// read keeps what the schema lets this operation write, and drops the rest without a word.
func (s *Server) read(sc *schema, body Object, op operation) (Object, error) {
	result := Object{}
	for _, name := range slices.Sorted(maps.Keys(body)) {
		f := sc.fields[name]
		if !s.offers(sc, name) || op == creating && !f.Create || op == updating && !f.Update {
			continue
		}
		value, err := s.convert(sc.set, name, f.Type, body[name], op)
		if err != nil {
			return nil, err
		}
		if option, _ := value.(string); option != "" && f.Options != nil && !slices.Contains(f.Options, option) {
			return nil, invalid("InvalidOption", name, "")
		}
		if value != nil || f.Nullable && op == updating {
			result[name] = value
		}
	}
	if op == updating {
		return result, nil
	}
	for _, name := range slices.Sorted(maps.Keys(sc.fields)) {
		switch f := sc.fields[name]; {
		case !f.Create || result[name] != nil && result[name] != "":
		case f.Default != nil:
			result[name] = f.Default
		case f.Required:
			return nil, invalid("MissingRequired", name, "")
		}
	}
	return result, nil
}

func (s *Server) convert(set *schemaSet, name, fieldType string, value any, op operation) (any, error) {
	outer, element := splitType(fieldType)
	if value == nil || outer == "json" {
		return value, nil
	}
	if outer == "array" {
		list, ok := value.([]any)
		if !ok {
			return nil, nil
		}
		converted := make([]any, len(list))
		for i, item := range list {
			if item == nil {
				return nil, invalid("NotNullable", name, "Individual array values can not be null")
			}
			var err error
			if converted[i], err = s.convert(set, name, element, item, op); err != nil {
				return nil, err
			}
		}
		return converted, nil
	}
	if outer != "map" && set.types[outer] == nil {
		return convertScalar(name, outer, value)
	}
	object, ok := value.(Object)
	if !ok {
		return nil, invalid("InvalidFormat", name, "Value can not be converted to type %s", fieldType)
	}
	if outer != "map" {
		return s.read(set.types[outer], object, op)
	}
	converted := Object{}
	for key, item := range object {
		var err error
		if converted[key], err = s.convert(set, name, element, item, op); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func convertScalar(name, fieldType string, value any) (any, error) {
	written := strings.TrimSpace(fmt.Sprint(value))
	var problems []string
	switch fieldType {
	case "boolean":
		return slices.Contains([]string{"true", "t", "yes", "y"}, strings.ToLower(written)), nil
	case "int", "float", "intOrString":
		if n, err := strconv.ParseInt(written, 10, 64); err == nil {
			return n, nil
		}
		n, err := strconv.ParseFloat(written, 64)
		switch {
		case fieldType == "intOrString":
			return written, nil
		case err != nil:
			return nil, invalid("InvalidFormat", name, "%v", err)
		case fieldType == "int":
			return int64(n), nil
		}
		return n, nil
	case "dnsLabel":
		problems = validation.IsDNS1123Label(written)
	case "hostname":
		problems = validation.IsDNS1123Subdomain(written)
	}
	if written != "" && problems != nil {
		return nil, invalid("InvalidFormat", name, "invalid value %s: %s", written, strings.Join(problems, ","))
	}
	return written, nil
}

// merge lays a PUT over an object. Nested objects, and maps of them, merge key by key; the rest is replaced whole.
func merge(sc *schema, into, update Object, replace bool) {
	for name, value := range update {
		outer, element := splitType(sc.fields[name].Type)
		object, _ := value.(Object)
		switch {
		case value == nil:
			delete(into, name)
		case sc.set.types[outer] != nil:
			merge(sc.set.types[outer], ensure(into, name), object, replace)
		case outer == "map" && sc.set.types[element] != nil && len(object) > 0 && !replace:
			for key, item := range object {
				if item, ok := item.(Object); ok {
					merge(sc.set.types[element], ensure(into, name, key), item, false)
				} else {
					delete(child(into, name), key)
				}
			}
		default:
			into[name] = value
		}
	}
	if replace {
		maps.DeleteFunc(into, func(name string, _ any) bool {
			_, sent := update[name]
			return !sent && sc.fields[name] != nil && sc.fields[name].Update
		})
	}
}

const fieldPrefix = "field.cattle.io/"

// mergeMetadata replaces ordinary labels or annotations, and protects Rancher's own.
func mergeMetadata(old, sent Object) Object {
	merged := Object{}
	for key, value := range old {
		if strings.Contains(key, "cattle.io/") {
			merged[key] = value
		}
	}
	for key := range sent {
		if !strings.Contains(key, "cattle.io/") || strings.HasPrefix(key, fieldPrefix) && key != fieldPrefix+"creatorId" {
			merged[key] = text(sent, key)
		}
	}
	return merged
}

// checkMetadata refuses what Kubernetes would.
func checkMetadata(metadata Object) error {
	for _, part := range []string{"labels", "annotations"} {
		for key := range child(metadata, part) {
			problems, culprit := validation.IsQualifiedName(key), key
			if part == "annotations" {
				problems = validation.IsQualifiedName(strings.ToLower(key))
			} else if problems == nil {
				culprit = text(metadata, part, key)
				problems = validation.IsValidLabelValue(culprit)
			}
			if len(problems) > 0 {
				return invalid("Invalid", "", "metadata.%s: Invalid value: %q: %s", part, culprit, problems[0])
			}
		}
	}
	return nil
}
