package rancher

import "github.com/muster/muster/shared/rancher/property"

// Reported names the properties of a kind that a document may hold, and that Rancher only reports.
func Reported(kind string) []string {
	for _, r := range rows() {
		if r.kind() == kind {
			return r.properties().With(property.Reported).Names()
		}
	}
	return nil
}
