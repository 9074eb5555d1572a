package eks_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/cli"
)

type output struct {
	t    *testing.T
	text string
}

// muster runs a command, on documents if there are any, and demands an exit code.
func (w world) muster(documents string, want int, args ...string) output {
	w.t.Helper()
	if documents != "" {
		args = append(args, "-f", "-")
	}
	var stdout, stderr strings.Builder
	got := cli.Run(w.t.Context(), args, cli.Environment{Stdin: strings.NewReader(documents), Stdout: &stdout, Stderr: &stderr, AWS: new(w.AWS()), Prefix: w.Prefix})
	if got != want {
		w.t.Fatalf("muster %s exited with %d, want %d\n%s%s", strings.Join(args, " "), got, want, &stderr, &stdout)
	}
	return output{w.t, strings.Join(strings.Fields(stdout.String()+" "+stderr.String()), " ")}
}

func (o output) says(words ...string) output {
	o.t.Helper()
	for _, word := range words {
		if !strings.Contains(o.text, word) {
			o.t.Errorf("%q is missing from: %s", word, o.text)
		}
	}
	return o
}

func (o output) lacks(word string) {
	o.t.Helper()
	if strings.Contains(o.text, word) {
		o.t.Errorf("%q is in: %s", word, o.text)
	}
}
