package appset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	template "github.com/DataDog/datadog-agent/pkg/template/text"

	"github.com/Masterminds/sprig/v3"
	"github.com/valyala/fasttemplate"
	"sigs.k8s.io/yaml"
)

// params is one set of a generator's parameters: flat text, or any JSON under goTemplate.
type params = map[string]any

// errUnreadable says that the controller may make more of a template than Muster can.
var errUnreadable = errors.New("the template cannot be followed")

// renderer fills in one set's templates, in the style that the set has chosen.
// Its engine is text/template without method calls, which would keep the linker from
// dropping unused code and so add 10 MB to a function.
type renderer struct {
	goTemplate bool
	options    []string
	parsed     map[string]*template.Template
}

var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	// As in Argo CD, a template reaches neither the environment nor the network.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	all["normalize"] = normalize
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"] = func(text string) (object map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &object)
		return object, err
	}
	all["fromYamlArray"] = func(text string) (list []any, err error) {
		err = yaml.Unmarshal([]byte(text), &list)
		return list, err
	}
	return all
})

var notInDNSName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^-a-z0-9.]`) })

func normalize(name string) string {
	name = notInDNSName().ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

func (r renderer) render(text string, p params, moreOptions ...string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !r.goTemplate {
		return fasttemplate.ExecuteFuncStringWithErr(text, "{{", "}}", func(w io.Writer, tag string) (int, error) {
			value, known := p[strings.TrimSpace(tag)].(string)
			if !known {
				value = "{{" + tag + "}}"
			}
			return io.WriteString(w, value)
		})
	}
	t, err := r.parse(text, slices.Concat(r.options, moreOptions))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	if err = t.Execute(&out, p); err != nil && strings.Contains(err.Error(), "can't evaluate field") {
		return "", errUnreadable // it may be a method
	}
	return out.String(), err
}

func (r renderer) parse(text string, options []string) (*template.Template, error) {
	key := fmt.Sprint(options, text)
	if t, ok := r.parsed[key]; ok {
		return t, nil
	}
	for _, option := range options {
		// text/template panics on any other.
		if !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option) {
			return nil, errUnreadable
		}
	}
	t, err := template.New("").Funcs(functions()).Option(options...).Parse(text)
	if err != nil {
		return nil, errUnreadable
	}
	r.parsed[key] = t
	return t, nil
}

// interpolate fills the first generator's parameters into the second of a matrix.
func (r renderer) interpolate(g generator, p params) (filled generator, err error) {
	var tree any
	if text := encode(g); !strings.Contains(text, "{{") {
		return g, nil
	} else if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return g, err
	}
	var fill func(node any, inValues bool) any
	fill = func(node any, inValues bool) any {
		switch node := node.(type) {
		case string:
			if inValues {
				// Values may name their own generator's parameters, which come later.
				if text, missing := r.render(node, p, "missingkey=error"); missing == nil {
					return text
				}
				return node
			}
			text, renderErr := r.render(node, p)
			err = errors.Join(err, renderErr)
			return text
		case []any:
			for i := range node {
				node[i] = fill(node[i], inValues)
			}
		case map[string]any:
			object := map[string]any{}
			for key, value := range node {
				filledKey, _ := fill(key, false).(string)
				object[filledKey] = fill(value, key == "Values")
			}
			return object
		}
		return node
	}
	text := encode(fill(tree, false))
	err = errors.Join(err, json.Unmarshal([]byte(text), &filled))
	return filled, err
}

// encode is for values that came from JSON.
func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
