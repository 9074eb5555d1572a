package argocd

import (
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

func (c objectChange) generated() []application {
	return c.affected(func(a application) bool { return a.set() == objectName{c.old.id, c.old.namespace} })
}

// deleting tells the Applications that take their resources with them from those that do not.
func (c objectChange) deleting(verb, why string, apps []application) []provider.Consequence {
	return slices.Concat(
		c.holding(events.DeleteWorkloads, "Argo CD "+verb+" these Applications with their resources"+why, filtered(apps, application.takesResources)),
		showing(events.DeleteWorkloads, "Argo CD "+verb+" these Applications, and preserve their resources"+why, filtered(apps, func(a application) bool { return !a.takesResources() })),
	)
}

// Kubernetes deletes a set's Applications with it, whatever its applicationsSync says.
func setRemoval(c objectChange) []provider.Consequence {
	return c.deleting("would delete", "", c.generated())
}

// setVersion is an ApplicationSet before or after an edit.
type setVersion struct {
	fields   tree
	set      appset.Set
	template applicationSpec
	// apps are those that can be worked out. Others may come from the opaque generators, each given as a digest.
	apps   map[string]appset.Application
	opaque []string
}

func (c objectChange) versionOf(fields tree) setVersion {
	fields, _ = c.row.rules().tidy(fields).(tree)
	v := setVersion{fields: fields, set: as[appset.Set](tree{"spec": fields}), template: as[applicationSpec](treeAt(fields, "template", "spec")), apps: map[string]appset.Application{}}
	apps, err := v.set.Generate(c.seen.fleet)
	for _, app := range apps {
		v.apps[app.Name] = app
	}
	for i, g := range as[[]tree](fields["generators"]) {
		if err != nil || slices.Contains(v.set.Opaque(), i) {
			v.opaque = append(v.opaque, shortDigest(g))
		}
	}
	return v
}

// naming stands for all but the generators that goes into the Applications' names.
func (v setVersion) naming() string {
	return shortDigest([]any{diff.At(v.fields, diff.Path{"template", "metadata", "name"}), v.fields["goTemplate"], v.fields["goTemplateOptions"], v.patchOf("metadata")})
}

// patchOf gives the template patch if it may touch one of some fields.
func (v setVersion) patchOf(fields ...string) string {
	if patch := textAt(v.fields, "templatePatch"); slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(patch, field) }) {
		return patch
	}
	return ""
}

// overridesIn lists the templates of a set's generators.
func overridesIn(fields tree) (all []tree) {
	for _, g := range as[[]map[string]tree](fields["generators"]) {
		for _, inner := range g {
			if template, _ := withoutBlanks(inner["template"]).(tree); len(template) > 0 {
				all = append(all, template)
			}
		}
	}
	return all
}

// overrides stands for whatever else than the template can move an Application or have it prune.
func (v setVersion) overrides() string {
	all := []any{v.patchOf("repoURL", "path", "chart", "destination", "prune")}
	for _, template := range overridesIn(v.fields) {
		spec := as[applicationSpec](template["spec"])
		all = append(all, spec.placement(), spec.SyncPolicy.Automated)
	}
	return shortDigest(all)
}

// placementOf fills in the template's placement for one Application, as far as that can be done.
func (v setVersion) placementOf(name string) [][]string {
	placement := v.template.placement()
	if app, known := v.apps[name]; known {
		for _, texts := range placement {
			for i, text := range texts {
				if rendered, err := app.Render(text); err == nil {
					texts[i] = rendered
				}
			}
		}
	}
	return placement
}

func setUpdate(c objectChange) []provider.Consequence {
	before, after := c.versionOf(c.old.fields), c.versionOf(c.fields)
	// What another system yields is the same only while it is asked in the same way.
	sameOpaque := len(without(before.opaque, after.opaque)) == 0 && before.naming() == after.naming() && (before.set.Deletes() || !after.set.Deletes())
	overridden := before.overrides() != after.overrides()
	was, is := before.template.SyncPolicy.Automated, after.template.SyncPolicy.Automated
	policy := after.set.Spec.SyncPolicy.ApplicationsSync
	updates := policy != "create-only" && policy != "create-delete"

	var deleted, doubted, pruned []application
	for _, app := range c.generated() {
		name := app.Metadata.Name
		_, knownBefore := before.apps[name]
		_, knownAfter := after.apps[name]
		prunes := is.prunes() || app.Spec.SyncPolicy.Automated.prunes() && !was.prunes() || overridden && after.patchOf("prune") != ""
		switch {
		case !knownAfter && len(after.opaque) == 0:
			if after.set.Deletes() {
				deleted = append(deleted, app)
			}
		case !knownAfter && (knownBefore || !sameOpaque) && after.set.Deletes():
			doubted = append(doubted, app)
		case !updates:
		case prunes && app.Status.mayRun() && (overridden || moves(before.placementOf(name), after.placementOf(name))),
			startsPruning(app.Spec.SyncPolicy.Automated, is) && app.Status.hasLeftovers():
			pruned = append(pruned, app)
		}
	}
	return slices.Concat(
		c.deleting("would delete", "", deleted),
		c.deleting("may delete", " (the set has a generator that Muster cannot run, such as one that reads git)", doubted),
		c.pruning(pruned, after),
	)
}

func (c objectChange) pruning(apps []application, after setVersion) []provider.Consequence {
	if len(apps) == 0 {
		return nil
	}
	// A rollback only moves them back, so it is never Unrelated.
	return []provider.Consequence{provider.Holding(events.DeleteWorkloads, "these Applications get a new source or destination, or start to prune, so Argo CD may delete resources that they have now: %s", namesOf(apps)).
		About(append(allNames(apps), shortDigest(after.template.placement()))...)}
}
