package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func connectionFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "connection", resource.DefaultConnection, "the `NAME` of the connection to look in")
}

// importable joins the pages of an answer.
func (d *deployment) importable(ctx context.Context, request apiv1.FindRequest) (all apiv1.ImportPage, err error) {
	for {
		page, err := call(ctx, d, apiv1.Import, request)
		all.Objects, all.Missed, all.BuiltIn = append(all.Objects, page.Objects...), cmp.Or(all.Missed, page.Missed), page.BuiltIn
		if err != nil || !page.More {
			return all, err
		}
		request.After = all.Objects[len(all.Objects)-1].ID
	}
}

func (a *app) importCommand() *cobra.Command {
	var request apiv1.FindRequest
	var every importAllFlags
	cmd := &cobra.Command{
		Use:   "import {KIND [ID] | --all [SYSTEM]}",
		Short: "Print documents for objects that already exist",
		Long: `Prints ready-to-apply documents for one object, or for all that a connection has
but the built-in ones. It stores nothing, and applying the documents writes
nothing to the remote. With --all it takes every kind that no resource holds yet,
and the documents refer to each other.`,
		Example: `  muster import argocd.Cluster --connection hub > clusters.yaml
  muster import rancher.Project c-m-4kq2x:p-7vr9d | muster apply -f -
  muster import --all rancher --out fleet`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case every.all:
				return arguments(0, 1)(cmd, args)
			case every != importAllFlags{}:
				return errors.New("--out and --name-prefix go with --all")
			}
			return arguments(1, 2)(cmd, args)
		},
		ValidArgsFunction: a.completeKind,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			if every.all {
				return a.importAll(ctx, d, request.Connection, strings.Join(args, ""), every)
			}
			kind, err := a.reader().FindKind(args[0])
			if err != nil {
				return err
			}
			if request.Kind = kind.Name; len(args) == 2 {
				request.Query.ID = args[1]
			}
			return a.importObjects(ctx, d, request)
		}),
	}
	connectionFlag(cmd, &request.Connection)
	cmd.Flags().BoolVar(&every.all, "all", false, "take every kind, of one SYSTEM or of each that has a connection of that name")
	cmd.Flags().StringVar(&every.folder, "out", "", "with --all, write a file for each kind into `DIR`")
	namePrefixFlag(cmd, &every.namePrefix)
	return cmd
}

func (a *app) importObjects(ctx context.Context, d *deployment, request apiv1.FindRequest) error {
	request.Partial = request.Query.ID == ""
	all, err := d.importable(ctx, request)
	if err != nil {
		return err
	}
	found, missed := all.Objects, all.Missed
	if len(found) == 0 && request.Query.ID != "" {
		return fmt.Errorf("connection %s has no %s with the id %q; muster import %[2]s prints those it has", request.Connection, request.Kind, request.Query.ID)
	}
	page, err := d.list(ctx, apiv1.List, apiv1.ListRequest{Prefix: request.Kind + "/"})
	if err != nil {
		return err
	}
	stored, uses := map[resource.Address]*apiv1.Detail{}, map[string]int{}
	for _, r := range page.Resources {
		stored[r.Address()] = &r
		uses[r.Name]++
	}
	for _, f := range found {
		if f.ManagedBy == "" {
			uses[f.Document.Name]++
		}
	}
	var docs []shownDocument
	code := exitOK
	if missed != "" {
		a.log.line(red, "Some objects are left out, as %s", missed)
		code = exitFailed
	}
	for _, f := range found {
		if r := stored[f.ManagedBy]; r != nil && (r.Import != "" || request.Query.ID != "") {
			r.Import = cmp.Or(r.Import, f.ID)
			docs = append(docs, shownDocument{r.Document, r.Hidden})
			continue
		} else if r != nil {
			a.log.line(yellow, "%s is left out: Muster made it, as %s. See muster export.", f.ID, f.ManagedBy)
			continue
		}
		// Every namesake gets a suffix from its own id, so no name depends on the order of a list.
		name := f.Document.Name
		if namesake := stored[resource.AddressOf(request.Kind, name)]; namesake != nil && namesake.Status == state.Failed && namesake.ID == "" {
			a.log.line(yellow, "%s exists, has failed and holds no object. If it stands for this one, add import: %q to its document instead.", namesake.Address(), f.ID)
		}
		if uses[name] > 1 {
			name += "-" + encode.Digest(request.Connection + "/" + f.ID)[:8]
		}
		if f.Invalid != "" {
			a.log.line(red, "%s is left out, as no valid document describes it: %s", f.ID, f.Invalid)
			code = exitFailed
			continue
		}
		f.Document.Name = name
		docs = append(docs, shownDocument{f.Document, f.Hidden})
	}
	slices.SortFunc(docs, func(a, b shownDocument) int { return cmp.Compare(a.Name, b.Name) })
	if a.log.line(plain, "%s printed.", count(len(docs), "document")); all.BuiltIn > 0 {
		a.log.line(plain, "Passed over: %s.", count(all.BuiltIn, "built-in object"))
	}
	return cmp.Or(a.printDocuments(docs), code.err())
}
