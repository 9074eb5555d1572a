package proof_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/resource"
)

func TestAThousandDocumentsApplyInOneCommand(t *testing.T) {
	t.Parallel()
	const documents = 1000
	w := sandboxtest.New(t, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.PageSize = 100 })
	w.PutSecret("muster/inputs/token", "cluster-token")
	var fleet strings.Builder
	for i := range documents {
		fmt.Fprintf(&fleet, "---\n{kind: argocd.Cluster, name: c%d, spec: {server: 'https://c%[1]d.example.com', config: {bearerToken: {fromSecret: muster/inputs/token}}}}\n", i)
	}
	muster := func(command, want string) {
		var stdout, stderr strings.Builder
		env := cli.Environment{Stdin: strings.NewReader(w.Local(fleet.String())), Stdout: &stdout, Stderr: &stderr, AWS: new(w.AWS()), Prefix: w.Prefix}
		if code := cli.Run(t.Context(), []string{command, "-f", "-"}, env); code != 0 || !strings.Contains(stdout.String(), want) {
			t.Fatalf("%s exited with %d:\n%s%s", command, code, &stderr, &stdout)
		}
	}

	muster("apply", "1000 resources: 1000 Ready")
	muster("plan", "Plan: 1000 no change.")

	if got := w.Faults.On("argocd", "CreateCluster").Count(); got != documents {
		t.Errorf("%d creates, want %d", got, documents)
	}

	w.Faults.Forget()
	report, calls := w.Sweep(), w.Faults.On("argocd", "*").Count()
	if report.Checked != documents || len(report.Drifted)+len(report.Unknown)+len(report.Started) > 0 || calls > 3 {
		t.Errorf("a sweep of the unchanged fleet made %d calls to Argo CD and found %+v", calls, report)
	}
}

func TestAStreamPastTheLimitIsRefusedAndNeverCutShort(t *testing.T) {
	t.Parallel()
	var said strings.Builder
	stream := strings.NewReader(strings.Repeat("[]"+strings.Repeat(" ", 1<<10), resource.MaxInputBytes>>10))
	code := cli.Run(t.Context(), []string{"validate", "-f", "-"}, cli.Environment{Stdin: stream, Stdout: &said, Stderr: &said})
	if code != 1 || !strings.Contains(said.String(), "stdin: one command takes at most") {
		t.Errorf("validate exited with %d: %s", code, &said)
	}
}
