package kube

import (
	"crypto/rand"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const (
	tokenSecretType   = "kubernetes.io/service-account-token" //nolint:gosec // The name of a type of Secret.
	accountAnnotation = "kubernetes.io/service-account.name"
)

func (c *Cluster) store(o *stored) {
	k := keyOf(o.Object)
	if old, ok := c.objects[k]; ok {
		o.SetUID(old.GetUID())
		o.SetCreationTimestamp(old.GetCreationTimestamp())
	} else {
		o.SetUID(types.UID(uuid.NewString()))
		o.SetCreationTimestamp(metav1.NewTime(time.Now()))
	}
	c.revision++
	o.SetResourceVersion(strconv.Itoa(c.revision))
	c.objects[k] = o
	if _, due := c.unfilled[k]; !due && isTokenSecret(o.Object) && text(o.Object, "data", "token") == "" {
		c.unfilled[k] = c.requests + c.options.TokenLag
	}
}

func (c *Cluster) remove(k key) {
	delete(c.objects, k)
	delete(c.unfilled, k)
	for token, secret := range c.tokens {
		if secret == k {
			delete(c.tokens, token)
		}
	}
	for other, o := range c.objects {
		inside := k.kind == "Namespace" && other.namespace == k.name
		if inside || isTokenSecret(o.Object) && accountOf(o.Object) == k {
			c.remove(other)
		}
	}
}

// runTokenController fills the token Secrets that are due. As in Kubernetes,
// one whose service account does not exist is deleted instead.
func (c *Cluster) runTokenController() {
	for k, due := range c.unfilled {
		if c.requests < due {
			continue
		}
		delete(c.unfilled, k)
		secret := c.objects[k]
		if c.objects[accountOf(secret.Object)] == nil {
			c.remove(k)
			continue
		}
		token := "sa." + rand.Text()
		c.tokens[token] = k
		for name, value := range map[string]string{"token": token, "namespace": k.namespace, "ca.crt": string(c.options.CA)} {
			setAt(secret.UnstructuredContent(), []string{"data", name}, base64.StdEncoding.EncodeToString([]byte(value)))
		}
		c.store(secret)
	}
}

func isTokenSecret(o Object) bool {
	return o.GetKind() == "Secret" && text(o, "type") == tokenSecretType
}

func accountOf(secret Object) key {
	return key{"ServiceAccount", secret.GetNamespace(), secret.GetAnnotations()[accountAnnotation]}
}

func text(o Object, path ...string) string {
	s, _, _ := unstructured.NestedString(o.Object, path...)
	return s
}
