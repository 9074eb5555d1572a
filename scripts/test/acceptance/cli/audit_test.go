package cli_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
)

func (sh shell) audit(args ...string) []apiv1.Entry {
	sh.t.Helper()
	sh.Settle()
	return decoded[[]apiv1.Entry](sh.run(0, append([]string{"audit", "-o", "json"}, args...)...))
}

// story gives each entry as what, caller, note and changes.
func story(entries []apiv1.Entry) (lines []string) {
	for _, e := range entries {
		line := []string{string(e.What), strings.TrimPrefix(e.Caller, "arn:aws:sts::"+sandbox.Account+":assumed-role/")}
		if !e.Verified {
			line = append(line, "unverified")
		}
		if e.Refused {
			line = append(line, "refused")
		}
		for _, c := range e.Changes {
			line = append(line, fmt.Sprintf("%s=%s>%s", c.Path, encode.JSON(c.Actual), encode.JSON(c.Desired)))
		}
		lines = append(lines, strings.TrimSpace(strings.Join(append(line, e.Note), " ")))
	}
	return lines
}

func (sh shell) wantStory(got []apiv1.Entry, want ...string) {
	sh.t.Helper()
	if diff := cmp.Diff(want, story(got)); diff != "" {
		sh.t.Errorf("the log is not as it should be:\n%s", diff)
	}
}

func TestTheLogSaysWhoChangedWhatAndOutlivesTheResource(t *testing.T) {
	sh := newShell(t)
	const a, event = "argocd.Cluster/a", "account " + sandbox.Account + ", source test unverified"
	ann := sh.as("ann-applier")
	ann.with(cluster("a"), 0, "apply", "--set", "fleet")
	made := len(sh.audit(a))

	ann.with(relabelled("a", "dev"), 0, "apply", "--set", "fleet", "--note", "see https://me:hunter22@git.example.com/1")
	sh.as("bob-applier").run(1, "delete", a)
	sh.Settle()
	sh.relabel("a", "by-hand")
	sh.Sweep()
	sh.Send(events.ApplyRequested, `{"kind": "argocd.Cluster", "name": "a", "spec": {"sever": 1}}`)
	sh.Settle()
	sh.Request(events.DeleteRequested, a, events.Tracking{Set: "fleet", Note: "cleaning up"})
	sh.Await(a, state.Deleted)

	sh.wantStory(sh.audit(a)[made:],
		`request ann-applier/session metadata.labels.env="prod">"dev" see https://me:(hidden)@git.example.com/1`,
		`step ann-applier/session metadata.labels.env="prod">"dev"`,
		"outcome ann-applier/session",
		"request bob-applier/session refused",
		`drift muster metadata.labels.env="by-hand">"dev"`,
		"request "+event+" refused",
		"request "+event+" cleaning up", "step "+event, "outcome "+event,
	)
	sh.run(1, "history", a).says("ann-applier", "(not verified)", "any more")
	sh.wantStory(sh.audit("--caller", sandboxtest.RoleARN("bob-applier")), "request bob-applier/session refused")
	sh.wantStory(sh.audit("--caller", "bob-*"), "request bob-applier/session refused")
	if all, inSet := len(sh.audit()), len(sh.audit("--set", "fleet")); inSet != all-2 || len(sh.audit("--set", "other")) != 0 {
		t.Errorf("%d of %d entries are the set's", inSet, all)
	}

	sh.run(1, "audit", "--since", "soon").says("90d")
	sh.ShiftClock(399 * 24 * time.Hour)
	if len(sh.audit(a)) == 0 || len(sh.audit(a, "--since", "398d")) > 0 {
		t.Error("after 399 days the entries must be there, and older than 398")
	}
	if sh.ShiftClock(2 * 24 * time.Hour); len(sh.audit()) > 0 {
		t.Error("entries are shown after their 400 days")
	}
}

