package rancher

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
)

const (
	operationType = "catalog.cattle.io.operation"
	// helmTimeout is the provider's, as large charts outlast Helm's own five minutes.
	helmTimeout = 10 * time.Minute
)

func (e *edit) startOperation(ctx context.Context, on place, action string, input api.Object) error {
	answer, err := e.client.Call(ctx, http.MethodPost, on.path()+"?action="+action, input)
	if err != nil {
		return err
	}
	e.s.Memory.Operation = place{V1: true, Scope: on.Scope, Type: operationType, Namespace: answer.Text("operationNamespace"), ID: answer.Text("operationName")}
	e.s.Memory.OperationDigest = helmRequestDigest(e.s)
	return nil
}

func (e *edit) runHelm(ctx context.Context, action string) error {
	want := e.want
	repo := place{V1: true, Scope: e.at.Scope, Type: repoType, ID: cmp.Or(want.Text("repoName"), e.have.Text("repoName"))}
	charts, err := e.charts(ctx, newView(e.client, false), repo)
	if err != nil {
		return hadNoEffect(err)
	}
	// A chart of CRDs must be in place before the one that uses them.
	input := api.Object{"namespace": e.at.Namespace, "charts": charts, "wait": want["wait"] != false || len(charts) > 1, "timeout": helmTimeout.String()}
	options := map[string]string{
		"disableHooks": "noHooks", "disableOpenApiValidation": "disableOpenAPIValidation", "projectId": "projectId",
		"skipSchemaValidation": "skipSchemaValidation",
	}
	if action == "upgrade" {
		delete(options, "projectId")
		options["forceUpgrade"], options["cleanupOnFail"] = "force", "cleanupOnFail"
	}
	for name, field := range options {
		if want[name] != nil {
			input[field] = want[name]
		}
	}
	return e.startOperation(ctx, repo, action, input)
}

// charts lists what to install: the document's chart, after the one that it says it needs.
func (e *edit) charts(ctx context.Context, v *view, repo place) ([]api.Object, error) {
	s := e.s
	chart, err := e.findChart(ctx, v, repo)
	if err != nil {
		return nil, err
	}
	annotations := mergePatch(e.want.Object("annotations"), valueStamps(s, e.want))
	maps.Copy(annotations, api.Object{
		provider.MarkKey: s.Mark.Nonce, provider.HolderKey: s.Mark.Holder(), sourceRepoKey: repo.ID, sourceRepoKey + "-type": "cluster",
	})
	release := api.Object{"chartName": chart["name"], "version": chart["version"], "releaseName": e.at.ID, "annotations": annotations}

	// Given no values, Helm keeps the release's own.
	var values api.Object
	if e.object == nil || ownsValues(s, e.object, e.want) {
		if values, err = e.helmValues(ctx, v, chart); err != nil {
			return nil, err
		}
		if release["values"] = values; e.object != nil {
			release["resetValues"] = true
		}
	}

	name, version, needed := strings.Cut(chart.Text("annotations", "catalog.cattle.io/auto-install"), "=")
	if !needed {
		return []api.Object{release}, nil
	}
	if version == "" || version == "match" {
		version = chart.Text("version")
	}
	first := api.Object{"chartName": name, "version": version, "releaseName": name}
	if values["global"] != nil {
		first.Set(values["global"], "values", "global")
	}
	return []api.Object{first, release}, nil
}

