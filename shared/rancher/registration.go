package rancher

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
)

const (
	registrationName = "default-token"
	manifestPath     = "/v3/import/"
)

var registrationOutputs = []string{outputManifest, outputNodeCommand, outputInsecureNodeCommand}

func registrationOf(clusterID string) place {
	return managementPlace("clusterRegistrationToken", clusterID+":"+registrationName)
}

// manifestURL gives "" until the URL is whole. Recent servers store it with a
// placeholder for the token.
func manifestURL(registration api.Object) string {
	url := registration.Text("manifestUrl")
	if strings.Contains(url, "{token}") || !strings.Contains(url, manifestPath) {
		return ""
	}
	return url
}

// needsManifestURL is false for an imported cluster, whose owner has connected it or will.
func needsManifestURL(s *subject) bool {
	return s.Spec["access"] == nil && (!s.Imported || s.Memory.ManifestDigest != "")
}

// storeRegistration is upkeep, as Rancher rotates the token by itself.
func storeRegistration(s *subject, clusterID string, outputs ...string) proposal {
	expectOutputs(s, outputs...)
	d := provider.Act(StepStoreManifest, "storing the manifest URL").With(clusterID)
	if s.Settled {
		d.Change = provider.NoChange
	}
	return onlyUpkeep(d)
}

func register(ctx context.Context, client *api.Client, clusterID string) error {
	at := registrationOf(clusterID)
	_, err := client.Post(ctx, at.collection(), api.Object{"type": at.Type, "clusterId": clusterID, "name": registrationName})
	if api.Status(err) == http.StatusConflict {
		return nil // Rancher's own controller came first
	}
	return err
}

// readRegistration reads it fresh, as its token rotates, and keeps that out of messages.
func (e engine) readRegistration(ctx context.Context, client *api.Client, clusterID string) (api.Object, error) {
	registration, err := client.Get(ctx, registrationOf(clusterID).path())
	if err != nil {
		return nil, err
	}
	_, file, whole := strings.Cut(manifestURL(registration), manifestPath)
	if !whole {
		return nil, failure.NoEffect(errors.New("the registration token has no manifest URL any more"))
	}
	e.services.Secrets.Conceal(registration.Text("token"), file)
	return registration, nil
}

func (e engine) storeRegistration(ctx context.Context, client *api.Client, s *subject, clusterID string) error {
	registration, err := e.readRegistration(ctx, client, clusterID)
	if err != nil {
		return err
	}
	for _, output := range registrationOutputs {
		if _, expected := s.Memory.SecretOutputs[output]; expected && registration.Text(output) != "" {
			if err := e.storeOutput(ctx, s, output, registration.Text(output)); err != nil {
				return err
			}
		}
	}
	s.Memory.ManifestDigest = encode.Digest(manifestURL(registration))
	return nil
}
