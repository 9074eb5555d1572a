package argocd

import (
	"cmp"
	"slices"

	"github.com/muster/muster/shared/encode"
)

// orderless names the lists whose order means nothing to Argo CD. Terraform holds them as
// sets, and sends them in another order than its state shows.
var orderless = []string{
	"destinations", "sourceNamespaces", "signatureKeys", "roles", "syncWindows", "ignore",
	"clusterResourceWhitelist", "clusterResourceBlacklist", "namespaceResourceWhitelist", "namespaceResourceBlacklist",
	"jsonPointers", "jqPathExpressions", "managedFieldsManagers", "info", "images", "values", "parameters", "fileParameters", "tlas", "env",
}

// lastWins names those of them in which items of one name must keep their order.
var lastWins = []string{"parameters", "fileParameters", "tlas", "env"}

// inOneOrder sorts the orderless lists in a field, but not in a user's own data.
func inOneOrder(name string, value any) any {
	if name == "valuesObject" || name == "elements" || name == "input" {
		return value
	}
	value = mapInside(value, inOneOrder)
	if items, isList := value.([]any); isList && slices.Contains(orderless, name) {
		key := func(item any) string {
			if object, isObject := item.(tree); isObject && slices.Contains(lastWins, name) {
				return textAt(object, "name")
			}
			return string(encode.JSON(item))
		}
		slices.SortStableFunc(items, func(a, b any) int { return cmp.Compare(key(a), key(b)) })
	}
	return value
}
