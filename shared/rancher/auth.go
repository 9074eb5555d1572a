package rancher

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const accessModes = "required or restricted lets in those of allowedPrincipalIds, restricted also the members of clusters and projects, and unrestricted everyone whom the provider knows"

func authConfigs(id string) behaviour {
	return behaviour{
		check: func(doc resource.Document, want api.Object) error {
			if want["accessMode"] == nil && doc.Import == "" && want["enabled"] != false {
				return resource.Problem{Field: "spec.accessMode", Cause: "is required: " + accessModes}
			}
			if (want["testUsername"] == nil) != (want["testPassword"] == nil) {
				return resource.Problem{Field: "spec.testUsername", Cause: "goes with testPassword: give both or neither"}
			}
			return nil
		},
		defaults: func(want api.Object) {
			if want["enabled"] == nil {
				want["enabled"] = true
			}
			if id == "cognito" {
				maps.Copy(want, unset(api.Object{"nameClaim": "cognito:username", "groupsClaim": "cognito:groups"}, want))
			}
		},
		guard: func(ctx context.Context, v *view, s *subject, seen observation) (string, error) {
			if seen.want["enabled"] == false && seen.have.Is("enabled") && s.OnDelete != resource.Destroy {
				return "disabling an auth provider removes its users, their tokens and their bindings; if that is meant, also set onDelete: destroy", nil
			}
			if isEnabling(seen) && seen.want.Text("accessMode")+seen.have.Text("accessMode") == "" {
				return "enabling the provider needs spec.accessMode: " + accessModes, nil
			}
			if !isEnabling(seen) {
				return "", nil
			}
			configs, err := v.all(ctx, managementPlace("authConfig", ""))
			return rivalProvider(configs, seen.at.ID), err
		},
		grants: func(seen observation) string {
			if !isEnabling(seen) || seen.want["testPassword"] == nil {
				return ""
			}
			return fmt.Sprintf("Rancher binds the test login %q to the connection's user, so that person can then log in with all of Muster's rights", seen.want.Text("testUsername"))
		},
		inspect: func(s *subject, seen *observation) {
			// Muster has written each config that it made, and an imported one whose secret it has sent.
			seen.unsavedDefaults = !s.Memory.DefaultsSent && seen.have.Is("enabled") && (!s.Imported || len(s.Memory.Stamps) > 0)
		},
		write: addShownDefaults,
		put: func(ctx context.Context, e *edit, body api.Object) (api.Object, error) {
			answer, err := putAuthConfig(ctx, e, body)
			e.s.Memory.DefaultsSent = e.s.Memory.DefaultsSent || err == nil
			return answer, err
		},
		restore: func(ctx context.Context, e *edit) error {
			return e.client.Act(ctx, e.at.path(), "disable", nil)
		},
		isSystem: func(config api.Object) bool { return !config.Is("enabled") },
	}
}

// rivalProvider says why a provider cannot be enabled, if another is.
func rivalProvider(configs []api.Object, id string) string {
	for _, other := range configs {
		if other.Is("enabled") && other.ID() != "local" && other.ID() != id {
			return fmt.Sprintf("the auth provider %s is enabled, and Rancher takes one beside local users; disable that one first", other.ID())
		}
	}
	return ""
}

func isEnabling(seen observation) bool { return seen.want.Is("enabled") && !seen.have.Is("enabled") }

// openToAll warns of a provider without an access mode, which Rancher takes as
// unrestricted. Muster picks none: any other could lock its users out.
func (e engine) openToAll(seen observation) string {
	if e.fixedID == "" || !seen.have.Is("enabled") || seen.want.Text("accessMode")+seen.have.Text("accessMode") != "" {
		return ""
	}
	return "everyone whom the provider knows can log in, as it has no access mode; set spec.accessMode: " + accessModes
}

// addShownDefaults sends back each field that has a default. Rancher applies defaults
// to a create and shows them in a read, but an auth config is only ever updated: a
// login would find no TLS, port 0 and no attribute names.
func addShownDefaults(ctx context.Context, e *edit, body api.Object) error {
	schema, err := newView(e.client, false).schema(ctx, e.at, e.apiType)
	for name, field := range schema.Object("resourceFields") {
		usual := api.AsObject(field)["default"]
		if _, given := body[name]; given || usual == nil || name == "enabled" || name == "accessMode" {
			continue
		}
		if body[name] = e.object[name]; body[name] == nil {
			body[name] = usual
		}
	}
	return err
}

func putAuthConfig(ctx context.Context, e *edit, body api.Object) (api.Object, error) {
	body["type"] = e.apiType
	if !body.Is("enabled") || e.have.Is("enabled") {
		return e.client.Put(ctx, e.at.path(), body)
	}
	// Two runs can each pass the guard at once.
	configs, err := e.client.List(ctx, managementPlace("authConfig", "").collection(), nil)
	if err != nil {
		return nil, err
	}
	if rival := rivalProvider(configs, e.fixedID); rival != "" {
		return nil, failure.Finalf("%s", rival)
	}
	if e.want["testPassword"] != nil {
		if err := testAndApply(ctx, e, body); err != nil {
			return nil, err
		}
	}
	return e.client.Put(ctx, e.at.path(), body)
}

// testAndApply has Rancher log in to a directory before it enables it.
func testAndApply(ctx context.Context, e *edit, config api.Object) error {
	password, err := e.secret(ctx, property.RefOf(e.want["testPassword"]))
	if err != nil {
		return err
	}
	// The action stores a whole config, and checks it as it would a new one.
	config = overlay(e.object, config)
	input := api.Object{"username": e.want.Text("testUsername"), "password": strings.TrimSpace(password)}
	if e.apiType == "activeDirectoryConfig" {
		input["activeDirectoryConfig"], input["enabled"] = config, true
	} else {
		input["ldapConfig"] = config
	}
	return e.client.Act(ctx, e.at.path(), "testAndApply", input)
}
