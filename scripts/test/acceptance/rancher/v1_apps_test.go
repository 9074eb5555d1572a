package rancher_test

import (
	"net/http"
	"testing"

	sim "github.com/muster/muster/scripts/internal/sim/rancher"
)

const (
	app     = "AppV2/it"
	release = "clusterId: $cluster, namespace: shop, repoName: rancher-charts, "
)

func TestRanchersOwnChartGetsItsCRDsAndGlobalsAndRotatedSecretValues(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.PutSecret("muster/inputs/values", "db: {password: first-password}")
	s.ready(app, release+"chartName: rancher-backup, values: {db: {user: u}}, secretValues: {fromSecret: muster/inputs/values}")
	s.holds(s.only(releaseType), helmValues+"db=map[password:first-password user:u]", helmValues+"global/cattle/clusterId=$cluster")
	s.holds(s.Rancher.Object(sim.StevePrefix+releaseType, s.cluster+"/shop/rancher-backup-crd"), "spec/chart/metadata/version="+sim.LatestChart)

	s.PutSecret("muster/inputs/values", "db: {password: second-password}")
	s.undrifted(app)
	s.holds(s.only(releaseType), helmValues+"db/password=second-password")
	s.keepsSecret("second-password", app)
}

func TestHelmsFailuresAreSaidAndCanBeMended(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.fails(app, release+"chartName: missing", "has no chart missing")
	s.fails(app, release+"chartName: broken", "Helm failed (exit code: 123)")
	s.ready(app, release+"chartName: web")
	s.fails(app, release+"chartName: web, name: other", "would lose what it holds")
}

func TestAnAppWithAVolumeIsRetainedByDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ready(app, release+"chartName: db, values: {persistence: {enabled: true}}")
	s.retains(app, "PersistentVolumeClaim")
}

func TestUpgradingAnImportedAppKeepsValuesThatTheDocumentDoesNotSet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.meddle(http.MethodPost, "$v1/"+repoType+"/rancher-charts?action=install",
		`{"namespace":"shop","charts":[{"chartName":"web","version":"1.0.0","releaseName":"theirs","values":{"replicas":3}}]}`)
	s.ready(app, "chartVersion: 1.1.0", "import: $cluster/shop/theirs")
	s.holds(s.only(releaseType), "spec/chart/metadata/version=1.1.0", sim.HelmValues+"=map[replicas:3]")
}
