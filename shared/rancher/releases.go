package rancher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/shell"
)

// Current servers do not show a release's values. The chart's annotations do show, and an upgrade
// by anyone else replaces them, so they carry the mark and the digests of the values last sent.
const (
	valuesKey       = "muster.dev/values"
	secretValuesKey = "muster.dev/secret-values"
	sourceRepoKey   = "catalog.cattle.io/ui-source-repo"
)

// Helm runs in a pod that must first be scheduled.
const helmLag = 2 * time.Minute

// releaseObjects is the part of AppV2 that the plain engine drives.
func releaseObjects() behaviour {
	return behaviour{
		inspect: inspectRelease, contents: releaseContents, isSystem: isSystemApp,
		derive: func(_ context.Context, _ *view, app, want api.Object) error {
			// A release that Helm's own CLI made names no repository, and is taken to come from the document's.
			app["repoName"] = cmp.Or(
				app.Text("metadata", "labels", "catalog.cattle.io/cluster-repo-name"), chartAnnotations(app).Text(sourceRepoKey), want.Text("repoName"))
			for _, key := range []string{valuesKey, secretValuesKey} {
				delete(chartAnnotations(app), key)
			}
			return nil
		},
		uninstall: func(ctx context.Context, e *edit) error {
			return e.startOperation(ctx, e.at, "uninstall", api.Object{})
		},
	}
}

func chartAnnotations(app api.Object) api.Object {
	return app.Object("spec", "chart", "metadata", "annotations")
}

func isSystemApp(app api.Object) bool {
	return chartAnnotations(app).Text("catalog.cattle.io/hidden") == "true" || app.Text("metadata", "namespace") == "kube-system" ||
		slices.Contains([]string{"cattle-system", "cattle-fleet-system", "cattle-fleet-local-system"}, app.Text("metadata", "namespace"))
}

// valueStamps gives the annotations that stand for a document's values.
func valueStamps(s *subject, want api.Object) api.Object {
	stamps := api.Object{}
	if want["values"] != nil || want["systemDefaultRegistry"] != nil {
		stamps[valuesKey] = encode.Digest(string(encode.JSON([]any{want["values"], want["systemDefaultRegistry"]})))
	}
	if want["secretValues"] != nil {
		ref := property.RefOf(want["secretValues"])
		stamps[secretValuesKey] = s.SecretStamp(&ref)
	}
	return stamps
}

// ownsValues is false for a release whose values no document of this resource has set. They are left alone.
func ownsValues(s *subject, app, want api.Object) bool {
	stored := chartAnnotations(app)
	return len(valueStamps(s, want)) > 0 || isMarked(app, s) && (stored[valuesKey] != nil || stored[secretValuesKey] != nil)
}

func inspectRelease(s *subject, seen *observation) {
	switch status := seen.object.Text("spec", "info", "status"); {
	case strings.HasPrefix(status, "pending-"), status == "uninstalling":
		seen.inProgress = fmt.Sprintf("waiting for Helm: %s is %s", seen.at, status)
	case status != "deployed":
		seen.changes = append(seen.changes, diff.Change{Path: diff.Path{"(release)"}, Desired: "deployed", Actual: status})
	}
	if !ownsValues(s, seen.object, seen.want) {
		return
	}
	stamps, stored := valueStamps(s, seen.want), sentValues(s, seen.object)
	if stamps[valuesKey] != stored[valuesKey] {
		seen.changes = append(seen.changes, diff.UnseenChange("values"))
	} else if stamps[valuesKey] != nil && takesOnTrust(s, seen.object) {
		seen.unchecked = append(seen.unchecked, "values")
	}
	switch {
	case stamps[secretValuesKey] == stored[secretValuesKey]:
	case stamps[secretValuesKey] == nil || stored[secretValuesKey] == nil:
		seen.changes = append(seen.changes, diff.SecretChange("secretValues"))
	default:
		seen.rotated = append(seen.rotated, "secretValues")
	}
}

// releases is the kind AppV2, whose objects are written by operations that run Helm.
type releases struct{ engine }

// helmRequestDigest tells an operation for this very request from one for an earlier.
func helmRequestDigest(s *subject) string {
	return encode.Digest(string(encode.JSON([]any{s.Spec, s.Deleting})))
}

type releaseObservation struct {
	observation
	operation api.Object
}

// observe reads the operation first: once that has ended, the release shows its effect.
func (k releases) observe(ctx context.Context, v *view, s *subject) (seen releaseObservation, err error) {
	at := s.Memory.Operation
	if at.ID != "" && !isRetained(s) {
		if seen.operation, err = newView(v.client, false).get(ctx, at); err != nil {
			return seen, err
		}
	}
	seen.observation, err = k.engine.observe(ctx, v, s)
	switch state := seen.operation.Object("metadata", "state"); {
	case state.Is("error") && s.Memory.OperationDigest == helmRequestDigest(s):
		// The log is not quoted: Helm prints values in it, and this step cannot know the secret ones.
		seen.refusal = fmt.Sprintf("Helm failed (%s); read the log of the operation %s in Rancher's Recent Operations, then change the document or run muster retry %s",
			state.Text("message"), at, shell.Quote(s.Address))
	case state.Is("transitioning") && !state.Is("error"):
		seen.inProgress = "waiting for Helm: " + at.String()
	}
	return seen, err
}

func (k releases) next(s *subject, seen releaseObservation) proposal {
	if seen.operation.Is("metadata", "state", "error") || s.Unconfirmed == StepUpdate && seen.empty() || s.Unconfirmed == StepDelete && seen.object == nil {
		s.Confirm()
	}
	if seen.inProgress == "" {
		s.Memory.Operation, s.Memory.OperationDigest = place{}, ""
	}
	p := k.engine.next(s, seen.observation)
	if p.Action == provider.ActionStep {
		p.Decision = p.Once(helmLag)
	}
	if p.hasUpkeep() {
		p.upkeep = p.upkeep.Once(helmLag)
	}
	return p
}

func (k releases) do(ctx context.Context, client *api.Client, step provider.Step, s *subject) error {
	e, err := k.edit(client, step, s)
	switch {
	case err != nil:
		return err
	case step.Name == StepCreate:
		return provider.WithArgs(step, func(name string) error { return e.install(ctx, name) })
	case step.Name == StepUpdate:
		// An upgrade would also undo drift that has come about since the look.
		if ok, err := e.reread(ctx); !ok || e.empty() || e.upkeepOnly && len(e.changes) > 0 {
			return hadNoEffect(err)
		}
		return e.runHelm(ctx, "upgrade")
	}
	return k.engine.do(ctx, client, step, s)
}

func (e *edit) install(ctx context.Context, name string) error {
	// Rancher's install would upgrade a release that someone has made since the look.
	e.at = e.home(e.want).at(name)
	if other, err := newView(e.client, false).get(ctx, e.at); err != nil || other != nil {
		return hadNoEffect(cmp.Or(err, fmt.Errorf("%s appeared just before the install", e.at)))
	}
	return e.runHelm(ctx, "install")
}

// hadNoEffect marks the error of a step that had only read, so that the run does not wait for its effect.
func hadNoEffect(err error) error {
	if failure.InDoubt(err) {
		return failure.NoEffect(err)
	}
	return err
}
