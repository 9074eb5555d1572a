package sandbox

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/all"
	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"github.com/muster/muster/scripts/internal/sandbox/template"
)

// ServeIfFunction belongs at the top of main. In a process that the sandbox
// started for a function it never returns; in any other it does nothing.
func ServeIfFunction() {
	if os.Getenv(lambda.EnvRuntimeAPI) == "" || os.Getenv(functions.EnvFunction) == "" {
		return
	}
	// Ctrl-C reaches the whole process group, and may be meant for the user's command alone.
	signal.Ignore(os.Interrupt)
	go lambda.ExitWithParent()
	functions.Main(all.Packages()...)
}

var packages = sync.OnceValue(all.Packages)

func (s *Sandbox) newFunction(f template.Function) *lambda.Function {
	function := &lambda.Function{
		ARN: awsapi.ARN("lambda", "function:"+f.FunctionName), Timeout: time.Duration(cmp.Or(f.Timeout, 3)) * time.Second,
		Start: s.starter(f, ""),
	}
	if s.options.InProcess {
		function.Most = 256
	} else {
		// A start costs about as much as ten invocations, so a short wait is the better deal.
		function.Most, function.Patience = 8, 100*time.Millisecond
	}
	return function
}

func (s *Sandbox) starter(f template.Function, program string) func() (lambda.Instance, error) {
	return func() (lambda.Instance, error) {
		if program == "" && s.options.InProcess {
			return s.startInProcess(f)
		}
		env := environ(s.functionEnv(f, s.IAM.Issue(f.Role)))
		if program == "" {
			return s.processes.Start(env)
		}
		return s.processes.StartProgram(program, env)
	}
}

// UpdateCode has a function of the Stack run from another binary, which Faults does not
// reach, or from this release's code again if program is empty. Its role is changed through IAM.
func (s *Sandbox) UpdateCode(f template.Function, program string) {
	s.deployment.Load().functions[f.FunctionName].Update(s.starter(f, program))
}

func (s *Sandbox) functionEnv(f template.Function, keys aws.Credentials) map[string]string {
	env := s.awsEnv(keys)
	env["AWS_LAMBDA_FUNCTION_NAME"], env["GOMAXPROCS"] = f.FunctionName, "1"
	env[lambda.EnvMemory] = strconv.Itoa(cmp.Or(f.MemorySize, 128))
	if env["AWS_XRAY_DAEMON_ADDRESS"] = s.options.TraceDaemon; s.options.TraceDaemon == "" {
		env["AWS_XRAY_SDK_DISABLED"] = "true"
	}
	// With no HOME the SDK would still find the user's own AWS files.
	env["AWS_CONFIG_FILE"], env["AWS_SHARED_CREDENTIALS_FILE"] = os.DevNull, os.DevNull
	maps.Copy(env, s.variables(f))
	return env
}

func (s *Sandbox) variables(f template.Function) map[string]string {
	variables := maps.Clone(f.Environment.Variables)
	maps.Copy(variables, s.options.FunctionEnv)
	return variables
}

func (s *Sandbox) startInProcess(f template.Function) (lambda.Instance, error) {
	keys := s.IAM.Issue(f.Role)
	env := s.functionEnv(f, keys)
	wrap := func(next http.RoundTripper) http.RoundTripper {
		return s.Faults.Transport(env[functions.EnvFunction], next)
	}
	handler, err := functions.Build(functions.Host{
		Getenv: func(name string) string { return env[name] }, AWS: s.awsConfig(keys, wrap(faults.Direct(s))),
		Log: s.options.Log, Now: s.FunctionTime, Wrap: wrap,
	}, packages()...)
	if err != nil {
		s.noteProblem(err)
		return nil, err
	}
	return lambda.InProcess{Handler: handler, Panicked: s.noteProblem}, nil
}

func (s *Sandbox) awsConfig(keys aws.Credentials, transport http.RoundTripper) aws.Config {
	return aws.Config{
		Region: Region, BaseEndpoint: &s.URL, HTTPClient: &http.Client{Transport: transport},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		// The SDK's usual retries, without its seconds of backoff.
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
			})
		},
	}
}

// RestartFunctions kills every instance of every function, with whatever it is doing.
func (s *Sandbox) RestartFunctions() {
	for _, f := range s.deployment.Load().functions {
		f.Restart()
	}
}
