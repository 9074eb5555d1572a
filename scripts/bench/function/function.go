// Package function builds a function's real binary and runs it as Lambda would,
// to measure it apart from the sandbox.
package function

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox"
)

// Build compiles a main package as a deploy does, and gives the binary's size.
func Build(main, arch, out string, tags ...string) (size int64, err error) {
	tags = append(tags, "lambda.norpc", "grpcnotrace")
	cmd := exec.Command("go", "build", "-trimpath", "-tags", strings.Join(tags, ","), "-ldflags", "-s -w", "-o", out, "./"+main)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("build %s: %w", main, err)
	}
	info, err := os.Stat(out)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Result is what one process did.
type Result struct {
	// StartUp runs from exec to the first call to the runtime API.
	StartUp time.Duration
	// Took runs from there to the answer.
	Took time.Duration
	// CPU includes start-up.
	CPU        time.Duration
	ResidentMB int
	Answer     []byte
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// Run starts a function and, if there is a payload, invokes it once.
func Run(binary string, f functions.Function, payload []byte, env ...string) (Result, error) {
	const timeout = 5 * time.Minute
	asked, answered := make(chan time.Time, 1), make(chan []byte, 1)
	var polled atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			answered <- body
			w.WriteHeader(http.StatusAccepted)
			return
		}
		first := !polled.Swap(true)
		if first {
			asked <- time.Now()
		}
		if !first || payload == nil {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "only")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(timeout).UnixMilli(), 10))
		_, _ = w.Write(payload)
	}))
	defer api.Close()

	cmd := exec.Command(binary)
	cmd.Stderr = os.Stderr
	cmd.Env = append([]string{
		"AWS_LAMBDA_RUNTIME_API=" + api.Listener.Addr().String(), "AWS_ENDPOINT_URL=" + api.URL, "AWS_REGION=" + sandbox.Region,
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true",
		functions.EnvFunction + "=" + f.Name, functions.EnvPrefix + "=muster", functions.EnvAccount + "=" + sandbox.Account,
	}, env...)
	for name, value := range f.Tuning() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	at, err := await(asked, 10*time.Second)
	result := Result{StartUp: at.Sub(began)}
	if err == nil && payload != nil {
		result.Answer, err = await(answered, timeout)
		result.Took = time.Since(at)
	}
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if match := peakMemory.FindSubmatch(status); match != nil {
		kb, _ := strconv.Atoi(string(match[1]))
		result.ResidentMB = kb >> 10
	}
	result.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return result, errors.Join(err, statusErr)
}

func await[T any](c <-chan T, timeout time.Duration) (value T, err error) {
	select {
	case value = <-c:
		return value, nil
	case <-time.After(timeout):
		return value, errors.New("the function fell silent")
	}
}