func TestTheLogHasEachChangeOfAConnectionATeamOrASecret(t *testing.T) {
	sh := newShell(t)
	ops := sh.as("ops-administrator")
	ops.pipe(sh.Getenv("ARGOCD_TOKEN"), 0, "connect", "argocd", "second", "--url", sh.ArgoCD.URL, "--ca-file", sh.file("ca.pem", sandbox.CA()), "--token-file", "-")
	sh.run(0, "audit").says("replacing its credentials", sh.ArgoCD.URL).omits(sh.Getenv("ARGOCD_TOKEN"))
	made := len(sh.audit())

	ops.run(0, "connect", "argocd", "second", "--max-runs", "2", "--note", "too many")
	ops.run(1, "disconnect", "argocd", "third")
	ops.with("{principals: ['"+sandboxtest.RoleARN("a")+"'], clusters: {}}", 0, "team", "set", "a")
	ops.run(0, "team", "remove", "a")
	ops.pipe("hunter22", 0, "secret", "set", "db", "--key", "password")
	ops.run(0, "pause")

	const by = " ops-administrator/session"
	principals := `["` + sandboxtest.RoleARN("a") + `"]`
	sh.wantStory(sh.audit()[made:],
		"connection"+by+" maxRuns=null>2 too many", "request"+by+" refused",
		"team"+by+" principals=null>"+principals+" clusters=null>{}", "team"+by+" principals="+principals+">null clusters={}>null",
		"secret"+by+" "+sh.Prefix+`/inputs/db#password=null>"(secret)"`, "request"+by,
	)
}

func TestNothingIsChangedIfItsEntryCannotBeWritten(t *testing.T) {
	sh := newShell(t)
	sh.Faults.On("*", "*").Where(tableWrites).Always().Fail(http.StatusBadRequest, "ValidationException")
	var group sync.WaitGroup
	group.Go(func() { sh.try("new-token", "secret", "set", "token") })
	group.Go(func() { sh.try("new-token", "connect", "argocd", "default", "--token-file", "-") })
	group.Go(func() { sh.try(rules("a"), "team", "set", "a", "-f", "-") })
	group.Wait()
	teams, _ := sh.Store.Teams(t.Context())
	if len(teams) > 0 || strings.Contains(sh.Secret("muster/inputs/token")+sh.Secret("muster/connections/argocd/default"), "new-token") {
		t.Error("a change was made without its entry")
	}
}

func TestNoRoleCanDeleteOrUpdateAnEntryAndNoPolicyCanWriteOne(t *testing.T) {
	sh := newShell(t)
	may := func(policy []iam.Statement, action string) bool {
		return slices.ContainsFunc([]string{"audit#0", "audit#rancher.Project/a"}, func(partition string) bool {
			return iam.Allows(policy, iam.Access{Action: "dynamodb:" + action, Resource: awsapi.ARN("dynamodb", "table/"+sh.Prefix), Keys: map[string][]string{"dynamodb:LeadingKeys": {partition}}})
		})
	}
	changes, writers := []string{"DeleteItem", "UpdateItem", "BatchWriteItem", "PartiQLDelete", "PartiQLUpdate"}, 0
	for _, role := range sh.Stack().Roles {
		if slices.ContainsFunc(changes, func(action string) bool { return may(role.Statements(), action) }) {
			t.Errorf("%s can change the log", role.RoleName)
		}
		if may(role.Statements(), "PutItem") {
			writers++
		}
	}
	for _, policy := range sh.Stack().Policies {
		if slices.ContainsFunc(append(changes, "PutItem"), func(action string) bool { return may(policy.PolicyDocument.Statement, action) }) {
			t.Errorf("%s can write the log", policy.ManagedPolicyName)
		}
	}
	if writers == 0 || len(sh.Stack().Policies) != 4 {
		t.Errorf("%d roles write the log, and %d policies are offered", writers, len(sh.Stack().Policies))
	}
}

func TestUnchangedDocumentsShareOneEntry(t *testing.T) {
	sh := newShell(t)
	sh.with(cluster("a")+cluster("b"), 0, "apply")
	made := len(sh.audit())
	sh.as("ci-applier").with(cluster("a")+cluster("b"), 0, "apply", "--note", "nightly")
	sh.wantStory(sh.audit()[made:], "request ci-applier/session nightly")
}
