package cloudhsm

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// The states of a key store's connection.
const (
	storeConnected     = "CONNECTED"
	storeConnecting    = "CONNECTING"
	storeFailed        = "FAILED"
	storeDisconnected  = "DISCONNECTED"
	storeDisconnecting = "DISCONNECTING"
)

// keyStore is a custom key store as KMS shows it. An external one has no ClusterID.
type keyStore struct{ ID, Name, ClusterID, State, Error string }

type keyStores []keyStore

func (all keyStores) find(is func(keyStore) bool) *keyStore {
	if i := slices.IndexFunc(all, is); i >= 0 {
		return &all[i]
	}
	return nil
}

func (s keyStore) outputs() declared.KeyStoreOutputs {
	return declared.KeyStoreOutputs{ID: s.ID, CustomKeyStoreID: s.ID, ConnectionState: s.State, ClusterID: s.ClusterID, Name: s.Name}
}

func (k system) kms(c connection.Connection) *kms.Client { return kms.NewFromConfig(k.AWSFor(c)) }

func (k system) keyStores(ctx context.Context, c connection.Connection) (all keyStores, err error) {
	for pages := kms.NewDescribeCustomKeyStoresPaginator(k.kms(c), &kms.DescribeCustomKeyStoresInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, sortError("list KMS key stores", err)
		}
		for _, s := range page.CustomKeyStores {
			all = append(all, keyStoreOf(s))
		}
	}
	return all, nil
}

func keyStoreOf(s types.CustomKeyStoresListEntry) keyStore {
	return keyStore{aws.ToString(s.CustomKeyStoreId), aws.ToString(s.CustomKeyStoreName), aws.ToString(s.CloudHsmClusterId), string(s.ConnectionState), string(s.ConnectionErrorCode)}
}

type storeKind struct{ system }

type storeSubject = provider.Subject[KeyStoreSpec, storeMemory]

type storeMemory struct {
	credential
	// Ordered is the key store that CreateCustomKeyStore may have made. KMS takes no tag to find one by.
	Ordered KeyStoreSpec `json:"ordered,omitzero"`
	// UserSetOn is the cluster whose kmsuser has the stored password, until KMS is told of it.
	UserSetOn string `json:"userSetOn,omitempty"`
	// Connects counts the tries since the key store was last connected or given up on.
	Connects int `json:"connects,omitempty"`
	// Reset says that KMS could not log in, so that kmsuser needs its password set again.
	Reset bool `json:"reset,omitempty"`
	// Kept says why a delete leaves the key store, and Cut that the delete has disconnected it.
	Kept    string `json:"kept,omitempty"`
	Cut     bool   `json:"cut,omitempty"`
	Rereads int    `json:"doubts,omitempty"`
	// Misses counts the reads in a row that have not shown the key store.
	Misses int `json:"misses,omitempty"`
}

type storeObservation struct {
	site
	Stores  keyStores
	Command *command
	// Former is the key store's cluster, if the document names another and AWS still lists it.
	Former *cluster
}

func (storeKind) Describe() resource.Kind { return declared.KeyStore() }

func (k storeKind) Observe(ctx context.Context, s *storeSubject) (storeObservation, error) {
	found, err := k.List(ctx, s.Connection, []*storeSubject{s})
	if err != nil {
		return storeObservation{}, err
	}
	return found[0].Seen, found[0].Err
}

func (k storeKind) List(ctx context.Context, c connection.Connection, subjects []*storeSubject) ([]provider.Observation[storeObservation], error) {
	stores, err := k.keyStores(ctx, c)
	if err != nil {
		return nil, err
	}
	all, observations := k.sitesOf(c), make([]provider.Observation[storeObservation], len(subjects))
	for i, s := range subjects {
		observations[i].Seen, observations[i].Err = k.observe(ctx, s, stores, all)
	}
	return observations, nil
}

func (k storeKind) observe(ctx context.Context, s *storeSubject, stores keyStores, all sites) (found storeObservation, err error) {
	found.Stores = stores
	if found.Command, err = k.commandOf(ctx, s.Context, &s.Memory.credential); err != nil || s.Deleting {
		return found, err
	}
	own := cmp.Or(ownStore(s, stores), &keyStore{})
	clusterID := cmp.Or(s.Spec.ClusterID, own.ClusterID)
	if own.ClusterID != "" && own.ClusterID != clusterID {
		former, err := all.get(ctx, own.ClusterID)
		if found.Former = former.Cluster; err != nil {
			return found, err
		}
	}
	found.site, err = all.get(ctx, clusterID)
	return found, err
}

func ownStore(s *storeSubject, stores keyStores) *keyStore {
	return cmp.Or(
		stores.find(func(store keyStore) bool { return store.ID == cmp.Or(s.ID, s.Import) }),
		stores.find(func(store keyStore) bool {
			return KeyStoreSpec{ClusterID: store.ClusterID, Name: store.Name} == s.Memory.Ordered
		}),
	)
}

func (k storeKind) Find(ctx context.Context, c connection.Connection, q provider.Query) ([]provider.External, error) {
	var selector KeyStoreSpec
	if err := q.DecodeSpec(&selector); err != nil {
		return nil, err
	}
	if q.ID == "" && selector == (KeyStoreSpec{}) {
		selector.Name = q.Name
	}
	stores, err := k.keyStores(ctx, c)
	var found []provider.External
	for _, s := range stores {
		if s.ClusterID != "" && cmp.Or(q.ID, s.ID) == s.ID && cmp.Or(selector.Name, s.Name) == s.Name && cmp.Or(selector.ClusterID, s.ClusterID) == s.ClusterID {
			found = append(found, provider.External{ID: s.ID, Name: s.Name, Spec: encode.JSON(KeyStoreSpec{ClusterID: s.ClusterID, Name: s.Name}), Outputs: encode.JSON(s.outputs())})
		}
	}
	return found, err
}