func (e *edit) findChart(ctx context.Context, v *view, repo place) (api.Object, error) {
	if repo.ID == "" {
		return nil, failure.Finalf("the release does not say which repository it came from; give spec.repoName")
	}
	switch object, err := v.get(ctx, repo); {
	case err != nil:
		return nil, err
	case object == nil:
		return nil, failure.Finalf("cluster %s has no repository %q; declare it as a rancher.CatalogV2, and take spec.repoName from its output name", repo.Scope, repo.ID)
	case object.At("spec", "enabled") == false:
		return nil, failure.Finalf("the repository %s is disabled; enable it", repo)
	case !isDownloaded(object):
		return nil, failure.Busy(errors.New("waiting for the repository: "+stateOf(object)), clusterWait)
	}
	name, version := cmp.Or(e.want.Text("chartName"), e.have.Text("chartName")), e.want.Text("chartVersion")
	if version == "" && name == e.have.Text("chartName") {
		version = e.have.Text("chartVersion")
	}
	info, err := v.client.Call(ctx, http.MethodGet, repo.path()+"?"+url.Values{"link": {"info"}, "chartName": {name}, "version": {version}}.Encode(), nil)
	if api.IsNotFound(err) {
		return nil, failure.Finalf("the repository %s has no chart %s; check spec.chartName and spec.chartVersion", repo, strings.TrimSpace(name+" "+version))
	}
	if err != nil {
		return nil, err
	}
	chart := info.Object("chart")
	if got := chart.Text("version"); e.want["chartVersion"] != nil && got != version {
		return nil, failure.Finalf("the repository takes version %s to mean %s; write that in spec.chartVersion", version, got)
	}
	return chart, checkFixedPlace(chart, e.at)
}

func isRanchers(chart api.Object) bool {
	return chart.Text("annotations", "catalog.cattle.io/certified") == "rancher"
}

// Some of Rancher's own charts work only under one name, in one namespace.
func checkFixedPlace(chart api.Object, home place) error {
	name := cmp.Or(chart.Text("annotations", "catalog.cattle.io/release-name"), home.ID)
	namespace := cmp.Or(chart.Text("annotations", "catalog.cattle.io/namespace"), home.Namespace)
	if isRanchers(chart) && (name != home.ID || namespace != home.Namespace) {
		return failure.Finalf("the chart %s must be installed with spec.name: %s and spec.namespace: %s", chart.Text("name"), name, namespace)
	}
	return nil
}

func (e *edit) helmValues(ctx context.Context, v *view, chart api.Object) (api.Object, error) {
	values, err := e.globalValues(ctx, v, chart)
	if err != nil {
		return nil, err
	}
	values = overlay(values, e.want.Object("values"))
	if e.want["secretValues"] == nil {
		return values, nil
	}
	ref := property.RefOf(e.want["secretValues"])
	text, err := e.secret(ctx, ref)
	if err != nil {
		return nil, err
	}
	var secret api.Object
	// The parser's error is dropped, as it can quote the secret.
	if yaml.Unmarshal([]byte(text), &secret) != nil {
		return nil, failure.Finalf("spec.secretValues: secret %s must hold an object in YAML or JSON", ref.FromSecret)
	}
	// Each value by itself, as a server that quotes the request does not quote the YAML.
	e.services.Secrets.Conceal(api.Texts(secret)...)
	return overlay(values, secret), nil
}

// overlay merges as Helm does, keeping a null, which removes one of the chart's defaults.
func overlay(under, over api.Object) api.Object {
	merged := api.Object{}
	maps.Copy(merged, under)
	for key, value := range over {
		if object := api.AsObject(value); object != nil {
			value = overlay(merged.Object(key), object)
		}
		merged[key] = value
	}
	return merged
}

// globalValues are those that Rancher's own charts expect from its UI. Other charts get them only when asked.
func (e *edit) globalValues(ctx context.Context, v *view, chart api.Object) (api.Object, error) {
	if !isRanchers(chart) && e.want["systemDefaultRegistry"] == nil {
		return nil, nil
	}
	cluster, err := v.get(ctx, managementPlace("cluster", e.at.Scope))
	if err != nil {
		return nil, err
	}
	setting, _, err := v.setting(ctx, "system-default-registry")
	registry := cmp.Or(e.want.Text("systemDefaultRegistry"), setting)
	cattle := api.Object{"clusterId": e.at.Scope, "clusterName": cluster.Text("name"), "systemDefaultRegistry": registry}
	return api.Object{"global": api.Object{"cattle": cattle, "systemDefaultRegistry": registry}}, err
}
