package argocd

import (
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
)

// proxied stands in for a kubeconfig that Muster generated in Rancher, whose proxy takes no service account's
// token. Such a kubeconfig is the connection's user's, so a token of that user's for the cluster grants no more.
type proxied struct {
	Kubeconfig string             `json:"kubeconfig"`
	Access     kube.RancherAccess `json:"access"`
}

// followProxy has the rest of the kind see access.rancher in the place of such a kubeconfig.
func followProxy(s *subject) {
	if p := s.Memory.Proxied; p != nil && valueOf(valueOf(s.Spec.Access).Kubeconfig).FromSecret == p.Kubeconfig && s.Spec.makesAccount() {
		s.Spec.Access = &kube.Access{Rancher: &p.Access}
	}
}

// turnToProxy gives nil unless the next try can go through the default Rancher connection.
func (a accountIssuer) turnToProxy(ctx context.Context, s *subject, clusterID string) error {
	if len(s.Spec.Namespaces) > 0 {
		// A Rancher token cannot be narrowed to them, so the document has to ask for one.
		return nil
	}
	access, kubeconfig := kube.RancherAccess{ClusterID: clusterID}, valueOf(a.grant.Access.Kubeconfig).FromSecret
	endpoint, err := a.reach.Locate(ctx, targetFor(s, kube.Access{Rancher: &access}))
	if err != nil || !sameServer(endpoint.Server, a.client.Server) || !strings.Contains(kubeconfig, "/outputs/rancher/") || !strings.HasPrefix(kubeconfig, "arn:") {
		return nil //nolint:nilerr // The caller says what to write instead.
	}
	s.Memory.Proxied = &proxied{kubeconfig, access}
	return failure.NoEffect(errors.New("the kubeconfig leads through Rancher, so Argo CD gets a Rancher token for that cluster"))
}
