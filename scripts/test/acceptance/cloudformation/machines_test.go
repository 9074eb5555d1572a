package cloudformation_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/rancher/api"
)

func TestARollbackDestroysOnlyTheMachinesThatItsUpdateAdded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, credential := w.Rancher.Call(http.MethodPost, "/v3/cloudcredentials", rancher.Object{"name": "aws", "amazonec2credentialConfig": rancher.Object{"accessKey": "a", "secretKey": "b"}})
	with := func(groups string) string {
		return "kind: rancher.Cluster\nname: eks\nspec: {eksConfigV2: {cloudCredentialId: '" + api.Object(credential).ID() + "', region: r, kubernetesVersion: '1.33', nodeGroups: " + groups + "}}"
	}
	r := w.inStack("eks")
	id := r.succeeds(r.create(with("[{name: a}]"))).Data["id"]
	wantGroups := func(want string) {
		t.Helper()
		var got string
		for _, group := range api.Object(w.Rancher.Object("cluster", id)).Objects("eksConfig", "nodeGroups") {
			got += group.Text("nodegroupName")
		}
		if got != want {
			t.Errorf("the groups are %q, want %q", got, want)
		}
	}

	r.succeeds(r.update(with("[{name: a}, {name: b}]")))
	r.succeeds(r.update(with("[{name: a}]")))
	wantGroups("a")

	w.Rancher.Edit("cluster", id, func(o rancher.Object) {
		config := api.Object(o).Object("eksConfig")
		config["nodeGroups"] = append(config["nodeGroups"].([]any), rancher.Object{"nodegroupName": "x"})
	})
	r.fails(r.update(with("[{name: a}, {name: c}]")), "held for replaceMachines")
	r.succeeds(r.update(with("[{name: a}]")))
	wantGroups("ax")
	w.Settle()
	if asked := w.Outcomes("rancher.Cluster/eks", events.ActionNeeded); !strings.Contains(asked[len(asked)-1].Message, "the rollback left") {
		t.Errorf("nobody is told what stays: %s", asked[len(asked)-1].Message)
	}
}
