package servers

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const startLimit = 3 * time.Minute

// Group is a set of servers with one temporary folder, stopped together.
type Group struct {
	Dir       string
	processes []*process
}

type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// NewGroup returns an empty group. The caller must Close it.
func NewGroup() (*Group, error) {
	dir, err := os.MkdirTemp("", "muster-servers-")
	return &Group{Dir: dir}, err
}

// Close stops every server, the newest first, and removes the folder.
func (g *Group) Close() {
	for _, p := range slices.Backward(g.processes) {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	_ = os.RemoveAll(g.Dir)
}

// Start runs a server until Close, and waits until ready returns nil. The
// server gets env, a HOME of its own and nothing else: no credentials, no proxy.
func (g *Group) Start(ctx context.Context, path string, args, env []string, ready func(context.Context) error) error {
	log, err := os.CreateTemp(g.Dir, filepath.Base(path)+"-*.log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(path, args...) //nolint:noctx // it outlives ctx, until Close
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.Dir, log, log
	cmd.Env = append([]string{"HOME=" + g.Dir, "TMPDIR=" + g.Dir, "AWS_EC2_METADATA_DISABLED=true"}, env...)
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd, log.Name(), make(chan struct{})}
	g.processes = append(g.processes, p)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = cmd.Wait()
		close(p.exited)
		cancel()
	}()
	if err := Await(ctx, ready); err != nil {
		text, _ := os.ReadFile(p.log)
		return fmt.Errorf("start %s: %w; its log ends:\n%s", filepath.Base(path), err, text[max(0, len(text)-3000):])
	}
	return nil
}

// Await calls ready until it returns nil, and gives up with its last error.
func Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// FreePort returns a loopback port that nothing listened on a moment ago.
func FreePort() string {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(err)
	}
	defer func() { _ = l.Close() }()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// Listening is ready once a loopback port takes connections.
func Listening(port string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// API is a server's address with an administrator's token.
type API struct {
	URL    string
	Token  string
	CA     []byte       // PEM
	Client *http.Client // trusts CA
}

// Call sends JSON and returns the answer. Any status but 2xx is an error.
func (a API) Call(ctx context.Context, method, path string, body io.Reader) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, a.URL+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.Token)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := a.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return answer, err
}
