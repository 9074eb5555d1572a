package rancher

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

const nameDefault = " (spec.name defaults to the document's name)"

func checkLabelName(_ resource.Document, want api.Object) error {
	name := want.Text("name")
	if name == "" || len(validation.IsDNS1123Label(name)) == 0 {
		return nil
	}
	return resource.Problem{Field: "spec.name", Cause: fmt.Sprintf(
		"%q will not do in Rancher: use up to 63 lower-case letters, digits and dashes%s", name, nameDefault)}
}

func checkKubernetesNames(want api.Object, fields ...string) error {
	var problems resource.Problems
	for _, field := range fields {
		if name := want.Text(field); want[field] != nil && validation.IsDNS1123Subdomain(name) != nil {
			problems = append(problems, resource.Problem{Field: "spec." + field, Cause: fmt.Sprintf(
				"%q will not do in Kubernetes: use lower-case letters, digits, dashes and dots%s", name, map[string]string{"name": nameDefault}[field])})
		}
	}
	return problems.Err()
}

// Rancher puts a binding's name in a label.
const longestStem = 54

// stemOf starts the name of an object that replaces one of the same name.
func stemOf(name string) string { return name[:min(len(name), longestStem)] + "-" }

var replacementSuffix = regexp.MustCompile(`^[0-9a-f]{6}$`)

// standsFor reports whether actual is a name that a replacement got in place of declared.
func standsFor(actual, declared string) bool {
	suffix, ok := strings.CutPrefix(actual, stemOf(declared))
	return ok && replacementSuffix.MatchString(suffix)
}
