package rancher

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

// principals is the kind Principal, which Rancher searches for and cannot list.
type principals struct{ engine }

func (k principals) find(ctx context.Context, v *view, q provider.Query) (found []provider.External, err error) {
	var want api.Object
	if err := q.DecodeSpec(&want); err != nil {
		return nil, err
	}
	name := strings.TrimSpace(cmp.Or(want.Text("name"), q.Name))
	if name == "" || q.ID != "" {
		return nil, failure.Finalf("a %s is found by its name: give spec.name and, for a group, spec.type", k.kind())
	}
	input := api.Object{"name": name, "principalType": cmp.Or(want.Text("type"), "user")}
	answer, err := v.client.Call(ctx, http.MethodPost, managementPlace(k.apiType, "").collection()+"?action=search", input)
	if err != nil {
		return nil, err
	}
	// A search goes by the start of a name, and "dev" must not give devops when there is a dev.
	matches := answer.Objects("data")
	exact := slices.DeleteFunc(slices.Clone(matches), func(p api.Object) bool {
		return !strings.EqualFold(p.Text("name"), name) && !strings.EqualFold(p.Text("loginName"), name)
	})
	if len(exact) > 0 || want.Is("exactMatch") {
		matches = exact
	}
	for _, principal := range matches {
		have := k.properties().Read(principal)
		found = append(found, provider.External{
			ID: principal.ID(), Name: have.Text("name"), Spec: encode.JSON(api.Object{"name": have["name"], "type": have["type"]}),
			Outputs: encode.JSON(k.outputs(managementPlace(k.apiType, principal.ID()), have)),
		})
	}
	return found, nil
}
