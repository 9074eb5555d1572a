package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

const savedPlanFormat = 1

// savedPlan is the file of plan --out. It holds digests in place of the documents, whose
// hidden values may be passwords, so an apply reads those again.
type savedPlan struct {
	Format     int             `json:"musterPlan"`
	Deployment string          `json:"deployment"`
	CreatedAt  time.Time       `json:"createdAt"`
	Paths      []string        `json:"paths"`
	Set        string          `json:"set,omitempty"`
	Prune      bool            `json:"prune,omitempty"`
	Allow      []string        `json:"allow,omitempty"`
	Plan       []apiv1.Planned `json:"plan"`
	// Imports lets the plan be shown without its documents.
	Imports []resource.Address `json:"imports,omitempty"`
}

// checkPlanPath keeps a saved plan from replacing a document, or being read as one.
func checkPlanPath(out string, paths []string) error {
	target, _ := filepath.Abs(out) // saving it will tell what is wrong
	for _, path := range paths {
		within, _ := filepath.Abs(path)
		below, err := filepath.Rel(within, target)
		isRead := slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(out))) && !strings.HasPrefix(filepath.Base(out), ".")
		if out != "" && err == nil && (below == "." || isRead && filepath.IsLocal(below)) {
			return fmt.Errorf("--out %s is among the documents in %s; end its name in .plan, or save it elsewhere", out, path)
		}
	}
	return nil
}

func (a *app) savePlan(path string, o declaration, plan []apiv1.Planned, docs []resource.Document) error {
	var imports []resource.Address
	for _, doc := range docs {
		if doc.Import != "" {
			imports = append(imports, doc.Address())
		}
	}
	text, err := encodeJSON(savedPlan{savedPlanFormat, a.prefix, time.Now().UTC().Truncate(time.Second), o.paths, o.set, o.prune, o.allow, plan, imports})
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("save the plan: %w", err)
	}
	a.log.line(plain, "Saved. To apply exactly this, with its consequences: muster apply --plan %s", shell.Quote(path))
	return nil
}

func (a *app) loadPlan(path string) (saved savedPlan, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return saved, fmt.Errorf("read the saved plan: %w", err)
	}
	if raw, err = resource.Text(raw); err == nil {
		err = json.Unmarshal(raw, &saved)
	}
	switch {
	case err != nil || saved.Format == 0 || len(saved.Plan) == 0:
		return saved, fmt.Errorf("%s is not a saved plan, or not the whole of one; make one with muster plan --out FILE", path)
	case saved.Format != savedPlanFormat:
		return saved, fmt.Errorf("%s was saved by another release; plan again", path)
	case saved.Deployment != a.prefix:
		return saved, fmt.Errorf("%s is a plan for the deployment %q, and this is %q; see --prefix", path, saved.Deployment, a.prefix)
	}
	return saved, nil
}

// readPlan gives an apply the settings that its plan was made with. Only -f may differ.
func (a *app) readPlan(path string, o *declaration, flags *pflag.FlagSet) error {
	saved, err := a.loadPlan(path)
	switch {
	case err != nil:
		return err
	case flags.Changed("set") && o.set != saved.Set, flags.Changed("prune") && o.prune != saved.Prune, flags.Changed("allow") && !slices.Equal(o.allow, saved.Allow):
		return fmt.Errorf("--set, --prune and --allow come from the saved plan, and %s was made with others; leave them out, or plan again", path)
	}
	if len(o.paths) == 0 {
		for _, documents := range saved.Paths {
			if _, err := os.Stat(documents); err != nil {
				return fmt.Errorf("the plan was made of the documents in %q, which are not here; run this where it was made, or name them with -f", documents)
			}
		}
		o.paths = saved.Paths
	}
	o.set, o.prune, o.allow, o.reviewed = saved.Set, saved.Prune, saved.Allow, apiv1.Reviews{}
	for _, planned := range saved.Plan {
		o.reviewed[planned.Address] = planned.Review
	}
	return nil
}

// checkStillHolds has the deployment plan every document again, and compare, before any is sent.
func (s *prepared) checkStillHolds(ctx context.Context, o declaration) error {
	plan, err := s.plan(ctx, o)
	if err != nil {
		return err
	}
	var stale []error
	for _, planned := range plan {
		if planned.Stale != "" {
			stale = append(stale, fmt.Errorf("%s: %s", planned.Address, planned.Stale))
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return fmt.Errorf("the saved plan no longer holds; nothing was written, so plan again\n%w", resource.ProblemsOf(errors.Join(stale...)).Err())
}
