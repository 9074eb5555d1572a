//go:build e2e

// Package moto_test asks a second emulator, which shares no code with the sandbox.
package moto_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sandbox/template"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/scripts/test/e2e/servers"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// startMoto returns moto's URL. Its workflows call functions at lambdaPort.
func startMoto(t *testing.T, lambdaPort string) string {
	t.Helper()
	prefix, err := servers.Install(t.Context(), "moto=5.1.22", "antlr-python-runtime", "jsonpath-ng")
	check(t, err)
	group, err := servers.NewGroup()
	check(t, err)
	t.Cleanup(group.Close)
	port := servers.FreePort()
	check(t, group.Start(t.Context(), filepath.Join(prefix, "bin", "moto_server"), []string{"-H", "127.0.0.1", "-p", port},
		[]string{"MOTO_ACCOUNT_ID=" + sandbox.Account, "MOTO_PORT=" + lambdaPort, "AWS_ACCESS_KEY_ID=moto", "AWS_SECRET_ACCESS_KEY=moto"}, servers.Listening(port)))
	moto := servers.API{URL: "http://127.0.0.1:" + port, Client: http.DefaultClient}
	_, err = moto.Call(t.Context(), http.MethodPost, "/moto-api/config", strings.NewReader(`{"stepfunctions": {"execute_state_machine": true}}`))
	check(t, err)
	t.Setenv(sandboxtest.EnvDynamoDB, moto.URL)
	return moto.URL
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheStoresTestsPassOnMoto(t *testing.T) {
	startMoto(t, servers.FreePort())
	out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-parallel=1", "-v", "-run=^TestStore", "../../acceptance/core").CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%d tests passed", bytes.Count(out, []byte("--- PASS")))
}

const documents = `
kind: argocd.Cluster
name: prod
spec:
  server: https://prod.example.com
  config: {bearerToken: {fromSecret: muster/inputs/sandbox, key: token}}
---
kind: cloudhsm.Cluster
name: payments
onDelete: destroy
spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [SUBNET], hsmCount: 1}
---
kind: rancher.Cluster
name: prod
spec:
  access: {kubeconfig: {fromSecret: muster/inputs/sandbox, key: kubeconfig}}
---
kind: eks.Enrollment
name: fleet
spec: {argocd: {}}
`

func TestTheStateMachinesRunUnadaptedOnMoto(t *testing.T) {
	functions := httptest.NewUnstartedServer(nil)
	t.Cleanup(functions.Close)
	address, err := url.Parse("//" + functions.Listener.Addr().String())
	check(t, err)
	moto := startMoto(t, address.Port())
	// moto's Waits take real time, so nothing remote does.
	w := sandboxtest.New(t, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.CloudHSM.Durations = cloudhsm.Uniform(1) })
	functions.Config.Handler = w
	functions.Start()
	w.Reroute("states", w.Proxy(moto))

	// Each of these takes an edge that a run without faults never does.
	edges := map[string]*faults.Rule{
		"a step's Catch":       w.Faults.On("argocd", "CreateCluster").CrashAfter(),
		"poll-state's Retry":   w.Faults.On("dynamodb", "*GetItem").From("fleet-poll-state").CrashBefore(),
		"a Wait after a fault": w.Faults.On("cloudhsm", "DescribeClusters").Times(3).Fail(http.StatusServiceUnavailable, ""),
	}
	subnet, _, _ := strings.Cut(w.Getenv("SANDBOX_SUBNETS"), ",")
	for _, document := range strings.Split(strings.Replace(documents, "SUBNET", subnet, 1), "---") {
		address := w.Documents(document)[0].Address()
		runOnMoto(t, w, address, func() { w.Apply(document) }, state.Ready)
		runOnMoto(t, w, address, func() { w.Delete(address) }, state.Deleted)
	}
	for edge, fault := range edges {
		if len(fault.Hits()) == 0 {
			t.Errorf("%s was not tried", edge)
		}
	}
	if ours := len(w.Workflows.Executions()); ours > 0 {
		t.Errorf("%d executions ran in the sandbox, and not on moto", ours)
	}
}

// runOnMoto has a machine for one execution only, as moto cannot start another beside one that has run.
func runOnMoto(t *testing.T, w *sandboxtest.World, address resource.Address, ask func(), want state.Status) {
	t.Helper()
	api, machines := sfn.NewFromConfig(w.AWS()), w.Stack().Machines
	m := machines[slices.IndexFunc(machines, func(m template.Machine) bool { return m.StateMachineName == w.Prefix+"-"+address.Workflow() })]
	made, err := api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{Name: &m.StateMachineName, Definition: &m.DefinitionString, RoleArn: &m.RoleArn})
	check(t, err)
	ask()
	w.Await(address, want)
	w.Eventually("moto's execution has succeeded", func() bool {
		out, err := api.ListExecutions(t.Context(), &sfn.ListExecutionsInput{StateMachineArn: made.StateMachineArn})
		check(t, err)
		return len(out.Executions) == 1 && out.Executions[0].Status == types.ExecutionStatusSucceeded
	})
	_, err = api.DeleteStateMachine(t.Context(), &sfn.DeleteStateMachineInput{StateMachineArn: made.StateMachineArn})
	check(t, err)
}
