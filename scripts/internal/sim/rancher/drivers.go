package rancher

import (
	"net/http"
	"strings"
)

func (s *Server) driverKind(prefix string, guard func(*call, *record) error) *kind {
	turn := func(active bool) actionFunc {
		return func(c *call, r *record) (any, error) {
			if !active && c.schema.id == "nodeDriver" {
				if err := s.checkDriverUnused(r); err != nil {
					return nil, err
				}
			}
			r.Object["active"] = active
			s.settleDriver(r)
			return s.render(c, r, false), nil
		}
	}
	return &kind{
		prefix: prefix, finalized: true, guard: guard, admit: s.admitDriver,
		stored: func(_ *call, r *record, old Object) {
			if old == nil || old["active"] != r.Object["active"] {
				s.settleDriver(r)
			}
		},
		actions: map[string]actionFunc{"activate": turn(true), "deactivate": turn(false)},
	}
}

func (s *Server) admitDriver(c *call, o, _ Object) error {
	if c.schema.id != "kontainerDriver" || isTrue(o, "builtIn") {
		return nil
	}
	for _, other := range s.all(c.schema.id).where("url", text(o, "url")) {
		if other.key != o["id"] {
			return refuse(http.StatusConflict, "Conflict", "Driver URL already in use: %s", o["url"])
		}
	}
	return nil
}

func (s *Server) settleDriver(r *record) {
	if !isTrue(r.Object, "active") {
		r.set(stateOf("inactive", ""))
		return
	}
	r.set(stateOf("downloading", ""))
	s.soon(r, func() {
		if isTrue(r.Object, "active") {
			r.set(stateOf("active", ""))
		}
	})
}

func (s *Server) checkDriverUnused(r *record) error {
	if len(s.all("nodePool").where("driver", text(r.Object, "name"))) > 0 {
		return webhookDenies("This driver is in use by existing nodes and cannot be disabled")
	}
	return nil
}

func (s *Server) guardNodeDriver(c *call, r *record) error {
	if err := s.checkDriverUnused(r); err != nil {
		return err
	}
	return guardBuiltIn(c, r)
}

// driverBlock returns the name of the object's block that ends in suffix, without the suffix.
func driverBlock(o Object, suffix string) string {
	for field := range o {
		if driver, ok := strings.CutSuffix(field, suffix); ok && child(o, field) != nil {
			return driver
		}
	}
	return ""
}

func (s *Server) credentialKind() *kind {
	return &kind{
		prefix: "cc-", namespace: globalData, annotated: []string{"name", "description"},
		admit: func(c *call, o, _ Object) error {
			const suffix = "credentialConfig"
			if driver := driverBlock(c.body, suffix); driver == "" || o[driver+suffix] == nil {
				return invalid("MissingRequired", "", "a Config field must be set")
			}
			return nil
		},
		guard: func(_ *call, r *record) error {
			for _, cluster := range s.all(StevePrefix + provisioningType).sorted {
				if text(cluster.Object, "spec", "cloudCredentialSecretName") == r.key {
					return invalid("InvalidAction", "", "Cloud credential is currently referenced by provisioning cluster %s", cluster.id())
				}
			}
			if len(s.all("nodeTemplate").where("cloudCredentialId", r.key)) > 0 {
				return notAllowed("Cloud credential is currently referenced by a node template")
			}
			return nil
		},
	}
}
