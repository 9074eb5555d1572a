package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/shared/failure"
)

// ErrTokenRefused means that a cluster answered, and does not know the token that was tried.
var ErrTokenRefused = errors.New("the token is refused")

// Try fails unless a cluster knows a bearer token. It says nothing of the token's rights.
func (r Reach) Try(ctx context.Context, e Endpoint, token string) error {
	r.services.Secrets.Conceal(token)
	config := &rest.Config{BearerToken: token}
	if proxy, err := url.Parse(e.ProxyURL); err == nil && e.ProxyURL != "" {
		config.Proxy = http.ProxyURL(proxy)
	}
	client, err := r.newClient(e, config, failure.Final)
	if err != nil {
		return err
	}
	client.downstream = true
	switch err := client.rest.Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); {
	case err == nil, apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err):
		return nil
	case apierrors.IsUnauthorized(err):
		return failure.NoEffect(fmt.Errorf("%w at %s", ErrTokenRefused, e.Server))
	default:
		return client.sorted("try a token", err)
	}
}
