package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/lifecycle"
	"github.com/muster/muster/shared/resource"
)

// declaration is the flags that plan and apply share.
type declaration struct {
	paths []string
	set   string
	prune bool
	allow allowance
}

func (o *declaration) flags(cmd *cobra.Command) {
	requireFiles(cmd, &o.paths)
	o.allow.flag(cmd)
	cmd.Flags().StringVar(&o.set, "set", "", "the `NAME` of the set that owns these documents; its members that are not among them are listed")
	cmd.Flags().BoolVar(&o.prune, "prune", false, "delete the set's members that are not among the documents")
}

// declared is documents beside what a deployment already has.
type declared struct {
	*deployment
	declaration
	docs    []resource.Document // each after its dependencies
	inFiles map[resource.Address]*resource.Document
	// stored holds the records of the documents and of their dependencies.
	stored recordsByAddress
	// moves gives the new address of each one that a document is about to take over.
	moves   map[resource.Address]resource.Address
	members map[resource.Address]member
	// owned counts the resources of each owner.
	owned map[lifecycle.Owner]int
	// strays are the members of the set that are not in the files.
	strays []resource.Address
	// outsiders gives an address's dependants that are in neither the files nor the set.
	outsiders map[resource.Address][]resource.Address
}

// member is a resource of the set, as it stood before anything was sent.
type member struct {
	requestedAt                             time.Time
	deleting, holdsObject, allowsMassDelete bool
	// destroysMembers is true of an enrollment whose registrations go with it.
	destroysMembers bool
}

func (a *app) declare(ctx context.Context, o declaration) (*declared, error) {
	if o.prune && o.set == "" {
		return nil, errors.New("--prune needs --set NAME, to know which resources these files once held")
	}
	if err := checkSet(o.set); err != nil {
		return nil, err
	}
	docs, err := a.readDocuments(o.paths)
	if err != nil {
		return nil, err
	}
	s := &declared{declaration: o, inFiles: map[resource.Address]*resource.Document{}, outsiders: map[resource.Address][]resource.Address{}}
	if s.docs, err = resource.InOrder(docs); err != nil {
		return nil, err
	}
	if s.deployment, err = a.open(ctx); err != nil {
		return nil, err
	}
	var addresses []resource.Address
	for _, doc := range docs {
		s.inFiles[doc.Address()] = &doc
		addresses = append(append(addresses, doc.Address()), doc.Dependencies()...)
		if doc.MovedFrom != "" {
			addresses = append(addresses, doc.MovedFrom)
		}
	}
	if s.stored, err = s.load(ctx, addresses); err != nil {
		return nil, err
	}
	if err := s.findMoves(); err != nil {
		return nil, err
	}
	if err := s.checkForCycle(ctx); err != nil || o.set == "" {
		return s, err
	}
	if err := s.findStrays(ctx, o.set); err != nil || !o.prune {
		return s, err
	}
	return s, s.checkStraysUnneeded()
}

func (s *declared) findMoves() error {
	s.moves = map[resource.Address]resource.Address{}
	for _, doc := range s.docs {
		switch from := doc.MovedFrom; {
		case !s.stored[doc.Address()].AwaitsMove(doc):
		case s.inFiles[from] != nil:
			return fmt.Errorf("%s has movedFrom: %s, which is in the files too; take one of the two out", doc.Address(), from)
		case s.moves[from] != "":
			return fmt.Errorf("%s and %s both have movedFrom: %s; only one can have its object", s.moves[from], doc.Address(), from)
		default:
			s.moves[from] = doc.Address()
		}
	}
	return s.checkDependencies(func(address resource.Address) bool { return s.moves[address] != "" }, "movedFrom renames; refer to its new address")
}

// checkForCycle follows the dependencies that lead out of the files.
func (s *declared) checkForCycle(ctx context.Context) error {
	docs := slices.Clone(s.docs)
	for loaded := s.stored; len(loaded) > 0; {
		var further []resource.Address
		for address, r := range loaded {
			if r.Live() && s.inFiles[address] == nil {
				docs, further = append(docs, r.Document), append(further, r.Document.Dependencies()...)
			}
		}
		var err error
		if loaded, err = s.load(ctx, slices.DeleteFunc(further, s.stored.has)); err != nil {
			return err
		}
		maps.Copy(s.stored, loaded)
	}
	_, err := resource.InOrder(docs)
	return err
}

func (s *declared) findStrays(ctx context.Context, set string) error {
	s.members, s.owned = map[resource.Address]member{}, map[lifecycle.Owner]int{}
	for r, err := range s.table.Records(ctx, "") {
		if err != nil {
			return err
		}
		if s.owned[r.Owner]++; r.Owner == lifecycle.SetOwner(set) {
			s.members[r.Address()] = member{r.RequestedAt, r.Deleting, r.HoldsObject(), slices.Contains(r.Document.Allow, events.MassDelete), r.Document.OnDelete == resource.Destroy}
		}
		switch {
		case s.inFiles[r.Address()] != nil, s.moves[r.Address()] != "":
		case r.Owner == lifecycle.SetOwner(set):
			s.strays = append(s.strays, r.Address())
		default:
			for _, dependency := range r.Document.Dependencies() {
				s.outsiders[dependency] = append(s.outsiders[dependency], r.Address())
			}
		}
	}
	return nil
}

func checkSet(name string) error {
	if err := resource.CheckName(name); err != nil && name != "" {
		return fmt.Errorf("--set: %w", err)
	}
	return nil
}

func (s *declared) checkStraysUnneeded() error {
	return s.checkDependencies(func(address resource.Address) bool {
		_, stray := slices.BinarySearch(s.strays, address)
		return stray
	}, "--prune would delete")
}

func (s *declared) checkDependenciesExist() error {
	missing := func(a resource.Address) bool { return s.inFiles[a] == nil && !s.stored[a].Live() }
	going := func(a resource.Address) bool {
		return s.inFiles[a] == nil && s.stored[a].Live() && s.stored[a].Deleting
	}
	return errors.Join(s.checkDependencies(missing, "is neither in these files nor applied"), s.checkDependencies(going, "is being deleted"))
}

func (s *declared) checkDependencies(wrong func(resource.Address) bool, which string) error {
	var errs []error
	for _, doc := range s.docs {
		for _, dependency := range doc.Dependencies() {
			if wrong(dependency) {
				errs = append(errs, fmt.Errorf("%s depends on %s, which %s", doc.Address(), dependency, which))
			}
		}
	}
	return resource.ProblemsOf(errors.Join(errs...)).Err()
}
