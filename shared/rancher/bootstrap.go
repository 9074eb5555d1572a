package rancher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// bootstrapID is claimed, so that a server has one Bootstrap.
const bootstrapID = "bootstrap"

// bootstraps is the kind Bootstrap.
type bootstraps struct{ engine }

type bootstrapObservation struct {
	refusal string
	// lockedOut says that the connection has no token that works.
	lockedOut bool
	serverURL string
	changes   []settingChange
	// revoked says that the token in the output is gone.
	revoked bool
}

type settingChange struct{ property, setting, want, have string }

func (k bootstraps) observe(ctx context.Context, v *view, s *subject) (seen bootstrapObservation, err error) {
	if seen.refusal = k.forbidden(s, s.Spec); seen.refusal != "" || s.Deleting {
		return seen, nil
	}
	if _, err := v.client.As("").Send(ctx, http.MethodGet, "/ping", nil); err != nil {
		if api.Status(err) != 0 || !failure.IsFinal(err) {
			err = failure.Busy(fmt.Errorf("the server is not up: %w", err), clusterWait)
		}
		return seen, err
	}
	seen.serverURL, seen.changes, err = settingChanges(ctx, v, s.Spec)
	if api.Status(err) == http.StatusUnauthorized && !v.sweep {
		return bootstrapObservation{lockedOut: true}, nil
	}
	if err == nil && s.Memory.Token.ID != "" {
		seen.revoked, err = isRevoked(ctx, v, s.Memory.Token.ID)
	}
	return seen, err
}

// isRevoked gives false unless the connection is the admin's, as nobody sees another user's tokens.
func isRevoked(ctx context.Context, v *view, tokenID string) (bool, error) {
	token, err := v.read(ctx, managementPlace("token", tokenID).path())
	if token != nil || err != nil && api.Status(err) != http.StatusForbidden {
		return token["enabled"] == false, err
	}
	me, err := whoAmI(ctx, v.client)
	return me.Text("username") == adminUser, err
}

func settingChanges(ctx context.Context, v *view, spec api.Object) (serverURL string, changes []settingChange, err error) {
	if serverURL, _, err = v.setting(ctx, "server-url"); err != nil {
		return "", nil, err
	}
	if want := cmp.Or(strings.TrimRight(strings.TrimSpace(spec.Text("serverUrl")), "/"), serverURL, v.client.URL()); want != serverURL {
		changes = append(changes, settingChange{"serverUrl", "server-url", want, serverURL})
	}
	for _, change := range []settingChange{
		{property: "telemetry", setting: "telemetry-opt", want: map[bool]string{true: "in", false: "out"}[spec.Is("telemetry")]},
		{property: "uiDefaultLanding", setting: "ui-default-landing", want: spec.Text("uiDefaultLanding")},
	} {
		if spec[change.property] == nil {
			continue
		}
		have, exists, err := v.setting(ctx, change.setting)
		if err != nil {
			return "", nil, err
		}
		if change.have = have; exists && have != change.want {
			changes = append(changes, change)
		}
	}
	return serverURL, changes, nil
}

func bootstrapTokenRequest(spec api.Object) tokenRequest {
	return tokenRequest{Description: "Bootstrap token, tokenUpdate " + strconv.FormatBool(spec.Is("tokenUpdate")), TTL: spec.Number("tokenTtl")}
}

func secretIn(spec api.Object, name string) *resource.Secret {
	if spec[name] == nil {
		return nil
	}
	return new(property.RefOf(spec[name]))
}

// passwordIsDue is false once a password is set and the document stops giving one.
func passwordIsDue(s *subject) bool {
	last, set := s.Memory.Stamps["password"]
	ref := secretIn(s.Spec, "password")
	return !set && !s.Imported || ref != nil && last != s.SecretStamp(ref)
}

// isAdopted is true of an import, whose server was set up by another. As with any imported token, it has none of its own.
func isAdopted(s *subject) bool { return s.Imported && s.Memory.Token.ID == "" }

func tokenIsDue(s *subject) bool {
	return !isAdopted(s) && (s.Memory.Token.RequestDigest != bootstrapTokenRequest(s.Spec).digest() || s.Memory.Token.due(s.Now))
}

func (k bootstraps) next(s *subject, seen bootstrapObservation) proposal {
	switch {
	case seen.refusal != "":
		return propose(refuse(s, seen.refusal))
	case s.Deleting:
		kept := slices.DeleteFunc(slices.Sorted(maps.Values(s.Memory.SecretOutputs)), func(arn string) bool { return arn == "" })
		return propose(provider.Done(strings.TrimSuffix("the server stays as it is, and so do its secrets: "+strings.Join(kept, ", "), ": ")))
	}
	if s.ID = bootstrapID; s.AlreadySent {
		s.Memory.Stamps.Record("password", s.SecretStamp(secretIn(s.Spec, "password")))
	}
	step := provider.Act(StepBootstrap, "setting up the admin's password, tokens and settings")
	if s.Memory.Token.ID == "" && !s.Imported {
		step.Change = provider.Create
	}

	p := propose(provider.Done("the server is set up"))
	differences := seen.differences(s)
	if len(differences) > 0 {
		p.Decision = step
	}
	if s.Memory.Token.Issuing || s.Settled && (passwordIsDue(s) || tokenIsDue(s)) {
		p.upkeep = step
	}
	// Issuing stays set until the step has run to its end, so that one that crashed is run
	// again. A repair is left out: the core may not take it, and its drift outlives a crash.
	if p.hasUpkeep() || len(differences) > 0 && !s.Settled {
		s.Memory.Token.Issuing = true
	}
	outputs := api.Object{"url": seen.serverURL, "user": adminUser, "tokenId": s.Memory.Token.ID}
	addOutputs(s, outputs, outputToken, outputPassword)
	p.Diff, p.Outputs, p.Unchecked = differences, outputs, []string{"password"}
	return p
}

func (seen bootstrapObservation) differences(s *subject) (all []events.Difference) {
	for _, change := range seen.changes {
		all = append(all, diff.Of(change.property, change.want, change.have))
	}
	if seen.lockedOut {
		all = append(all, diff.Of("connection", "has a token", "has none that works"))
	}
	if seen.revoked && !tokenIsDue(s) {
		all = append(all, diff.Of(outputToken, "present", "missing"))
	}
	// Under an unchanged document, these two are upkeep.
	if passwordIsDue(s) && !s.Settled {
		all = append(all, diff.Secret("password"))
	}
	if tokenIsDue(s) && !s.Settled {
		all = append(all, diff.Secret(outputToken))
	}
	slices.SortFunc(all, func(a, b events.Difference) int { return cmp.Compare(a.Path, b.Path) })
	return all
}
