package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
)

func TestASecretsKeysAreNotErasedUnasked(t *testing.T) {
	sh := newShell(t)
	sh.pipe("first", 0, "secret", "set", "prod", "--key", "token")

	sh.pipe("other", 1, "secret", "set", "prod").says("(token)", "--replace").omits("first", "other")
	sh.pipe(`{"ca": "x"}`, 1, "secret", "set", "prod").says("(token)")
	if got := sh.Secret("muster/inputs/prod"); got != `{"token":"first"}` {
		t.Errorf("the secret is %s", got)
	}

	sh.pipe(`{"token": "second"}`, 0, "secret", "set", "prod")
	sh.pipe("plain", 0, "secret", "set", "prod", "--replace")
	sh.pipe("rotated", 0, "secret", "set", "prod")
	if got := sh.Secret("muster/inputs/prod"); got != "rotated" {
		t.Errorf("the secret is %s", got)
	}
}

func TestParallelWritesOfKeysLoseNothing(t *testing.T) {
	sh := newShell(t)
	const writers = 8

	// The first round races to make the secret too.
	for round := range 3 {
		var all sync.WaitGroup
		for i := range writers {
			all.Go(func() {
				var said strings.Builder
				env := cli.Environment{Stdin: strings.NewReader("value"), Stdout: &said, Stderr: &said, AWS: new(sh.AWS()), Prefix: sh.Prefix}
				if cli.Run(t.Context(), []string{"secret", "set", "shared", "--key", fmt.Sprint(round, "-", i)}, env) != 0 {
					t.Error(&said)
				}
			})
		}
		all.Wait()
	}

	var keys map[string]string
	if err := json.Unmarshal([]byte(sh.Secret("muster/inputs/shared")), &keys); err != nil || len(keys) != 3*writers {
		t.Errorf("the secret has the keys %v (%v), want %d", keys, err, 3*writers)
	}
}

func TestASuggestedCommandQuotesItsValues(t *testing.T) {
	sh := newShell(t)

	sh.with(strings.Replace(cluster("a"), "inputs/token", `inputs/none, key: "a b; $(date)"`, 1), 1, "apply").says(`--key 'a b; $(date)'`)
	sh.run(1, "import", "argocd.Cluster", "--connection", "a; date").says(`muster connect argocd 'a; date'`)
}
