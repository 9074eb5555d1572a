package sandboxtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox"
)

// EnvUses, if set, is a folder where every world notes the IAM actions that it
// used, so that one test can judge the grants by the scenarios of every package.
const EnvUses = "SANDBOX_USES"

// UseOf names an action of a role in the same way for every deployment.
func (w *World) UseOf(roleARN, action string) string {
	role := strings.TrimPrefix(roleARN, "arn:aws:iam::"+sandbox.Account+":role/"+w.Prefix+"-")
	return strings.TrimSuffix(role, "-"+sandbox.Region) + " " + action
}

func (w *World) noteUses(folder string) error {
	var lines strings.Builder
	for _, use := range w.Uses() {
		lines.WriteString(w.UseOf(use.RoleARN, use.Action) + "\n")
	}
	file, err := os.OpenFile(filepath.Join(folder, filepath.Base(os.Args[0])), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines.String())
	return errors.Join(err, file.Close())
}
