package rancher

import (
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Each group is one Kubernetes kind, so its types share their names.
var (
	secretTypes           = []string{"secret", "certificate", "dockerCredential"}
	namespacedSecretTypes = []string{"namespacedSecret", "namespacedCertificate", "namespacedDockerCredential"}
)

func (s *Server) addSecretKinds(kinds map[string]*kind) {
	packed := [][]string{{"data"}, {"certs", "key"}, {"registries"}}
	completions := []func(o Object) error{completeSecret, completeCertificate, completeRegistries}
	for namespace, group := range map[string][]string{inProject: secretTypes, inNamespace: namespacedSecretTypes} {
		for i, typeID := range group {
			kinds[typeID] = &kind{
				named: true, namespace: namespace, downstream: namespace == inNamespace, annotated: []string{"description"}, packed: packed[i],
				admit: func(c *call, o, old Object) error {
					if old == nil && slices.ContainsFunc(group, func(other string) bool { return s.find(other, c.key(text(o, "id"))) != nil }) {
						return alreadyExists("secrets", text(o, "name"))
					}
					if namespace == inProject {
						delete(o, "namespaceId")
					}
					return completions[i](o)
				},
			}
		}
	}
}

func completeSecret(o Object) error {
	if o["kind"] == nil {
		o["kind"] = "Opaque"
	}
	return foldStringData(o)
}

// foldStringData moves stringData into data, and checks data, as Kubernetes does.
func foldStringData(secret Object) error {
	for key := range child(secret, "stringData") {
		ensure(secret, "data")[key] = encodeBase64(text(secret, "stringData", key))
	}
	delete(secret, "stringData")
	for key := range child(secret, "data") {
		if _, err := base64.StdEncoding.DecodeString(text(secret, "data", key)); err != nil {
			return refuse(http.StatusBadRequest, "BadRequest", `Secret in version "v1" cannot be handled as a Secret: %v`, err)
		}
	}
	return nil
}

func completeCertificate(o Object) error {
	if text(o, "certs") == "" || text(o, "key") == "" {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(text(o, "certs")), []byte(text(o, "key")))
	if err != nil {
		return invalid("InvalidBodyContent", "", "failed to read certificate: %v", err)
	}
	leaf := pair.Leaf
	var names []any
	for _, name := range leaf.DNSNames {
		names = append(names, name)
	}
	maps.Copy(o, Object{
		"cn": leaf.Subject.CommonName, "issuer": leaf.Issuer.CommonName, "algorithm": leaf.PublicKeyAlgorithm.String(),
		"issuedAt": timestamp(leaf.NotBefore), "expiresAt": timestamp(leaf.NotAfter), "serialNumber": leaf.SerialNumber.String(),
		"version": strconv.Itoa(leaf.Version), "subjectAlternativeNames": names,
		"certFingerprint": strings.ReplaceAll(fmt.Sprintf("% X", sha1.Sum(leaf.Raw)), " ", ":"),
	})
	return nil
}

func completeRegistries(o Object) error {
	for address := range child(o, "registries") {
		if login := child(o, "registries", address); text(login, "username") != "" && text(login, "password") != "" {
			login["auth"] = encodeBase64(text(login, "username") + ":" + text(login, "password"))
		}
	}
	return nil
}
