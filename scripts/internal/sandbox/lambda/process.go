package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// RuntimePath is where Processes must be served.
const RuntimePath = "/_runtime/"

// EnvRuntimeAPI tells a process where to ask for invocations.
const EnvRuntimeAPI = "AWS_LAMBDA_RUNTIME_API"

// Processes starts copies of this program, and serves them Lambda's Runtime API.
type Processes struct {
	// Host is the address at which RuntimePath is served.
	Host string
	Log  io.Writer

	byID sync.Map
}

type process struct {
	command  *exec.Cmd
	next     chan job
	results  chan result
	exited   chan struct{}
	memoryMB int
}

type job struct {
	Invocation
	deadline time.Time
}

type result struct {
	payload []byte
	err     error
}

// Start runs this program again, with env as its whole environment.
func (p *Processes) Start(env []string) (Instance, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	return p.start(self, env, memoryIn(env)*ownOverhead)
}

// StartProgram is Start for any program that speaks the Runtime API.
func (p *Processes) StartProgram(path string, env []string) (Instance, error) {
	return p.start(path, env, memoryIn(env))
}

func (p *Processes) start(path string, env []string, memoryMB int) (Instance, error) {
	id := uuid.NewString()
	child := &process{command: exec.Command(path), next: make(chan job), results: make(chan result, 1), exited: make(chan struct{})} //nolint:noctx // Stop ends it.
	child.command.Env = append(env[:len(env):len(env)], EnvRuntimeAPI+"="+p.Host+RuntimePath+id)
	child.memoryMB = memoryMB
	child.command.Stdout, child.command.Stderr = p.Log, p.Log
	// The pipe closes however this process ends, which ExitWithParent waits for.
	if _, err := child.command.StdinPipe(); err != nil {
		return nil, err
	}
	p.byID.Store(id, child)
	if err := child.command.Start(); err != nil {
		p.byID.Delete(id)
		return nil, fmt.Errorf("start a function's process: %w", err)
	}
	go func() {
		_ = child.command.Wait()
		p.byID.Delete(id)
		close(child.exited)
	}()
	return child, nil
}

// ExitWithParent ends a function's process as soon as the sandbox is gone.
func ExitWithParent() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

var errExited = errors.New("the process exited")

func (p *process) Invoke(ctx context.Context, in Invocation) ([]byte, error) {
	deadline, _ := ctx.Deadline()
	watch := time.NewTicker(100 * time.Millisecond)
	defer watch.Stop()
	for next := p.next; ; {
		select {
		case <-watch.C:
			if err := p.checkMemory(); err != nil {
				return nil, err
			}
		case next <- job{in, deadline}:
			next = nil
		case r := <-p.results:
			if err := p.checkMemory(); err != nil {
				return nil, err
			}
			return r.payload, r.err
		case <-p.exited:
			return nil, errExited
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *process) Stop() {
	_ = p.command.Process.Kill()
	<-p.exited
}

func (p *Processes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, RuntimePath), "/")
	found, ok := p.byID.Load(id)
	if !ok {
		http.NotFound(w, r)
		return
	}
	child := found.(*process)
	if r.Method == http.MethodGet {
		child.sendNext(w, r)
		return
	}
	outcome := result{payload: awsapi.Body(r)}
	if strings.HasSuffix(r.URL.Path, "/error") {
		failure := &Error{}
		_ = json.Unmarshal(outcome.payload, failure)
		outcome = result{err: failure}
	}
	child.results <- outcome
	w.WriteHeader(http.StatusAccepted)
}

func (p *process) sendNext(w http.ResponseWriter, r *http.Request) {
	select {
	case j := <-p.next:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", j.ID)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(j.deadline.UnixMilli(), 10))
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", j.FunctionARN)
		w.Header().Set("Lambda-Runtime-Trace-Id", j.Trace)
		_, _ = w.Write(j.Payload)
	case <-r.Context().Done():
	}
}
