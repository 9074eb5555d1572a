package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/shared/shell"
)

type terraformResource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []terraformInstance
}

type terraformInstance struct {
	IndexKey        any `json:"index_key"`
	Status, Deposed string
	// Provider is set where OpenTofu's provider has for_each.
	Provider   string
	Attributes json.RawMessage
	Sensitive  json.RawMessage `json:"sensitive_attributes"`
}

// terraform is OpenTofu too.
type terraform struct{}

func (terraform) name() string { return "Terraform" }

const (
	identifier  = `[\pL_][\pL\pN\pM_-]*`
	instanceKey = `\[(?:\d+|"(?:[^"\\\pC]|\\[^\pC])*")\]`
)

var (
	// An address goes into a configuration, so it must be one and no more.
	addressPattern  = regexp.MustCompile(`^(module\.` + identifier + `(` + instanceKey + `)?\.)*` + identifier + `\.` + identifier + `$`)
	keyPattern      = regexp.MustCompile(instanceKey)
	modulePattern   = regexp.MustCompile(`module\.(` + identifier + `(?:` + instanceKey + `)?)`)
	providerPattern = regexp.MustCompile(`^(.*?)provider(?:\["(?:[^"]*/)?([^"/]*)"\]|\.([\w-]+))\.?(.*)$`)
)

func readTerraform(version string, resources []terraformResource) (*State, error) {
	switch version {
	case "4":
	case "1", "2", "3":
		return nil, fmt.Errorf("it is a state of version %s, from before Terraform 0.12; let a later Terraform write it anew, as `terraform apply -refresh-only` does", version)
	default:
		return nil, fmt.Errorf("it is a Terraform state with %s, and this release of Muster reads version 4", versionOf(version))
	}
	state := &State{tool: terraform{}}
	for i, r := range resources {
		address := strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")
		switch {
		case r.Mode == "data" || r.Mode == "ephemeral":
			continue
		case r.Mode != "managed" || !addressPattern.MatchString(address):
			return nil, fmt.Errorf("its resource number %d has a mode, a module, a type or a name that Terraform never writes", i+1)
		}
		deposed := map[any]bool{}
		for _, instance := range r.Instances {
			switch instance.IndexKey.(type) {
			case nil, string, float64:
				deposed[instance.IndexKey] = deposed[instance.IndexKey] || instance.Deposed != ""
			default:
				return nil, fmt.Errorf("%s has an index_key that is neither text nor a number", address)
			}
		}
		for _, instance := range r.Instances {
			state.objects = append(state.objects, r.object(address, instance, deposed[instance.IndexKey]))
		}
	}
	return state, nil
}

func (r terraformResource) object(address string, instance terraformInstance, halfReplaced bool) *object {
	o := &object{address: address, typeName: r.Type, load: instance.load}
	o.provider, o.sort, _ = strings.Cut(r.Type, "_")
	o.sort = fold(o.sort)

	words := modulesIn(r.Module)
	_, isKeyed := instance.IndexKey.(string)
	// By custom these names say nothing, so a module's name or a key serves alone.
	if saysNothing := r.Name == "this" || r.Name == "main"; !saysNothing || len(words) == 0 && !isKeyed {
		words = append(words, r.Name)
	}
	switch key := instance.IndexKey.(type) {
	case string:
		o.address, words = address+"["+quoteHCL(key)+"]", append(words, key)
	case float64:
		index := strconv.Itoa(int(key))
		if o.address += "[" + index + "]"; len(r.Instances) > 1 {
			// A count of one is only a condition.
			words = append(words, index)
		}
	}
	o.names = []string{strings.Join(words, "-")}

	o.configuration = o.provider
	if parts := providerPattern.FindStringSubmatch(cmp.Or(instance.Provider, r.Provider)); parts != nil {
		o.configuration = strings.TrimSuffix(parts[1]+parts[2]+parts[3]+"."+parts[4], ".")
		o.alias = strings.Join(append(modulesIn(parts[1]), parts[4]), "-")
	}

	switch {
	case halfReplaced:
		o.unfit = "Terraform is replacing it, and has yet to destroy the old object; finish that with an apply"
	case instance.Status == "tainted":
		o.unfit = "it is tainted, so Terraform means to replace it; apply that, or untaint it"
	}
	return o
}

