package rancher_test

import (
	"slices"
	"testing"
)

func TestAMoveRenamesNeitherAnObjectNorItsSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const namespace = `projectId: "$project"`
	cluster := s.ready("Cluster/prod", "generateKubeconfig: true")
	s.ready("Namespace/web", namespace)
	s.ready("Namespace/a", namespace+", name: shop")
	secrets := s.secretOutputs()

	writes := s.writesOf(func() {
		s.ready("Cluster/eu", "generateKubeconfig: true", "movedFrom: rancher.Cluster/prod")
		s.ready("Namespace/front", namespace, "movedFrom: rancher.Namespace/web")
		// The address now says what spec.name did.
		s.ready("Namespace/shop", namespace, "movedFrom: rancher.Namespace/a")
		s.ready("Namespace/store", namespace, "movedFrom: rancher.Namespace/shop")
		s.undrifted("Namespace/store")
	})

	if s.holds(s.Rancher.Object("cluster", cluster), "name=prod"); len(writes) > 0 || !slices.Equal(s.secretOutputs(), secrets) {
		t.Errorf("wrote %v, and the secrets %v became %v", writes, secrets, s.secretOutputs())
	}
	if s.remove("Cluster/eu"); len(s.secretOutputs()) > 0 {
		t.Errorf("the delete left %v", s.secretOutputs())
	}
}
