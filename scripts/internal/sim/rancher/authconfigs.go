package rancher

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// ldapTestInputs names the input of testAndApply for the providers that need no browser.
var ldapTestInputs = map[string]string{
	"activeDirectoryConfig": "activeDirectoryTestAndApplyInput",
	"freeIpaConfig":         "freeIpaTestAndApplyInput",
	"openLdapConfig":        "openLdapTestAndApplyInput",
}

func (s *Server) authConfigKind() *kind {
	return &kind{
		named: true,
		admit: func(_ *call, o, old Object) error {
			o["name"] = old["name"]
			return nil
		},
		stored: func(_ *call, r *record, old Object) {
			if isTrue(old, "enabled") && !isTrue(r.Object, "enabled") {
				s.cleanUpProvider(r)
			}
		},
		actions: map[string]actionFunc{
			"testAndApply": s.testAndApply,
			"disable": func(_ *call, r *record) (any, error) {
				r.Object["enabled"] = false
				s.cleanUpProvider(r)
				return nil, nil
			},
		},
	}
}

// cleanUpProvider wipes a disabled provider's config, with its users and their tokens and bindings.
func (s *Server) cleanUpProvider(r *record) {
	if s.legacy() {
		return
	}
	maps.DeleteFunc(r.Object, func(field string, _ any) bool {
		return !slices.Contains([]string{"id", "name", "type", "uuid", "created", "labels", "annotations", "enabled"}, field)
	})
	ofProvider := func(principal any) bool {
		name, _ := principal.(string)
		return strings.HasPrefix(name, r.key+"_")
	}
	for _, typeID := range []string{"user", "globalRoleBinding", "clusterRoleTemplateBinding", "projectRoleTemplateBinding"} {
		for _, other := range slices.Clone(s.all(typeID).sorted) {
			external := text(other.Object, "username") == "" && slices.ContainsFunc(items(other.Object, "principalIds"), ofProvider)
			if external || ofProvider(other.Object["groupPrincipalId"]) {
				s.drop(other)
			}
		}
	}
}

// testAndApply dials nothing: the login fails for a server whose name starts with "unreachable.", and passes otherwise.
func (s *Server) testAndApply(c *call, r *record) (any, error) {
	block := "ldapConfig"
	if c.schema.id == "activeDirectoryConfig" {
		block = c.schema.id
	}
	// An action's input is checked as a create is: it gets defaults, and needs every required field.
	config, err := s.read(c.schema, child(c.body, block), creating)
	if err != nil {
		return nil, err
	}
	servers := items(config, "servers")
	switch {
	case len(servers) == 0:
		return nil, invalid("InvalidBodyContent", "", "must supply a server")
	case text(c.body, "username") == "" || text(c.body, "password") == "":
		return nil, invalid("MissingRequired", "", "username or password not provided")
	case strings.HasPrefix(servers[0].(string), "unreachable."):
		return nil, refuse(http.StatusInternalServerError, "ServerError", "ldap: error creating connection to %s", servers[0])
	}
	// The action stores the whole config, and keeps the stored metadata.
	config["labels"], config["annotations"], config["name"] = r.Object["labels"], r.Object["annotations"], r.key
	config["enabled"] = block == "ldapConfig" || isTrue(c.body, "enabled")
	merge(c.schema, r.Object, config, true)
	// Whoever the test login is becomes the caller.
	caller, principal := s.find("user", c.userID), any(r.key+"_user://"+text(c.body, "username"))
	if held := items(caller.Object, "principalIds"); !slices.Contains(held, principal) {
		caller.set(Object{"principalIds": append(held, principal)})
	}
	return nil, nil
}

// LoginFaults says what goes wrong when someone logs in with a provider. It goes by
// what is stored, which lacks the defaults that a GET shows unless a PUT sent them.
func (s *Server) LoginFaults(provider string) (faults []string) {
	config := s.Object("authConfig", provider)
	unset := func(field string) bool {
		return config[field] == nil || config[field] == "" || config[field] == int64(0)
	}
	_, isDirectory := ldapTestInputs[text(config, "type")]
	for fault, is := range map[string]bool{
		"the client secret goes over http://": provider == "github" && !unset("hostname") && config["hostname"] != "github.com" && !isTrue(config, "tls"),
		"port 0 is dialled":                   isDirectory && unset("port"),
		"no user is found":                    isDirectory && (unset("userObjectClass") || unset("userLoginAttribute")),
		"every user reads as disabled":        provider == "activedirectory" && !unset("userEnabledAttribute") && unset("userDisabledBitMask"),
		"the authority has no host":           provider == "azuread" && unset("endpoint"),
	} {
		if is {
			faults = append(faults, fault)
		}
	}
	slices.Sort(faults)
	return faults
}
