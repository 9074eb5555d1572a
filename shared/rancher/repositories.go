package rancher

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const repoType = "catalog.cattle.io.clusterrepo"

func repositories() behaviour {
	return behaviour{
		check: checkRepository, derive: readRepository, write: writeRepository,
		busy:     isDownloading,
		isSystem: named("rancher-charts", "rancher-partner-charts", "rancher-rke2-charts"),
	}
}

func checkRepository(doc resource.Document, want api.Object) error {
	if helm, git := want.Text("url") != "", want.Text("gitRepo") != ""; helm && git || doc.Import == "" && !helm && !git {
		return resource.Problem{Field: "spec.url", Cause: "give either url or gitRepo"}
	}
	for _, field := range []string{"url", "gitRepo"} {
		if property.HoldsPassword(want[field]) {
			return resource.Problem{Field: "spec." + field, Cause: "holds a password; put it in a rancher.SecretV2, and name that in secretName"}
		}
	}
	if bundle := want.Text("caBundle"); bundle != "" && asDER(bundle) == "" {
		return resource.Problem{Field: "spec.caBundle", Cause: "must be exactly one certificate, as Rancher reads no more; give the CA that signed the repository's"}
	}
	return nil
}

func readRepository(_ context.Context, _ *view, object, want api.Object) error {
	object.Set(object.At("spec", "enabled") != false, "spec", "enabled")
	// Rancher holds DER. It is shown as the document spells it, or else as PEM.
	switch stored := object.Text("spec", "caBundle"); {
	case stored == "" || asDER(stored) != stored:
	case asDER(want.Text("caBundle")) == stored:
		object.Set(want["caBundle"], "spec", "caBundle")
	default:
		der, _ := base64.StdEncoding.DecodeString(stored) // asDER has decoded it
		object.Set(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), "spec", "caBundle")
	}
	return nil
}

func writeRepository(_ context.Context, e *edit, body api.Object) error {
	spec := body.Object("spec")
	if bundle := spec.Text("caBundle"); bundle != "" {
		if spec["caBundle"] = asDER(bundle); spec["caBundle"] == "" {
			return failure.Finalf("spec.caBundle must be exactly one certificate")
		}
	}
	// Rancher would take an emptied reference for a secret with no name.
	for _, block := range []string{"clientSecret", "exponentialBackOffValues"} {
		if spec[block] != nil && len(mergePatch(e.object.Object("spec", block), spec.Object(block))) == 0 {
			spec[block] = nil
		}
	}
	return nil
}

// asDER gives one certificate, from PEM or from DER in base64, as the latter. Anything else gives "".
func asDER(text string) string {
	der, _ := base64.StdEncoding.DecodeString(text) // the parser refuses what is left of other text
	if block, rest := pem.Decode([]byte(text)); block != nil && !bytes.Contains(rest, []byte(pemStart)) {
		der = block.Bytes
	}
	if _, err := x509.ParseCertificate(der); err != nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(der)
}

func isDownloading(repo api.Object) bool {
	return repo.At("spec", "enabled") != false && !isDownloaded(repo)
}

func isDownloaded(repo api.Object) bool {
	status := repo.Object("status")
	return isReconciled(repo) && (status.Condition("Downloaded") == "True" || status.Condition("OCIDownloaded") == "True")
}

func isReconciled(object api.Object) bool {
	return object.Number("status", "observedGeneration") >= object.Number("metadata", "generation")
}

const pemStart = "-----BEGIN"
