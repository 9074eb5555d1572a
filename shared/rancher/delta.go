package rancher

import (
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

// delta is how an object differs from its document.
type delta struct {
	changes []diff.Change
	// rotated names the properties whose secrets are not the ones last sent.
	rotated   []string
	unchecked []string
	// uncompared names those of rotated that an import has yet to compare. Only a step can, as a look reads no secret.
	uncompared []string
	// unsavedDefaults marks an auth config that shows defaults which it may not have stored.
	unsavedDefaults bool
}

func (e engine) compare(s *subject, at place, want, have api.Object) delta {
	table := e.properties()
	have = maps.Clone(have)
	maps.Copy(have, s.Memory.Asked)
	d := delta{changes: table.Compare(want, have, s.Memory.Set)}

	if within := e.home(want).Scope; !at.V1 && within != "" && within != at.Scope {
		d.mustReplace("projectId")
	}
	// A block that holds only passwords may not come back, so its absence proves nothing.
	if blocks := chosen(table, want); len(blocks) > 0 && have[blocks[0].Name] == nil {
		_, wasSet := s.Memory.Set[blocks[0].Name]
		hadAnother := slices.ContainsFunc(table.With(property.Choice), func(p *property.Property) bool {
			_, set := s.Memory.Set[p.Name]
			return have[p.Name] != nil || set && !wasSet
		})
		if hadAnother || e.apiType == "cluster" || at.V1 {
			d.mustReplace(blocks[0].Name)
		}
	}

	secrets, desired := map[string][]property.Secret{}, provider.Stamps{}
	for _, p := range table.Without(property.Local) {
		if own := (property.Table{p}).Secrets(want); len(own) > 0 {
			if secrets[p.Name] = own; !p.Is(property.Fixed) {
				desired[p.Name] = stampOf(s, own)
			}
		}
	}
	d.rotated = s.Memory.Stamps.Outdated(desired)

	for _, p := range table {
		if _, known := s.Memory.Stamps[p.Name]; slices.Contains(d.rotated, p.Name) {
			isAbsent := func(secret property.Secret) bool { return property.At(have, secret.Path) == nil }
			if known || !s.Imported || e.apiType != anyMachineType || slices.ContainsFunc(secrets[p.Name], isAbsent) {
				continue
			}
			d.uncompared = append(d.uncompared, p.Name)
		}
		for _, secret := range secrets[p.Name] {
			switch path, stored := secret.Path.String(), property.At(have, secret.Path); {
			// An import takes its first fingerprint from the server, so that proves nothing of the secret.
			case s.Memory.Fingerprints[path] == "" || p.Is(property.Fixed) || s.AlreadySent && s.Purpose == provider.ForPlan:
				d.unchecked = append(d.unchecked, path)
			case s.Memory.Fingerprints[path] != property.Fingerprint(s.Context, secret.Ref, stored):
				d.changes = append(d.changes, diff.SecretChange(secret.Path...))
			}
		}
	}
	return d
}

func (d *delta) mustReplace(name string) {
	if i := slices.IndexFunc(d.changes, func(c diff.Change) bool { return c.Path.String() == name }); i >= 0 {
		d.changes[i].Fixed = true
		return
	}
	d.changes = slices.Insert(d.changes, 0, diff.Change{Path: diff.Path{name}, Desired: "set", Fixed: true})
}

func stampOf(s *subject, secrets []property.Secret) string {
	var refs []*resource.Secret
	for _, secret := range secrets {
		// The path counts too, or two secrets could swap places unnoticed.
		refs = append(refs, &secret.Ref, &resource.Secret{Key: secret.Path.String() + "=" + secret.Ref.FromSecret + "#" + secret.Ref.Key})
	}
	return s.SecretStamp(refs...)
}

// noteSecrets remembers the secrets of some properties as sent. Have is the
// server's answer, and may be nil.
func noteSecrets(s *subject, sent property.Table, want, have api.Object) {
	for _, p := range sent {
		secrets := property.Table{p}.Secrets(want)
		if len(secrets) == 0 {
			delete(s.Memory.Stamps, p.Name)
			continue
		}
		s.Memory.Stamps.Record(p.Name, stampOf(s, secrets))
		for _, secret := range secrets {
			delete(s.Memory.Fingerprints, secret.Path.String())
			if stored := property.At(have, secret.Path); secret.Readable && stored != nil {
				put(&s.Memory.Fingerprints, secret.Path.String(), property.Fingerprint(s.Context, secret.Ref, stored))
			}
		}
	}
}

func (d delta) empty() bool { return len(d.changes)+len(d.rotated) == 0 && !d.unsavedDefaults }

// needsUpkeep is true when a write is due although the document has not changed.
func (d delta) needsUpkeep(s *subject) bool {
	return s.Settled && (len(d.rotated) > 0 || d.unsavedDefaults)
}

func (d delta) differs(name string) bool {
	return slices.ContainsFunc(d.changes, func(c diff.Change) bool { return c.Path[0] == name })
}

// fixed gives the first change that no update can make, or nil.
func (d delta) fixed() *diff.Change {
	if i := slices.IndexFunc(d.changes, func(c diff.Change) bool { return c.Fixed }); i >= 0 {
		return &d.changes[i]
	}
	return nil
}

// report lists the differences. A secret that has rotated under an unchanged
// document is upkeep, and not one of them.
func (d delta) report(s *subject) []events.Difference {
	report := diff.Report(d.changes)
	for _, name := range d.rotated {
		if !s.Settled && !d.differs(name) && !slices.Contains(d.uncompared, name) {
			report = append(report, diff.Secret(name))
		}
	}
	return report
}

// reportNew lists what a create would send.
func (r *row) reportNew(want api.Object) []events.Difference {
	report := diff.Report(r.properties().Compare(want, nil, nil))
	for _, secret := range r.properties().Secrets(want) {
		report = append(report, diff.Of(secret.Path.String(), "(secret)", nil))
	}
	return report
}

// ignore drops the difference in one property.
func (d *delta) ignore(name string) {
	d.changes = slices.DeleteFunc(d.changes, func(c diff.Change) bool { return c.Path[0] == name })
}
