package fleet

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

func TestFillingAPattern(t *testing.T) {
	facts := Facts{Name: "shop", Account: "111122223333", Tags + "env": "prod", Tags + "Cost Center": "{region}", Labels + "example.com/site": "ams", Tags + "empty": ""}
	for pattern, want := range map[string]string{
		"{name}-{tags.env}":              "shop-prod",
		"{ Name }{ACCOUNT}":              "shop111122223333",
		"{labels.example.com/site}":      "ams",
		"{tags.Cost Center}":             "{region}",
		`{{name}} {{ .name }} \{name}`:   "{{name}} {{ .name }} {name}",
		`{"a": {"b": 1}} {} ${HOME} {1}`: `{"a": {"b": 1}} {} ${HOME} {1}`,
		"{tags.Env}":                     "error: {tags.Env} has no value",
		"{tags.empty}":                   "error: {tags.empty} has no value",
		"{vpc_id}":                       "error: {vpcId} has no value",
		"{tags.}":                        "error: unknown placeholder {tags.}",
		"{tags}":                         "error: unknown placeholder {tags}",
		"{name.first}":                   "error: unknown placeholder {name.first}",
		"${name}":                        "error: ${name} is ambiguous",
	} {
		got, err := facts.Fill(pattern, nil)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}

func TestAnAnnotationKeepsAnyTagWholeAndALabelFitsIt(t *testing.T) {
	naming := Naming{Labels: map[string]string{"a": "x-{tags.t}-{tags.t}"}, Annotations: map[string]string{"a": "{tags.t}"}}
	tags := rapid.StringMatching(`[a-zÅ日 _.:/=+@{}\\-]{0,45}a[a-z _.{}]{0,45}`)
	for seed := range 300 {
		tag := tags.Example(seed)
		filled, err := naming.Fill(Facts{Tags + "t": tag}, Naming{}, nil)
		if err != nil || filled.Annotations["a"] != tag || len(validation.IsValidLabelValue(filled.Labels["a"])) > 0 {
			t.Errorf("the tag %q gives %v, %v", tag, filled, err)
		}
	}
}