func modulesIn(path string) (names []string) {
	for _, match := range modulePattern.FindAllStringSubmatch(path, -1) {
		names = append(names, match[1])
	}
	return names
}

// quoteHCL writes a key as Terraform does in an address.
func quoteHCL(key string) string {
	var quoted strings.Builder
	for _, r := range strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", "$${", "%{", "%%{").Replace(key) {
		if unicode.IsPrint(r) {
			quoted.WriteRune(r)
		} else {
			fmt.Fprintf(&quoted, `\U%08x`, r)
		}
	}
	return `"` + quoted.String() + `"`
}

// pathStep is an attribute's name, or a typed index such as {"value": 0, "type": "number"}.
type pathStep struct{ Value any }

// load gives the same tree twice: a state does not say what was asked for.
func (instance terraformInstance) load() (inputs, outputs tree, err error) {
	var paths [][]pathStep
	if decode(instance.Attributes, &inputs) != nil || inputs == nil {
		return nil, nil, errors.New("the state holds no attributes for it that can be read; let Terraform write it anew, as `terraform apply -refresh-only` does")
	}
	if instance.Sensitive != nil && decode(instance.Sensitive, &paths) != nil {
		return nil, nil, errors.New("the state's list of its sensitive attributes cannot be read")
	}
	for _, path := range paths {
		markAt(inputs, path)
	}
	return inputs, inputs, nil
}

// markAt marks all of a value in which the path leads nowhere, as it does into a set.
func markAt(value any, path []pathStep) any {
	if len(path) == 0 {
		return mark(value)
	}
	step := path[0].Value
	if typed, is := step.(tree); is {
		step = typed["value"]
	}
	number, _ := step.(json.Number)
	index, err := number.Int64()
	switch value := value.(type) {
	case tree:
		if key, isKey := step.(string); isKey {
			if child, found := value[key]; found {
				value[key] = markAt(child, path[1:])
			}
			return value
		}
	case []any:
		if err == nil {
			if index >= 0 && index < int64(len(value)) {
				value[index] = markAt(value[index], path[1:])
			}
			return value
		}
	}
	return mark(value)
}

// forget writes a removed block only for a resource whose instances all moved, as a block names no instance.
func (terraform) forget(objects []*object) (files []File, notes []Note) {
	stays, moves := map[string]bool{}, map[string][]string{}
	for _, o := range objects {
		if block := keyPattern.ReplaceAllString(o.address, ""); o.moved {
			moves[block] = append(moves[block], o.address)
		} else {
			stays[block] = true
		}
	}
	var blocks, commands strings.Builder
	var addresses []string
	for _, block := range keysOf(moves) {
		if addresses = append(addresses, moves[block]...); stays[block] {
			notes = append(notes, Note{block, "has no removed block, as some of its instances stay; take the others out of its count or for_each, and run " + ForgetScript})
			continue
		}
		fmt.Fprintf(&blocks, "\nremoved {\n  from = %s\n  lifecycle {\n    destroy = false\n  }\n}\n", block)
	}
	// One command writes the state once, and a hundred addresses fit any command line.
	for some := range slices.Chunk(addresses, 100) {
		commands.WriteString("\n\"${1:-terraform}\" state rm")
		for _, address := range some {
			commands.WriteString(" \\\n  " + shell.Quote(address))
		}
		commands.WriteString("\n")
	}
	return []File{
		{RemovedBlocks, "# Put this beside the configuration, and delete the blocks of the resources that it names.\n# An apply then forgets them, and destroys nothing.\n" + blocks.String()},
		{ForgetScript, "#!/bin/sh\n# Makes Terraform forget what Muster has taken over, in place of " + RemovedBlocks + ".\n# For OpenTofu: sh " + ForgetScript + " tofu\nset -e\n" + commands.String()},
	}, notes
}
