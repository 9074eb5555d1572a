package cloudhsm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/lifecycle"
)

// before is how the cluster stood when the newest document came. A stack rolls
// back to a document that may be silent on what its Update changed.
type before struct {
	// Spec is the digest of that newest document's spec.
	Spec        string `json:"spec,omitempty"`
	Initialized bool   `json:"initialized,omitempty"`
	Active      bool   `json:"active,omitempty"`
	// The rest is set only where that document asks for something else.
	HsmCount      *int `json:"hsmCount,omitempty"`
	RetentionDays *int `json:"retentionDays,omitempty"`
	// Tags holds the values that were not Muster's.
	Tags map[string]string `json:"tags,omitempty"`
}

func digestOf(spec Spec) string { return lifecycle.Digest(string(lifecycle.JSON(spec))) }

func (at situation) learnBefore() {
	c, spec := at.Cluster, at.Spec
	if at.Rollback || at.Memory.Before.Spec == digestOf(spec) {
		return
	}
	b := before{Spec: digestOf(spec), Initialized: c.isInitialized(), Active: at.Memory.WasActive, Tags: map[string]string{}}
	if have := len(c.Hsms.serving()); spec.HsmCount != nil && *spec.HsmCount != have {
		b.HsmCount = &have
	}
	if days := spec.BackupRetentionDays; days != nil && *days != c.RetentionDays && c.RetentionDays > 0 {
		b.RetentionDays = &c.RetentionDays
	}
	for key := range spec.Tags {
		if value, present := c.Tags[key]; present && !slices.Contains(at.Memory.TagKeys, key) {
			b.Tags[key] = value
		}
	}
	at.Memory.Before = b
}

// goBack fills in, during a rollback, what the document leaves out and the Update changed.
func goBack(s *subject) {
	b := &s.Memory.Before
	if !s.Rollback {
		return
	}
	if b.Spec == digestOf(s.Spec) {
		*b = before{} // the Update never got as far as the cluster
	}
	s.Spec.HsmCount = cmp.Or(s.Spec.HsmCount, b.HsmCount)
	if s.Spec.BackupRetentionDays == nil && b.RetentionDays != nil {
		s.Spec.BackupRetentionDays = new(min(*b.RetentionDays, declared.MaxRetentionDays))
	}
	if len(b.Tags) > 0 {
		tags := maps.Clone(b.Tags)
		maps.Copy(tags, s.Spec.Tags)
		s.Spec.Tags = tags
	}
}

// endRollback names, in the decision that ends the run, what stays as the Update left it.
func (at situation) endRollback(d lifecycle.Decision) lifecycle.Decision {
	if d.Action == lifecycle.ActionStep || d.Action == lifecycle.ActionWait {
		return d
	}
	if stays := at.staying(); len(stays) > 0 {
		report := "The rollback could not undo everything: " + strings.Join(stays, "; ") + "."
		d.Message, d.Warning = report+" "+d.Message, strings.TrimSpace(report+" "+d.Warning)
	}
	// Restored tags are their former owner's again.
	m := &at.Memory
	m.TagKeys = slices.DeleteFunc(m.TagKeys, func(key string) bool { _, restored := m.Before.Tags[key]; return restored })
	m.Before = before{}
	return d
}

func (at situation) staying() (all []string) {
	c, b := at.Cluster, at.Memory.Before
	if want, have := at.Spec.HsmCount, len(c.Hsms.serving()); want != nil && *want != have && at.Memory.WasActive {
		all = append(all, fmt.Sprintf("hsmCount stays %d, not %d, costing %s", have, *want, cost(have)))
	}
	if want := cmp.Or(b.RetentionDays, at.Spec.BackupRetentionDays); want != nil && *want != c.RetentionDays {
		all = append(all, fmt.Sprintf("backupRetentionDays stays %d, not %d", c.RetentionDays, *want))
	}
	if expired := at.Backups.newest(statePendingDeletion); expired != nil && b.RetentionDays != nil {
		all = append(all, "backups are marked for deletion, and each can be brought back for 7 days, as with "+restoreCommand(expired))
	}
	if at.wantsOtherType() {
		all = append(all, "hsmType stays "+c.HsmType)
	}
	if b.Spec != "" && !b.Initialized && c.isInitialized() {
		all = append(all, "the cluster stays initialized, with its certificate")
	}
	if b.Spec != "" && !b.Active && at.Memory.WasActive {
		all = append(all, "the cluster stays activated")
	}
	return all
}
