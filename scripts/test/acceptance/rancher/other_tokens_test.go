package rancher_test

import (
	"net/http"
	"strings"
	"testing"

	sim "github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/state"
)

func TestAnotherUsersTokenIsMadeRenewedAndRevoked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const address, spec = "CustomUserToken/ci", "username: robot, password: $one"
	s.fails(address, spec, `no local user "robot"`)
	robot := s.make("/v3/users", sim.Object{"username": "robot", "password": password})
	s.fails(address, "username: robot, password: $two", "refused the login of robot")
	holdsOne := func(user string) string {
		t.Helper()
		token := s.Secret(s.Output(at(address), "token"))
		if all := s.where("token", "description", "[muster"); len(all) != 1 || all[0]["userId"] != user || !s.works(token) {
			t.Fatalf("the tokens are %v, want the stored one of %s alone", all, user)
		}
		return token
	}
	s.ready(address, spec)
	first := holdsOne(robot)

	s.Rancher.AgeToken(first, 70*day)
	s.undrifted(address)
	if holdsOne(robot) == first {
		t.Error("the token was not renewed")
	}
	s.Rancher.Remove("token", s.Output(at(address), "id"))
	s.drifted(address, "(object)")
	s.ready(address, spec, "onDrift: repair")

	other := s.make("/v3/users", sim.Object{"username": "other", "password": otherPassword})
	s.ready(address, "username: other, password: $two")
	s.keepsSecret(holdsOne(other), address)
	s.keepsSecret(otherPassword, address)

	s.byHand(http.MethodPost, "/v3/users/"+other+"?action=setpassword", sim.Object{"newPassword": "one that Muster lacks"})
	s.Delete(at(address))
	s.settled(address, state.Deleted)
	if left := s.where("token", "description", "[muster"); len(left)+len(s.secretOutputs()) > 0 {
		t.Errorf("the delete left %v and %v", left, s.secretOutputs())
	}
}

func TestAConnectionsExtTokenIsRenewed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	old := s.Rancher.AddExtToken()
	s.connectAs(old, true)
	if writes := s.writesOf(func() { s.sweep() }); len(writes) > 0 {
		t.Errorf("a fresh token was renewed: %v", writes)
	}
	s.Rancher.AgeToken(old, 70*day)
	if s.sweep(); s.ownToken() == old || !strings.HasPrefix(s.ownToken(), "ext/") || !s.works(old) {
		t.Error("want a new ext/ token, and the old one until the next sweep")
	}
	if s.sweep(); len(s.Rancher.Objects(sim.ExtToken)) != 1 || !s.works(s.ownToken()) {
		t.Errorf("%d tokens, want the stored one alone", len(s.Rancher.Objects(sim.ExtToken)))
	}
	s.keepsSecret(s.ownToken())
}
