package argocd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/provider"
)

func nextInDelete(s *subject, seen observation) provider.Decision {
	if s.ID == "" && len(seen.leaving) > 0 {
		s.ID = seen.leaving[0].Server
	}
	if s.ID != "" && !s.Destroys(true) {
		kept := []string{s.ID + " stays registered in Argo CD, at no cost"}
		for _, g := range s.Memory.Grants {
			if !g.isEmpty() {
				kept = append(kept, "so does "+g.String())
			}
		}
		return provider.Retain(strings.Join(kept, "; "))
	}
	if e := seen.existing; e != nil && s.OnDelete == "" && e.mark() == "" && e.Name != s.Memory.Name {
		return provider.Retain(fmt.Sprintf("%s stays registered in Argo CD, at no cost: it has neither Muster's mark nor the name %q, so someone else may have made it", e, s.Memory.Name))
	}
	d, due := nextRemoval(s, seen)
	if !due {
		return provider.Done(strings.Join(s.Memory.Left, "; "))
	}
	if d.Action == provider.ActionStep {
		d.Change = provider.Delete
	}
	return d
}

// nextRemoval takes away the entries that the document no longer asks for, and
// only then what they used inside their clusters.
func nextRemoval(s *subject, seen observation) (d provider.Decision, due bool) {
	if len(seen.leaving) > 0 {
		e := seen.leaving[0]
		if len(seen.exact(e.Server)) > 1 {
			return provider.Refuse("%v", errDuplicates(e)), true
		}
		s.Memory.Before, s.Memory.Removing = seen.fingerprint(), e.secretName()
		d = provider.Act(StepDeregister, "deregistering "+e.Server).With(e.Server).Once(readLag)
		return d.Causing(orphanedByRemoval(s, seen, e, valueOf(seen.current).Name)...), true
	}
	// An import that gives no credentials goes on using those that the entry has.
	inUse := s.Spec.Access != nil || !s.Spec.authenticates()
	if i := slices.IndexFunc(s.Memory.Grants, func(g grant) bool { return g.Server != seen.target || !inUse }); i >= 0 {
		g := s.Memory.Grants[i]
		return provider.Act(StepRevokeAccess, "removing Argo CD's access to "+g.entryServer()).With(g.Server), true
	}
	return d, false
}
