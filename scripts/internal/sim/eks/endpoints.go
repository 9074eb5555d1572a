package eks

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/muster/muster/scripts/internal/sim/kube"
)

const (
	clusterHeader = "x-k8s-aws-id"
	tokenLife     = 15 * time.Minute
)

// Endpoints serves every cluster's Kubernetes API, each below its own id.
func (s *Simulator) Endpoints() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		s.mu.Lock()
		c, up := s.serving[id]
		s.mu.Unlock()
		if !up {
			// A deleted cluster gives no answer, not even a 404.
			panic(http.ErrAbortHandler)
		}
		http.StripPrefix("/"+id, c.api).ServeHTTP(w, r)
	})
}

// authenticate finds the Kubernetes user of an EKS token. The aws-auth
// ConfigMap is not read: without access entries only the creator gets in.
func (s *Simulator) authenticate(c *cluster, token string) (kube.User, bool) {
	principal, ok := s.signer(token, c.Name)
	if !ok {
		return kube.User{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.AccessConfig.AuthenticationMode == configMapOnly {
		return kube.User{Name: "kubernetes-admin", AdminOf: []string{"*"}}, principal == c.creator.ARN
	}
	if entry, ok := c.entries[principal]; ok && entry.user != nil {
		return *entry.user, true
	}
	return kube.User{}, false
}

// signer tells who presigned a token for this cluster. EKS asks STS; this
// signs the same request again, and compares.
func (s *Simulator) signer(token, clusterName string) (principal string, ok bool) {
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return "", false
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, string(decoded), nil)
	if err != nil {
		return "", false
	}
	query := request.URL.Query()
	signedAt, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	scope := strings.Split(query.Get("X-Amz-Credential"), "/")
	if err != nil || time.Since(signedAt).Abs() > tokenLife || len(scope) != 5 || query.Get("Action") != "GetCallerIdentity" {
		return "", false
	}
	secret, holder, ok := s.options.Key(scope[0])
	if !ok {
		return "", false
	}
	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	request.URL.RawQuery = query.Encode()
	request.Header.Set(clusterHeader, clusterName)
	key := aws.Credentials{AccessKeyID: scope[0], SecretAccessKey: secret, SessionToken: query.Get("X-Amz-Security-Token")}
	noBody := sha256.Sum256(nil)
	signed, _, err := v4.NewSigner().PresignHTTP(request.Context(), key, request, hex.EncodeToString(noBody[:]), "sts", scope[2], signedAt)
	if err != nil {
		return "", false
	}
	again, err := url.Parse(signed)
	return holder.ARN, err == nil && again.Query().Get("X-Amz-Signature") == signature
}
