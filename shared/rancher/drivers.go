package rancher

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
)

func drivers(builtInField string) behaviour {
	return behaviour{
		actions: []action{{[]string{"active"}, func(ctx context.Context, e *edit) error {
			if e.want.Is("active") {
				return e.client.Act(ctx, e.at.path(), "activate", nil)
			}
			return e.client.Act(ctx, e.at.path(), "deactivate", nil)
		}}},
		isSystem: flagged(builtInField),
	}
}

func cloudCredentials() behaviour {
	return behaviour{
		driver:   nodeDriverOf,
		contents: credentialUsers,
		guard: func(_ context.Context, _ *view, _ *subject, seen observation) (string, error) {
			for name := range seen.want {
				if strings.HasSuffix(name, "CredentialConfig") {
					return "", nil
				}
			}
			return "Rancher updates a credential only together with its keys, which it never shows, so the document must give their block, such as spec.amazonec2CredentialConfig", nil
		},
		derive: func(_ context.Context, _ *view, credential, _ api.Object) error {
			driver := credential.Text("annotations", "provisioning.cattle.io/driver")
			for field, block := range credential {
				if name, ok := strings.CutSuffix(field, "credentialConfig"); ok && block != nil {
					driver = name
				}
			}
			credential["driver"] = driver
			return nil
		},
	}
}

// credentialUsers finds what would be stranded without a credential. Rancher
// guards only some of the fields that can name one, so whole objects are searched.
func credentialUsers(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
	var users []api.Object
	for _, in := range []place{managementPlace("cluster", ""), managementPlace("nodeTemplate", ""), {V1: true, Type: provisioningType}} {
		objects, err := v.all(ctx, in)
		// /v1 hides a type from a user who has no such objects.
		if err != nil && !isNotOffered(err) && (!in.V1 || !api.LacksSchema(err)) {
			return "", err
		}
		for _, object := range objects {
			if bytes.Contains(encode.JSON(object), encode.JSON(seen.at.ID)) {
				users = append(users, object)
			}
		}
	}
	return describeContents("the credential is in use", users), nil
}

// nodeDriverOf names the driver that adds a spec's config block to the schema.
func nodeDriverOf(table property.Table, want api.Object) string {
	block := chosen(table, want)[0].API[0]
	return cmp.Or(want.Text("driverId"), strings.TrimSuffix(strings.TrimSuffix(block, "Config"), "credential"))
}

// checkDriver explains a config block that the schema lacks.
func (r *row) checkDriver(ctx context.Context, v *view, s *subject, seen *observation) error {
	name := r.driver(r.properties(), seen.want)
	driver, err := v.read(ctx, managementPlace("nodeDriver", name).path())
	switch {
	case err != nil:
	case driver == nil:
		seen.cannotCreate = fmt.Sprintf("this server has no node driver %s, which spec.%s needs", name, chosen(r.properties(), seen.want)[0].Name)
	case driver.Is("active"):
		seen.prerequisite = "waiting for the fields of the node driver: " + stateOf(driver)
	case s.Connection.Admin:
		seen.inactiveDriver = name
	default:
		seen.cannotCreate = needsAdmin(s, "activating the node driver "+name)
	}
	return err
}
