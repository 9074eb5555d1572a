package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/shared/shell"
)

type pulumiDeployment struct {
	Resources         []pulumiResource
	PendingOperations []struct{ Resource struct{ URN string } } `json:"pending_operations"`
}

type pulumiResource struct {
	URN, ID, Type, Parent, Provider, DeletedWith                 string
	Custom, Delete, External, Protect, PendingReplacement, Taint bool
	Dependencies, InitErrors                                     []string
	Inputs, Outputs                                              json.RawMessage
}

// pulumi holds the stack's resources, each after those that it depends on.
type pulumi struct{ resources []pulumiResource }

func (pulumi) name() string { return "Pulumi" }

// An object with this key and this value is a secret.
const (
	signatureKey    = "4dabf18193072939515e22adb298388d"
	secretSignature = "1b47061264138c4ac30d75fd1eb44270"
)

var errCiphertext = errors.New("its secrets are encrypted; pipe `pulumi stack export --show-secrets` to this command")

// A default provider's name ends in its version, and sometimes in where it came from.
var defaultProvider = regexp.MustCompile(`^default(_\d.*|_github_.*)?$`)

func readPulumi(version string, deployment *pulumiDeployment) (*State, error) {
	if version != "3" && version != "4" {
		return nil, fmt.Errorf("it is a Pulumi stack with %s, and this release of Muster reads versions 3 and 4", versionOf(version))
	}
	if deployment == nil {
		deployment = &pulumiDeployment{}
	}
	unfinished := map[string]bool{}
	for _, operation := range deployment.PendingOperations {
		unfinished[operation.Resource.URN] = true
	}
	for _, r := range deployment.Resources {
		unfinished[r.URN] = unfinished[r.URN] || r.Delete || r.PendingReplacement
	}
	state, paths := &State{tool: pulumi{deployment.Resources}}, map[string]string{}
	for i, r := range deployment.Resources {
		name := nameIn(r.URN)
		if name == "" {
			return nil, fmt.Errorf("its resource number %d has no URN", i+1)
		}
		if r.Type != "pulumi:pulumi:Stack" {
			paths[r.URN] = strings.TrimPrefix(paths[r.Parent]+"-"+name, "-")
		}
		if !r.Custom || r.External || strings.HasPrefix(r.Type, "pulumi:") {
			continue
		}
		o := &object{address: r.URN, typeName: r.Type, names: []string{name, paths[r.URN]}, load: r.load}
		o.provider, o.sort = splitToken(r.Type)
		// A reference to a provider is its URN and its id.
		o.configuration = o.provider
		if alias := nameIn(r.Provider[:max(0, strings.LastIndex(r.Provider, "::"))]); alias != "" && !defaultProvider.MatchString(alias) {
			o.configuration, o.alias = o.provider+"."+alias, alias
		}
		switch {
		case unfinished[r.URN]:
			o.unfit = "an update of it did not finish; run pulumi refresh and pulumi up"
		case r.Taint || len(r.InitErrors) > 0:
			o.unfit = "it is tainted or never became ready, so Pulumi means to change it; run pulumi up"
		}
		state.objects = append(state.objects, o)
	}
	return state, nil
}

// nameIn gives the end of urn:pulumi:STACK::PROJECT::TYPE::NAME.
func nameIn(urn string) string {
	if parts := strings.SplitN(urn, "::", 4); len(parts) == 4 && strings.HasPrefix(urn, "urn:pulumi:") {
		return parts[3]
	}
	return ""
}

// splitToken reads a type such as rancher2:index/clusterV2:ClusterV2 or aws:cloudhsmv2/hsm:Hsm.
func splitToken(token string) (provider, sort string) {
	provider, rest, _ := strings.Cut(token, ":")
	module, name, _ := strings.Cut(rest, ":")
	if module, _, _ = strings.Cut(module, "/"); module == "index" || module == "core" {
		module = ""
	}
	return provider, fold(module + name)
}

func (r pulumiResource) load() (inputs, outputs tree, err error) {
	var asked, reported any
	if r.Inputs != nil && decode(r.Inputs, &asked) != nil || r.Outputs != nil && decode(r.Outputs, &reported) != nil {
		return nil, nil, errors.New("its inputs or outputs cannot be read")
	}
	outputs, _ = unwrapSecrets(reported, new(error)).(tree)
	inputs, _ = unwrapSecrets(asked, &err).(tree)
	if outputs == nil {
		outputs = tree{}
	}
	// Pulumi makes up a name that the program does not give.
	if outputs["id"] = r.ID; inputs != nil && inputs["name"] == nil {
		inputs["name"] = outputs["name"]
	}
	return inputs, outputs, err
}

// unwrapSecrets puts sensitive texts in place of Pulumi's wrappers, and drops its notes to itself.
func unwrapSecrets(value any, unreadable *error) any {
	object, _ := value.(tree)
	if object[signatureKey] == secretSignature {
		var plain any
		if object["ciphertext"] != nil {
			*unreadable = errCiphertext
		} else if decode([]byte(textOf(object["plaintext"])), &plain) != nil {
			*unreadable = cmp.Or(*unreadable, errors.New("one of its secrets is damaged; export the stack again"))
		}
		return mark(unwrapSecrets(plain, unreadable))
	}
	for _, key := range []string{"__defaults", "__meta", "__inputs", "__pulumi_raw_state_delta"} {
		delete(object, key)
	}
	return mapChildren(value, func(_ string, child any) any { return unwrapSecrets(child, unreadable) })
}

// forget deletes dependants first, as Pulumi demands. What a resource that stays depends on comes last, as it is refused for now.
func (p pulumi) forget(objects []*object) (files []File, notes []Note) {
	moved := map[string]bool{}
	for _, o := range objects {
		moved[o.address] = o.moved
	}
	var now, later strings.Builder
	heldBy := map[string]string{}
	for _, r := range slices.Backward(p.resources) {
		holder := heldBy[r.URN]
		if !moved[r.URN] {
			holder = r.URN
		}
		for _, urn := range append([]string{r.Parent, r.DeletedWith}, r.Dependencies...) {
			if holder != "" && heldBy[urn] == "" {
				heldBy[urn] = holder
			}
		}
		if !moved[r.URN] {
			continue
		}
		words := []string{"pulumi", "state", "delete", "--yes", r.URN}
		if r.Protect {
			words = slices.Insert(words, 4, "--force")
		}
		if holder == "" {
			now.WriteString(shell.Command(words...) + "\n")
			continue
		}
		later.WriteString(shell.Command(words...) + "\n")
		notes = append(notes, Note{r.URN, "Pulumi will not forget it while " + holder + " depends on it; give that one plain values, and run pulumi up first"})
	}
	script := "#!/bin/sh\n# Makes Pulumi forget what Muster has taken over. It destroys nothing.\n# Take the same resources out of the program before the next pulumi up.\nset -e\n\n" + now.String()
	if later.Len() > 0 {
		script += "\n# Resources that stay depend on these. See " + ReportFile + ".\n" + later.String()
	}
	return []File{{ForgetScript, script}}, notes
}
