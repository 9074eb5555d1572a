package rancher

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

const oidcSecretsNamespace = "cattle-oidc-client-secrets"

// oidcProviderOff refuses a client to which Rancher would never give an id.
func oidcProviderOff(ctx context.Context, v *view, _ api.Object) (string, error) {
	feature, err := v.read(ctx, managementPlace("feature", "oidc-provider").path())
	if err != nil || feature.Is("value") || feature["value"] == nil && feature.Is("status", "default") {
		return "", err
	}
	return "Rancher's feature oidc-provider is off; turn it on with a rancher.Feature, and name that in dependsOn", nil
}

// oidcClients is the kind OidcClient, whose secret Rancher makes and keeps in its own cluster.
type oidcClients struct{ engine }

// firstClientSecret gives the key of a client's oldest secret, and a digest that changes when that is regenerated.
func firstClientSecret(client api.Object) (key, digest string) {
	secrets := client.Object("status", "clientSecrets")
	if len(secrets) == 0 {
		return "", ""
	}
	key = slices.Min(slices.Collect(maps.Keys(secrets)))
	return key, encode.Digest(client.Text("status", "clientID") + key + secrets.Text(key, "lastFiveCharacters"))
}

func (k oidcClients) next(s *subject, seen observation) proposal {
	p := k.engine.next(s, seen)
	if s.Deleting && p.Action == provider.ActionDone {
		return propose(nextInCleanUp(s, markedTokens{}, p.Decision))
	}
	outputs, exists := p.Outputs.(api.Object)
	if !exists {
		return p
	}
	addOutputs(s, outputs, outputClientSecret)
	return p.then(s, func() proposal {
		switch _, digest := firstClientSecret(seen.object); {
		case digest == "" && !seen.ignoreProgress:
			return propose(provider.Wait(shortWait, "waiting for Rancher to make the client's secret").UpTo(controllerPatience))
		case digest != "" && digest != s.Memory.ClientSecretDigest:
			expectOutputs(s, outputClientSecret)
			d := provider.Act(StepIssueToken, "storing the client's secret")
			d.Change = provider.NoChange
			return onlyUpkeep(d)
		}
		return propose(provider.Done(""))
	})
}

func (k oidcClients) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	if step.Name != StepIssueToken {
		return k.engine.do(ctx, client, step, s)
	}
	object, err := client.Get(ctx, s.Memory.Place.path())
	if err != nil {
		return err
	}
	key, digest := firstClientSecret(object)
	secret, err := client.Get(ctx, place{V1: true, Type: "secret", Namespace: oidcSecretsNamespace, ID: object.Text("status", "clientID")}.path())
	if err != nil {
		return err
	}
	plain, err := base64.StdEncoding.DecodeString(secret.Text("data", key))
	if err != nil || len(plain) == 0 {
		return failure.NoEffect(errors.New("the client's secret is not in the namespace " + oidcSecretsNamespace))
	}
	k.services.Secrets.Conceal(string(plain), secret.Text("data", key))
	if err = k.storeOutput(ctx, s, outputClientSecret, string(plain)); err == nil {
		s.Memory.ClientSecretDigest = digest
	}
	return err
}
