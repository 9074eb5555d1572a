package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/events/apiv1"
)

// unmanaged is an object that no resource holds.
type unmanaged struct {
	Kind       string `json:"kind"`
	Connection string `json:"connection"`
	ID         string `json:"id"`
	Name       string `json:"name"`
	// Spec is what muster import would print.
	Spec json.RawMessage `json:"spec,omitempty"`
}

// findUnmanaged reports a list that fails, and goes on with the others.
func (d *deployment) findUnmanaged(ctx context.Context, report *driftReport) error {
	stock, err := call(ctx, d, apiv1.Inventory, apiv1.None{})
	if err != nil {
		return err
	}
	parts, err := inParallel(ctx, stock.Searches, func(ctx context.Context, search apiv1.FindRequest) (part driftReport, _ error) {
		page, err := d.importable(ctx, search)
		found, missed := page.Objects, page.Missed
		if err != nil {
			missed = err.Error()
		}
		if missed != "" {
			part.Errors = []string{fmt.Sprintf("list %s on connection %s: %s", search.Kind, search.Connection, missed)}
		}
		twins := setOf(stock.Twins[search.Kind])
		for _, object := range found {
			if object.ManagedBy == "" && !twins[object.ID] {
				part.Unmanaged = append(part.Unmanaged, unmanaged{search.Kind, search.Connection, object.ID, object.Name, object.Document.Spec})
			}
		}
		return part, ctx.Err()
	})
	report.Unmanaged = []unmanaged{}
	for _, part := range parts {
		report.Unmanaged, report.Errors = append(report.Unmanaged, part.Unmanaged...), append(report.Errors, part.Errors...)
	}
	return err
}

func (a *app) showUnmanaged(objects []unmanaged) {
	if len(objects) == 0 {
		a.out.line(plain, "Nothing was found that nobody declared.")
		return
	}
	a.out.line(yellow, "%s that nobody declared; muster import KIND ID prints a document for one:", count(len(objects), "object"))
	rows := [][]string{{"KIND", "CONNECTION", "ID", "NAME"}}
	for _, o := range objects {
		var binding struct{ RoleTemplateID, GlobalRoleID, GroupPrincipalID, UserID, UserPrincipalID string }
		_ = json.Unmarshal(o.Spec, &binding) // other kinds have none of these
		if role := binding.RoleTemplateID + binding.GlobalRoleID; role != "" {
			o.Name += fmt.Sprintf(" (%s for %s)", role, cmp.Or(binding.GroupPrincipalID, binding.UserID, binding.UserPrincipalID))
		}
		rows = append(rows, []string{o.Kind, o.Connection, o.ID, o.Name})
	}
	a.out.table(rows)
}
