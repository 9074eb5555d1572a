package argocd_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/scripts/internal/sim/argocd/recording"
)

func TestRecordingsOfObjectsReplay(t *testing.T) {
	files, _ := filepath.Glob("testdata/objects/*.json")
	if len(files) != 5 {
		t.Fatalf("%d recordings, want one for each kind", len(files))
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			var steps []recording.Step
			if err != nil || json.Unmarshal(text, &steps) != nil {
				t.Fatalf("cannot read it: %v", err)
			}
			s, version := argocd.New(argocd.Options{}), ""
			s.SetPolicy("p, muster, *, *, *, allow\np, reader, clusters, get, *, allow")
			s.Put(argocd.Cluster{Server: recording.Cluster, Name: "target", Labels: map[string]string{"env": "prod"}})
			for i, step := range steps {
				r := httptest.NewRequest(step.Method, step.Path, strings.NewReader(strings.ReplaceAll(string(step.Body), recording.Version, version)))
				r.Header.Set("Content-Type", "application/json")
				r.Header.Set("Authorization", "Bearer "+s.IssueToken(step.As))
				reply := httptest.NewRecorder()
				s.ServeHTTP(reply, r)
				if v := recording.VersionIn(reply.Body.Bytes()); v != "" {
					version = v
				}
				if got := recording.Steady(step.Method, reply.Body.Bytes()); reply.Code != step.Status || string(got) != string(step.Answer) {
					t.Errorf("step %d, %s:\nrecorded %d %s\nstand-in %d %s", i, step.Note, step.Status, step.Answer, reply.Code, got)
				}
			}
		})
	}
}
