package rancher

import (
	"context"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

const shortestTTL = 60

// tokenObjects is how the plain engine treats a token that is imported or looked up.
func tokenObjects() behaviour {
	return behaviour{
		check: checkTTL("ttl"),
		derive: func(_ context.Context, _ *view, token, want api.Object) error {
			asDeclared(token)
			if asked, given := want["ttl"].(float64); given && (asked == 0 || asked > token.Number("ttl")) {
				token["ttl"] = asked // the server has capped it
			}
			return nil
		},
		guard: func(context.Context, *view, *subject, observation) (string, error) {
			return "a token cannot change, and the secret of an imported one cannot be replaced; put the value back, or declare a new token", nil
		},
		isSystem: func(token api.Object) bool { return !token.Is("isDerived") },
	}
}

// asDeclared takes the mark off a token's description, and puts its life in seconds.
func asDeclared(token api.Object) {
	token["description"], _ = splitMark(token)
	token["ttl"] = token.Number("ttl") / 1000
}

func checkTTL(name string) func(resource.Document, api.Object) error {
	return func(_ resource.Document, want api.Object) error {
		const century = 100 * 365 * 24 * 3600
		if ttl := want.Number(name); ttl != 0 && (ttl < shortestTTL || ttl > century) {
			return resource.Problem{Field: "spec." + name, Cause: "is in seconds: give from 60 to a hundred years, or 0 for the longest that the server allows"}
		}
		return nil
	}
}

// tokens is the kind Token.
type tokens struct{ engine }

type tokenObservation struct {
	observation
	tokens markedTokens
}

func tokenRequestOf(spec api.Object) tokenRequest {
	return tokenRequest{Description: spec.Text("description"), ClusterID: spec.Text("clusterId"), TTL: spec.Number("ttl"), Username: spec.Text("username")}
}

func (k tokens) observe(ctx context.Context, v *view, s *subject) (seen tokenObservation, err error) {
	switch {
	case s.Imported && s.Import == v.client.TokenName():
		seen.refusal = "token " + s.Import + " is the connection's own, which Muster renews itself; deleting the resource would lock Muster out"
	case s.Imported:
		seen.observation, err = k.engine.observe(ctx, v, s)
	default:
		if seen.refusal = k.forbidden(s, s.Spec); seen.refusal == "" && (!s.Deleting || s.OnDelete != resource.Retain) {
			seen.tokens, err = observeTokens(ctx, v, s)
		}
	}
	return seen, err
}

func (k tokens) next(s *subject, seen tokenObservation) proposal {
	switch {
	case s.Imported || seen.refusal != "":
		return k.engine.next(s, seen.observation)
	case isRetained(s):
		return propose(provider.Retain(s.ID + " is retained, as onDelete says. The token is no longer renewed, and its two secrets stay in Secrets Manager at $0.40 a month each"))
	case s.Deleting:
		return propose(nextInCleanUp(s, seen.tokens, provider.Done("revoked")))
	}
	p := nextToken(s, seen.tokens, tokenRequestOf(s.Spec), s.Spec["renew"] != false, outputToken, outputSecretKey)
	token := maps.Clone(seen.tokens.current)
	switch {
	case s.ID == "" || len(p.Diff) == 0:
	case token == nil:
		p.Diff, p.Change = []events.Difference{diff.Missing()}, provider.Create
	default:
		p.Change = provider.Replace
	}
	if token != nil {
		asDeclared(token)
		outputs := k.outputs(allTokens.of(token), k.properties().Read(token))
		addOutputs(s, outputs, outputToken, outputSecretKey)
		p.Outputs = outputs
	}
	return p
}

// find leaves the connection's own token out of an import of all. It goes by name, as
// Rancher sets current only on a login's token.
func (k tokens) find(ctx context.Context, v *view, q provider.Query) ([]provider.External, error) {
	found, err := k.engine.find(ctx, v, q)
	return slices.DeleteFunc(found, func(f provider.External) bool { return v.bulk && f.ID == v.client.TokenName() }), err
}

func (k tokens) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	if step.Name != StepIssueToken {
		return k.engine.do(ctx, client, step, s)
	}
	return k.issueAsOutputs(ctx, client, s)
}

// issueAsOutputs makes a token for the client's user.
func (k tokens) issueAsOutputs(ctx context.Context, client *api.Client, s *subject) error {
	err := k.issue(ctx, client, s, tokenRequestOf(s.Spec), func(token string) error {
		if err := k.storeOutput(ctx, s, outputToken, token); err != nil {
			return err
		}
		return k.storeOutput(ctx, s, outputSecretKey, conceal(k.services, token))
	})
	s.ID = s.Memory.Token.ID
	return err
}
