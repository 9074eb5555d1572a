package property

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// Show gives what Read gave as a document would write it, without secrets,
// empty values, or Rancher's and Muster's own labels and annotations.
func (t Table) Show(have api.Object) api.Object {
	shown := api.Object{}
	for _, p := range t {
		if value := p.show(have[p.Name]); value != nil {
			shown[p.Name] = value
		}
	}
	return shown
}

func (p *Property) show(value any) any {
	var items []any
	switch entries := api.AsObject(value); {
	case value == nil || value == "" || p.isSecret() || p.Is(Sensitive):
		return nil
	case p.Shape != resource.Object && p.Shape != resource.Map && HoldsPassword(value):
		// A list goes whole: an update from one with a gap in it would erase the password.
		return nil
	case p.Shape == resource.Object:
		if shown := p.Fields.Show(entries); len(shown) > 0 {
			return shown
		}
		return nil
	case p.Key != "":
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			items = append(items, entries[key])
		}
	case p.Shape == resource.Map:
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(key string, entry any) bool { return p.Is(Metadata) && IsSystemKey(key) || HoldsPassword(entry) })
		if len(entries) > 0 {
			return entries
		}
		return nil
	case p.Shape == resource.List:
		items, _ = value.([]any)
	default:
		return value
	}
	if len(items) == 0 {
		return nil
	}
	items = slices.Clone(items)
	for i := 0; i < len(items) && p.Elem.Shape == resource.Object; i++ {
		items[i] = p.Elem.Fields.Show(api.AsObject(items[i]))
	}
	return items
}

// Hidden lists the text of what Show removes because it is, or may hold, a secret.
func (t Table) Hidden(have api.Object) (texts []string) {
	t.visit(have, nil, func(p *Property, path diff.Path, value any) {
		// Free-form YAML counts as a whole: its words, one by one, would blank out any message.
		if p.Shape != resource.SecretText && (!p.Is(Sensitive) || p.Name != path[len(path)-1]) {
			return
		}
		text, isText := value.(string)
		if !isText {
			text = string(encode.JSON(value))
		}
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil && p.Is(Base64) {
			texts = append(texts, string(plain))
		}
		texts = append(texts, text)
	})
	return append(texts, passwordsIn(have)...)
}

// IsSystemKey reports whether a label or an annotation is Rancher's, Kubernetes'
// or Muster's own. kubectl's copy of the last manifest can hold a secret's data.
func IsSystemKey(key string) bool {
	switch key {
	case provider.MarkKey, provider.HolderKey, "provider.cattle.io", "kubernetes.io/metadata.name", "kubectl.kubernetes.io/last-applied-configuration":
		return true
	}
	return strings.Contains(key, "cattle.io/") || strings.Contains(key, "rancher.io/")
}
