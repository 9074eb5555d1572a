package declared

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/muster/muster/shared/resource"
)

// KeyStoreKind is the kind of a KMS custom key store.
const KeyStoreKind = "cloudhsm.KeyStore"

var keyStoreIDPattern = pattern(`^cks-[0-9a-zA-Z]{1,60}$`)

// KeyStoreSpec is what a document asks of a key store.
type KeyStoreSpec struct {
	ClusterID string `json:"clusterId,omitempty" required:"true" doc:"A cluster with HSMs in two zones. It can change to a cluster that was restored from this one's backup."`
	Name      string `json:"name,omitempty" doc:"The name in KMS, unique in the account and region. Default: the document's name."`
}

// KeyStoreOutputs is what is known of a key store.
type KeyStoreOutputs struct {
	ID               string `json:"id"`
	CustomKeyStoreID string `json:"customKeyStoreId" doc:"What aws kms create-key takes."`
	ConnectionState  string `json:"connectionState"`
	ClusterID        string `json:"clusterId"`
	Name             string `json:"name"`
}

// KeyStore describes cloudhsm.KeyStore.
func KeyStore() resource.Kind {
	return resource.Kind{
		Name:             KeyStoreKind,
		Doc:              "A KMS custom key store that is connected to a CloudHSM cluster.",
		ConnectionSystem: "aws",
		Spec:             resource.TypeOf[KeyStoreSpec](),
		Outputs:          resource.TypeOf[KeyStoreOutputs](),
		Check:            checkKeyStore,
	}
}

func checkKeyStore(doc resource.Document) error {
	var spec KeyStoreSpec
	if err := json.Unmarshal(doc.Spec, &spec); err != nil {
		return fmt.Errorf("read the spec: %w", err)
	}
	var c checker
	c.refuseIf(doc.Import != "" && !keyStoreIDPattern().MatchString(doc.Import), "import", "must be a key store's id, such as cks-1234567890abcdef0")
	if spec.ClusterID != "" || doc.Import == "" && !doc.ReadOnly {
		c.clusterID(spec.ClusterID)
	}
	c.refuseIf(utf8.RuneCountInString(spec.Name) > 256, "spec.name", "takes up to 256 characters")
	return c.problems.Err()
}
