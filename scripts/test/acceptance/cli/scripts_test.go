package cli_test

import (
	"errors"
	"github.com/muster/muster/scripts/internal/sandbox"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
)

// bash runs a script in a folder, with muster and the given programs on its PATH.
func (sh shell) bash(folder, script string, programs map[string]string, env ...string) (output, error) {
	sh.t.Helper()
	bin := sh.t.TempDir()
	self, err := os.Executable()
	if err = errors.Join(err, os.Symlink(self, filepath.Join(bin, "muster"))); err != nil {
		sh.t.Fatal(err)
	}
	for name, text := range programs {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/bash\n"+text), 0o700); err != nil {
			sh.t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(sh.t.Context(), "bash", "-e", "-c", sh.Local(script))
	// The proxy refuses, so a call that missed the sandbox would go nowhere.
	cmd.Dir, cmd.Env = folder, slices.Concat(sh.Env(), []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + folder, "MUSTER_PREFIX=" + sh.Prefix, "HTTPS_PROXY=http://127.0.0.1:1", "GORACE=" + os.Getenv("GORACE"),
	}, env)
	out, err := cmd.CombinedOutput()
	return output{t: sh.t, stdout: string(out)}, err
}

// followGuide runs a page's commands. Each must exit 0, unless its comment gives another code.
func (sh shell) followGuide(name string) output {
	sh.t.Helper()
	page, err := os.ReadFile("../../../../docs/" + name)
	if err != nil {
		sh.t.Fatal(err)
	}
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	script = regexp.MustCompile(`(?m)^(.*)# exits (\d).*$`).ReplaceAllString(script, `code=0; $1 || code=$$?; [ $$code = $2 ]`)
	o, err := sh.bash(sh.t.TempDir(), script, nil, "SANDBOX_CA_FILE="+sh.file("ca.pem", sandbox.CA()), "NO_PROXY=127.0.0.1")
	if err != nil {
		sh.t.Fatalf("%v\n%s", err, o.stdout)
	}
	return o
}

func TestTheGuideForAFirstDeploymentWorksAsWritten(t *testing.T) {
	newShell(t).followGuide("deploy-guide.md").says("edited by hand", "2 resources: 2 Deleted")
}

func TestTheGuideForTeamsWorksAsWritten(t *testing.T) {
	o := newShell(t).followGuide("team-guide.md")
	o.says("team    checkout", "8 × rancher.Project", "8 resources: 8 Deleted", "note: pull request 42", "apply refused: team search")
}

// gh stands in for GitHub's CLI, and keeps the comment and the artifact in $GITHUB.
const gh = `case "$1 $2" in
"pr comment") [ "$3 $4" = "42 --body-file" ] && cp "$5" "$GITHUB/comment" ;;
"api repos/acme/shop/commits/merged/pulls") echo "head https://github.example.com/acme/shop/pull/42" ;;
"api "*) ;;
"run list") [[ "$*" = *"--commit head "* ]] && echo 7 ;;
"run download") [ "$3 $4 $5 $6" = "7 --name muster-plan --dir" ] && cp "$GITHUB/muster.plan" "$7" ;;
*) exit 1 ;;
esac`

func TestTheGitHubWorkflowsCommands(t *testing.T) {
	w := newTenants(t)
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	text, err := os.ReadFile("../../../../infra/examples/github/muster.yml")
	if err = errors.Join(err, yaml.Unmarshal(text, &workflow)); err != nil {
		t.Fatal(err)
	}
	github := t.TempDir()
	// Each job has a checkout and a folder of its own.
	job := func(name, role, commit, documents string) (output, error) {
		checkout, temp := t.TempDir(), t.TempDir()
		folder := filepath.Join(checkout, workflow.Env["DOCUMENTS"])
		if err := os.Mkdir(folder, 0o700); err != nil {
			t.Fatal(err)
		}
		w.rewrite(filepath.Join(folder, "all.yaml"), documents)
		env := []string{
			"AWS_ACCESS_KEY_ID=" + w.IAM.Issue(sandboxtest.RoleARN(role)).AccessKeyID, "GITHUB=" + github, "RUNNER_TEMP=" + temp, "NUMBER=42",
			"GITHUB_REPOSITORY=acme/shop", "GITHUB_SHA=" + commit, "GITHUB_WORKFLOW=muster", "GITHUB_ACTOR=a-maintainer",
		}
		for name, value := range workflow.Env {
			env = append(env, name+"="+value)
		}
		var script string
		for _, step := range workflow.Jobs[name].Steps {
			if step.Name != "Install muster" {
				script += step.Run
			}
		}
		// The last line is the upload of the artifact.
		return w.bash(checkout, script+`[ ! -f "$RUNNER_TEMP/muster.plan" ] || cp "$RUNNER_TEMP/muster.plan" "$GITHUB"`, map[string]string{"gh": gh}, env...)
	}
	comment := func() output {
		text, _ := os.ReadFile(filepath.Join(github, "comment"))
		return output{t: t, stdout: string(text)}
	}
	reviewed := checkoutsFiles + doc("Namespace/api", "projectId: "+idOf("Project/checkout"))
	for _, c := range []struct {
		job, commit, documents string
		passes                 bool
		comments, prints       string
	}{
		{"plan", "head", "kind: [", false, "could not plan", "all.yaml"},
		{"plan", "head", checkoutsFiles + doc("Project/x", "clusterId: "+w.lab), false, "rule clusters", ""},
		{"plan", "head", reviewed, true, "+ rancher.Namespace/api: create", ""},
		{"apply", "pushed", reviewed, false, "", "no pull request"},
		{"apply", "merged", reviewed + "onDrift: repair", false, "", "its document has changed"},
		{"apply", "merged", reviewed, true, "", "5 Ready"},
	} {
		o, err := job(c.job, map[string]string{"plan": "checkout-reader", "apply": "checkout-team"}[c.job], c.commit, c.documents)
		if (err == nil) != c.passes {
			t.Fatalf("the job %s: %v\n%s", c.job, err, o.stdout)
		}
		o.says(c.prints)
		comment().says(c.comments)
	}
	w.run(0, "audit", "rancher.Namespace/api").says("pull/42, merged by a-maintainer")
}

func TestCtrlCSaysThatTheWorkGoesOn(t *testing.T) {
	sh := newShell(t)
	held := sh.Faults.On("argocd", "CreateCluster").Hold()
	defer held.Release()
	sh.Apply(cluster("a"))
	sh.Reach(held)

	o, err := sh.bash(t.TempDir(), `set -m
muster wait argocd.Cluster/a 2> log &
until grep -q Working log; do sleep 0.05; done
kill -INT $!; wait $! || echo "code $?"; cat log`, nil)

	if o.says("code 130", "The work goes on"); err != nil {
		t.Error(err)
	}
}
