package cloudhsm

import (
	"context"
	"fmt"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/shell"
)

// leastForKMS is how many HSMs KMS needs in order to make a key.
const leastForKMS = 2

// storeAtRisk gives the connected key store that the document would leave with too few HSMs, or nil.
func (k kind) storeAtRisk(ctx context.Context, s *subject, c *cluster) (*keyStore, error) {
	shrinks := s.Spec.HsmCount != nil && *s.Spec.HsmCount < min(leastForKMS, len(c.Hsms.serving()))
	if s.Deleting {
		shrinks = s.Destroys(false)
	}
	if !shrinks || !mayHoldKeys(s, c) {
		return nil, nil
	}
	stores, err := k.keyStores(ctx, s.Connection)
	if failure.AWSCode(err) == "AccessDeniedException" && s.Connection.RoleARN != "" {
		// A member's role that has no right to key stores has never made one, and must still be able to park.
		return nil, nil
	}
	return stores.find(func(store keyStore) bool {
		return store.ClusterID == c.ID && (store.State == storeConnected || store.State == storeConnecting)
	}), err
}

func inUseByKMS(store *keyStore) error {
	return fmt.Errorf("the KMS key store %s is connected to cluster %s, and its keys need two HSMs. To go below that or destroy the cluster, first put those keys out of use with: %s",
		store.Name, store.ClusterID, shell.Command("aws", "kms", "disconnect-custom-key-store", "--custom-key-store-id", store.ID))
}

func (at situation) guardKeyStore() *provider.Decision {
	if at.StoreAtRisk == nil {
		return nil
	}
	return new(provider.Refuse("%v", inUseByKMS(at.StoreAtRisk)))
}
