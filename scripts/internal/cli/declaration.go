package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

// declaration is the flags that plan and apply share.
type declaration struct {
	paths []string
	set   string
	prune bool
	allow allowance
	// reviewed is nil without a saved plan.
	reviewed apiv1.Reviews
}

func (o *declaration) flags(cmd *cobra.Command) {
	requireFiles(cmd, &o.paths)
	o.allow.flag(cmd)
	cmd.Flags().StringVar(&o.set, "set", "", "the `NAME` of the set that owns these documents; its members that are not among them are listed")
	cmd.Flags().BoolVar(&o.prune, "prune", false, "delete the set's members that are not among the documents")
}

// prepared is documents in the order that the deployment asks for.
type prepared struct {
	*deployment
	apiv1.Prepared
	docs      []resource.Document
	byAddress map[resource.Address]*resource.Document
}

// early gives the documents of Early, and the ids that they import.
func (s *prepared) early() (docs []resource.Document, ids []string) {
	for _, address := range s.Early {
		docs, ids = append(docs, *s.byAddress[address]), append(ids, s.byAddress[address].Import)
	}
	return docs, ids
}

// prepare is given how an apply waits, and nil for a plan.
func (a *app) prepare(ctx context.Context, o declaration, applying *waiting) (*prepared, error) {
	docs, err := a.readDocuments(o.paths)
	if err != nil {
		return nil, err
	}
	s := &prepared{byAddress: map[resource.Address]*resource.Document{}}
	request := apiv1.PrepareRequest{Set: o.set, Allow: o.allow, Prune: o.prune, Reviewed: o.reviewed}
	level := apiv1.Reader
	if applying != nil {
		level, request.Applying, request.NoWait = apiv1.Applier, true, applying.noWait
	}
	for i, doc := range docs {
		s.byAddress[doc.Address()] = &docs[i]
		request.Outlines = append(request.Outlines, apiv1.Outline{Address: doc.Address(), Dependencies: doc.Dependencies(), MovedFrom: doc.MovedFrom, Imports: doc.Import != ""})
	}
	if s.deployment, err = a.open(ctx, level); err != nil {
		return nil, err
	}
	if s.Prepared, err = call(ctx, s.deployment, apiv1.Prepare, request); err != nil {
		return nil, err
	}
	for _, address := range s.Order {
		s.docs = append(s.docs, *s.byAddress[address])
	}
	return s, nil
}

func (a *app) listStrays(strays []resource.Address, remedy string) {
	a.log.line(yellow, "These members of the set are no longer in the files; %s:", remedy)
	for _, address := range strays {
		a.log.line(plain, "  %s", address)
	}
}
