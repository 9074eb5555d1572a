package rancher

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"
)

func (s *Server) setting(name string) string {
	o := s.object("setting", name)
	return cmp.Or(text(o, "value"), text(o, "default"))
}

func (s *Server) minutes(setting string) time.Duration {
	n, _ := strconv.Atoi(s.setting(setting))
	return time.Duration(n) * time.Minute
}

func showSetting(_ *call, shown Object) {
	shown["customized"] = text(shown, "value") != ""
	shown["value"], shown["default"] = cmp.Or(text(shown, "value"), text(shown, "default")), text(shown, "default")
	switch {
	case shown["source"] == "env":
	case isTrue(shown, "customized"):
		shown["source"] = "db"
	default:
		shown["source"] = "default"
	}
}

func guardSetting(_ *call, r *record) error { return checkWritable(r.Object) }

func checkWritable(setting Object) error {
	switch {
	case setting["source"] == "env":
		return notAllowed("%s is readOnly because its value is from environment variable", setting["id"])
	case setting["id"] == "cacerts":
		return notAllowed("cacerts is readOnly")
	}
	return nil
}

func admitSetting(c *call, _, old Object) error {
	if err := checkWritable(old); err != nil {
		return err
	}
	if _, ok := c.body["value"].(string); !ok {
		return errors.New("value not found")
	}
	return nil
}

func (s *Server) featureIsOn(name string) bool {
	feature := s.object("feature", name)
	return cmp.Or(dig(feature, "status", "lockedValue"), feature["value"], dig(feature, "status", "default")) == true
}

func admitFeature(_ *call, o, _ Object) error {
	if locked := dig(o, "status", "lockedValue"); locked != nil && o["value"] != nil && o["value"] != locked {
		return webhookDenies("feature flag cannot be changed from current value: %v", locked)
	}
	return nil
}

func admitAdmissionTemplate(_ *call, o, _ Object) error {
	for _, mode := range []string{"enforce", "audit", "warn"} {
		if level := text(o, "configuration", "defaults", mode); !slices.Contains([]string{"", "privileged", "baseline", "restricted"}, level) {
			return webhookDenies("defaults.%s: Invalid value: %q: must be one of privileged, baseline, restricted", mode, level)
		}
	}
	return nil
}

func (s *Server) guardAdmissionTemplate(_ *call, r *record) error {
	if r.key == "rancher-privileged" || r.key == "rancher-restricted" {
		return webhookDenies("Cannot delete built-in template '%s'", r.key)
	}
	if len(s.all("cluster").where("defaultPodSecurityAdmissionConfigurationTemplateName", r.key)) > 0 {
		return webhookDenies("Cannot delete template '%s' as it is being used by a cluster", r.key)
	}
	return nil
}
