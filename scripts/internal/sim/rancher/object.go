package rancher

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"
)

// Object is a JSON object.
type Object = map[string]any

func dig(o Object, path ...string) any {
	var value any = o
	for _, name := range path {
		parent, _ := value.(Object)
		value = parent[name]
	}
	return value
}

func text(o Object, path ...string) string {
	s, _ := dig(o, path...).(string)
	return s
}

func isTrue(o Object, path ...string) bool { return dig(o, path...) == true }

func items(o Object, path ...string) []any {
	list, _ := dig(o, path...).([]any)
	return list
}

func child(o Object, path ...string) Object {
	c, _ := dig(o, path...).(Object)
	return c
}

// ensure returns the object at path, making it if need be.
func ensure(o Object, path ...string) Object {
	for _, name := range path {
		if child(o, name) == nil {
			o[name] = Object{}
		}
		o = child(o, name)
	}
	return o
}

func clone(o Object) Object { return cloneValue(o).(Object) }

func cloneValue(value any) any {
	switch v := value.(type) {
	case Object:
		c := make(Object, len(v))
		for name, item := range v {
			c[name] = cloneValue(item)
		}
		return c
	case []any:
		c := make([]any, len(v))
		for i, item := range v {
			c[i] = cloneValue(item)
		}
		return c
	}
	return value
}

// marshal and unmarshal panic, as they are given only the package's own values and tests' literals.
func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("rancher stand-in: %w", err))
	}
	return data
}

func unmarshal[T any](data []byte) T {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		panic(fmt.Errorf("rancher stand-in: %w", err))
	}
	return value
}

// randomName draws from the alphabet of Kubernetes' generated names.
func randomName(length int) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	name := make([]byte, length)
	for i := range name {
		name[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(name)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
