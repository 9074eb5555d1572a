package cli_test

import (
	"net/http"
	"testing"

	"github.com/muster/muster/scripts/internal/sim/rancher"
)

func TestAnImportPrintsWhatHealthyClustersHoldAndNamesTheSickOne(t *testing.T) {
	sh := newShell(t)
	var sick string
	for _, name := range []string{"healthy", "sick"} {
		sick = sh.Rancher.AddCluster(name)
		_, project := sh.Rancher.Call(http.MethodPost, "/v3/projects", rancher.Object{"name": "team", "clusterId": sick})
		sh.Rancher.Call(http.MethodPost, "/v3/project/"+project["id"].(string)+"/secrets", rancher.Object{"name": "in-" + name, "data": rancher.Object{"key": "aHVudGVyMg=="}})
	}
	silence := sh.Faults.On("rancher", "GET /v3/project/"+sick+"*").Always().TimeOut()

	sh.run(1, "import", "rancher.Secret").says("name: in-healthy", "left out", sick).omits("in-sick", "aHVudGVyMg")
	if calls := len(silence.Hits()); calls != 1 {
		t.Errorf("the import waited for the cluster %d times", calls)
	}
	sh.run(1, "lookup", "rancher.Secret", "name=in-healthy").says(sick)

	silence.Release()
	sh.run(0, "import", "rancher.Secret").says("name: in-healthy", "name: in-sick")
}
