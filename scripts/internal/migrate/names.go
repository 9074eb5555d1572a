package migrate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

var notInNames = regexp.MustCompile(`[^a-z0-9.]+`)

// slug leaves room in a name for a digest.
func slug(text string) string {
	text = strings.Trim(notInNames.ReplaceAllString(strings.ToLower(text), "-"), "-.")
	return strings.TrimRight(text[:min(len(text), resource.MaxNameLength-9)], "-.")
}

// nameAll gives each draft the first of its names that no other could have, and else adds a
// digest of where it came from. So no name depends on the order of a state or a list.
func nameAll(drafts []*draft, prefix string, taken map[resource.Address]bool) {
	wanted := map[resource.Address]int{}
	for _, d := range drafts {
		own := map[string]bool{}
		for i, name := range d.names {
			if d.names[i] = slug(prefix + name); !own[d.names[i]] {
				own[d.names[i]] = true
				wanted[resource.AddressOf(d.kind.Name, d.names[i])]++
			}
		}
	}
	for _, d := range drafts {
		for _, name := range d.names {
			if address := resource.AddressOf(d.kind.Name, name); name != "" && wanted[address] == 1 && !taken[address] {
				d.name = cmp.Or(d.name, name)
			}
		}
		d.name = cmp.Or(d.name, strings.TrimPrefix(d.names[0]+"-"+encode.Digest(d.origin)[:8], "-"))
	}
}
