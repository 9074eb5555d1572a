package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// StartControllers starts the repository server, the application controller and
// the ApplicationSet controller. The repository server dials whatever an
// Application names, so give it only repositories from Repository.
func (a *ArgoCD) StartControllers(ctx context.Context) error {
	git, err := Program(ctx, "git", "git")
	if err != nil {
		return err
	}
	env := []string{"PATH=" + filepath.Dir(git), "ARGOCD_GPG_ENABLED=false"}
	for _, name := range []string{"ARGOCD_GNUPGHOME", "ARGOCD_PLUGINSOCKFILEPATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH"} {
		dir, err := os.MkdirTemp(a.group.Dir, "argocd-")
		if err != nil {
			return err
		}
		env = append(env, name+"="+dir)
	}
	const namespace = "--namespace=" + ArgoCDNamespace
	redis, repoServer, metrics, probe := "--redis=127.0.0.1:"+a.redisPort, "127.0.0.1:"+a.repoPort, FreePort(), FreePort()
	if err := a.start(ctx, "argocd-repo-server", env, Listening(a.repoPort),
		"--address=127.0.0.1", "--port="+a.repoPort, "--metrics-address=127.0.0.1", "--metrics-port="+FreePort(), redis); err != nil {
		return err
	}
	if err := a.start(ctx, "argocd-application-controller", env, Listening(metrics), namespace, redis, "--repo-server="+repoServer, "--metrics-port="+metrics); err != nil {
		return err
	}
	return a.start(ctx, "argocd-applicationset-controller", env, Listening(probe), namespace, "--argocd-repo-server="+repoServer,
		"--metrics-addr=127.0.0.1:"+FreePort(), "--probe-addr=127.0.0.1:"+probe, "--webhook-addr=127.0.0.1:"+FreePort(), "--enable-scm-providers=false")
}

// Repository commits files, given by path, to a new git repository, and gives its URL.
func (g *Group) Repository(ctx context.Context, files map[string]string) (string, error) {
	git, err := Program(ctx, "git", "git")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(g.Dir, "repository-")
	if err != nil {
		return "", err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return "", err
		}
	}
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "."}, {"-c", "user.name=e2e", "-c", "user.email=e2e@example.com", "commit", "--message=Add the files"}} {
		cmd := exec.CommandContext(ctx, git, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + g.Dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("git %v: %w\n%s", args, err, out)
		}
	}
	return "file://" + dir, nil
}
