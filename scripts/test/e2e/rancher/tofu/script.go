package tofu

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Script runs commands in the workspace as a person would type them, with tofu and the programs in bin on PATH.
func (w *Workspace) Script(ctx context.Context, script, bin string, env ...string) (string, error) {
	command := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	path := "PATH=" + bin + ":" + filepath.Dir(w.program) + ":" + os.Getenv("PATH")
	command.Dir, command.Env = w.dir, slices.Concat(env, w.env, []string{path})
	out, err := command.CombinedOutput()
	return string(out), err
}
