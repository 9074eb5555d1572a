package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/migrate"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/resource"
)

type importAllFlags struct {
	all                bool
	folder, namePrefix string
}

// kindsBehind lists the kinds that the connections of one name may be asked for, of one system or of all.
func (a *app) kindsBehind(ctx context.Context, d *deployment, name, system string) (kinds []resource.Kind, err error) {
	connections, err := call(ctx, d, apiv1.Connections, apiv1.None{})
	if err != nil {
		return nil, err
	}
	var systems []string
	for _, kindName := range a.kinds.Names() {
		kind, _ := a.kinds.Kind(kindName)
		own := resource.Address(kindName).System()
		serves := func(c connection.Connection) bool {
			return c.Name == name && c.System == kind.ConnectionSystem && c.AllowsKind(kindName) == nil
		}
		if !migrate.Findable(kind) {
			continue
		}
		if systems = append(systems, own); strings.EqualFold(cmp.Or(system, own), own) && slices.ContainsFunc(connections, serves) {
			kinds = append(kinds, kind)
		}
	}
	switch systems = slices.Compact(systems); {
	case system != "" && !slices.Contains(systems, strings.ToLower(system)):
		return nil, fmt.Errorf("--all takes one of %s, or none for all of them; for one kind, leave out --all", strings.Join(systems, ", "))
	case len(kinds) == 0:
		return nil, fmt.Errorf("there is no connection %s; muster connections lists them", strings.TrimSpace(system+" "+name))
	}
	return kinds, nil
}

func (a *app) importAll(ctx context.Context, d *deployment, connectionName, system string, f importAllFlags) error {
	kinds, err := a.kindsBehind(ctx, d, connectionName, system)
	if err != nil {
		return err
	}
	// A kind that cannot be listed holds up no other.
	pages, err := inParallel(ctx, kinds, func(ctx context.Context, kind resource.Kind) (apiv1.ImportPage, error) {
		page, err := d.importable(ctx, apiv1.FindRequest{Kind: kind.Name, Connection: connectionName, Partial: true, EveryKind: true})
		if err != nil {
			page = apiv1.ImportPage{Missed: err.Error()}
		}
		return page, ctx.Err()
	})
	if err != nil {
		return err
	}
	stored, err := d.list(ctx, apiv1.List, apiv1.ListRequest{})
	if err != nil {
		return err
	}
	taken := map[resource.Address]bool{}
	for _, r := range stored.Resources {
		taken[r.Address()] = true
	}

	found, builtIn, managed, missed := make([]migrate.Found, len(kinds)), 0, 0, map[string][]string{}
	var causes []string
	for i, page := range pages {
		found[i], builtIn = migrate.Found{Kind: kinds[i], Objects: page.Objects}, builtIn+page.BuiltIn
		for _, object := range page.Objects {
			if object.ManagedBy != "" {
				managed++
			}
		}
		if page.Missed != "" {
			if missed[page.Missed] = append(missed[page.Missed], kinds[i].Name); len(missed[page.Missed]) == 1 {
				causes = append(causes, page.Missed)
			}
		}
	}
	result := migrate.Adopt(found, connectionName, taken, migrate.Options{Reader: a.reader(), NamePrefix: f.namePrefix})
	for _, cause := range causes {
		result.LeftOut = append(result.LeftOut, migrate.Note{About: "some of " + strings.Join(missed[cause], ", "), Text: cause})
	}
	if err := a.deliverImport(result, f.folder); err != nil {
		return err
	}
	a.log.line(plain, "Passed over: %s, and %d that Muster manages already.", count(builtIn, "built-in object"), managed)
	if len(result.LeftOut) > 0 {
		return exitFailed
	}
	return nil
}

func (a *app) deliverImport(result *migrate.Result, path string) error {
	if path == "" || len(result.Documents) == 0 {
		a.showFindings(a.log, result, len(result.LeftOut)+len(result.Notes))
		if path == "" {
			a.log.line(plain, "%s printed.", count(len(result.Documents), "document"))
		} else {
			a.log.line(plain, "Nothing to import, so nothing was written to %s.", path)
		}
		shown := make([]shownDocument, len(result.Documents))
		for i, doc := range result.Documents {
			shown[i].Document = doc
		}
		return a.printDocuments(shown)
	}
	files, err := documentFiles(result.Documents)
	if err != nil {
		return err
	}
	out := folder{path, append(files, a.reportFile(result))}
	if err := out.check(); err != nil {
		return err
	}
	if err := out.write(); err != nil {
		return err
	}
	a.showFindings(a.log, result, shownNotes)
	a.log.line(green, "%s written to %s.", count(len(result.Documents), "document"), path)
	return a.print(result, func() {})
}
