package cli_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/resource"
)

func offline(t *testing.T) shell {
	t.Parallel()
	return shell{t: t}
}

func TestValidatePrintsNormalisedDocuments(t *testing.T) {
	sh := offline(t)

	docs := decoded[[]resource.Document](sh.run(0, "validate", "-f", "../../../../events/samples/documents", "-o", "json"))
	if len(docs) != 6 || docs[0].Connection != "default" {
		t.Errorf("the samples read as %+v", docs)
	}
	out := sh.with(strings.Replace(cluster("a"), "server:", "sever:", 1), 1, "validate").says("stdin:5: spec.sever: unknown property; did you mean server?")
	if out.stdout != "" {
		t.Errorf("an error went to stdout: %s", out.stdout)
	}
}

func TestHabitsFromOtherToolsAreAnswered(t *testing.T) {
	sh := offline(t)
	sh.run(1, "destroy").says("Did you mean", "delete")
	sh.run(1, "apply", "--dry-run").says("muster plan")
	sh.run(1, "list", "--region", "eu-west-1").says("AWS_REGION")
	sh.run(1, "apply", "--timeout", "30").says("such as 90s")
	sh.run(1, "connect", "argocd", "hub", "--token=hunter2").says("--token-file").omits("hunter2")
	sh.run(1, "secret", "set", "name", "hunter2").says("< FILE").omits("hunter2")
}

func TestEveryKindIsExplained(t *testing.T) {
	sh := offline(t)
	for _, kind := range catalog.Kinds().Names() {
		sh.run(0, "explain", kind).says(kind, "spec")
	}
	sh.run(0, "explain", "rancher.project").says("clusterId", "required", "outputs")
	sh.run(0, "explain", "argocd.Cluster.spec.config").says("bearerToken", "secret").omits("namespaces")
	sh.run(1, "explain", "rancher.Projet").says("did you mean rancher.Project?")
	sh.run(0, "schema").says(`"rancher.Project"`)
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	sh := offline(t)
	commands := 0
	for line := range strings.Lines(sh.run(0, "__complete", "").stdout) {
		if name, _, described := strings.Cut(line, "\t"); described && name != "help" && name != "completion" {
			sh.run(0, name, "--help").says("Examples:", "muster "+name)
			commands++
		}
	}
	if commands < 20 {
		t.Errorf("completion offers only %d commands", commands)
	}
}

// The sandbox of these commands has the default prefix, so they run one after the other.
func TestTheSandboxRunsACommandAndTheDemo(t *testing.T) {
	t.Setenv("AWS_PROFILE", "production")
	sh := shell{t: t}

	sh.run(7, "sandbox", "--", "sh", "-c", `echo "[$AWS_PROFILE] $AWS_ENDPOINT_URL"; cat "$SANDBOX_CA_FILE"; exit 7`).says("[] http://127.0.0.1:", "BEGIN CERTIFICATE")
	sh.run(127, "sandbox", "--", "./no-such-program")
	sh.run(0, "demo").says("4 Ready", "chains to the trust anchor", "env=prod again", "deleteWorkloads (held)", "the change is held", "4 Deleted")
}
