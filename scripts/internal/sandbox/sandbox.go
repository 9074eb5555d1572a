// Package sandbox runs all of Muster on loopback, with no AWS account: the
// synthesised template and the real handlers, against emulators and stand-ins.
package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/scripts/internal/sandbox/cloudwatch"
	"github.com/muster/muster/scripts/internal/sandbox/sns"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/dynamodb"
	"github.com/muster/muster/scripts/internal/sandbox/eventbridge"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"github.com/muster/muster/scripts/internal/sandbox/secretsmanager"
	"github.com/muster/muster/scripts/internal/sandbox/stepfunctions"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/store"
)

// Where Muster is deployed.
const (
	Account = awsapi.Account
	Region  = awsapi.Region
)

// speedUp is how much faster than real time waits pass.
const speedUp = 1000

// Options says how to run the sandbox. The zero value suits the CLI.
type Options struct {
	// Prefix names the deployment, and must be unique in the process. Default: muster.
	Prefix string
	// RealTime keeps waits and schedules at their real length.
	RealTime bool
	// Latency delays each AWS call and hop by the time that is typical of it.
	Latency bool
	// InProcess runs the handlers in this process, behind Faults, and records
	// what they do. Otherwise each runs in a copy of this program, whose main
	// must start with ServeIfFunction.
	InProcess bool
	// NoSchedules leaves the janitor and the sweep to the caller.
	NoSchedules bool
	// PageSize is the most items on a page of the table or of secrets. Default: 100.
	PageSize int
	// Log gets the functions' output.
	Log io.Writer
	// FunctionEnv adds to the environment of every function.
	FunctionEnv map[string]string
	// TraceDaemon is the UDP address that gets X-Ray segments. Without it nothing is traced.
	TraceDaemon string

	Kube     KubeOptions
	EKS      EKSOptions
	CloudHSM CloudHSMOptions
	ArgoCD   ArgoCDOptions
	Rancher  RancherOptions
}

// Sandbox is one deployment, with its own front door and simulators.
type Sandbox struct {
	Prefix string
	// URL is the front door, which serves every AWS API.
	URL string
	// Store is the deployment's table, opened as the administrator.
	Store   *store.Table
	Table   *dynamodb.Service
	Secrets *secretsmanager.Service
	// SecretLag makes Secrets Manager eventually consistent.
	SecretLag secretsmanager.Lag
	Workflows *stepfunctions.Service
	IAM       *iam.Directory
	// Faults acts on the calls of functions that run in this process.
	Faults *faults.Layer

	Kube     Kube
	EKS      EKS
	CloudHSM CloudHSM
	ArgoCD   ArgoCD
	Rancher  Rancher

	options    Options
	started    time.Time
	clockShift atomic.Int64
	work       *work
	bus        *eventbridge.Service
	topics     *sns.Service
	processes  *lambda.Processes
	dormant    sync.Map
	metrics    cloudwatch.Metrics
	// firing holds the names of the alarms that have been announced.
	firing     sync.Map
	deployment atomic.Pointer[deployment]
	services   map[string]AWSService
	env        map[string]string
	journal    journal
	latency    latency

	mu       sync.RWMutex
	servers  []*http.Server
	standIns map[string]*Server
}

// Start deploys Muster and starts the stand-ins. The caller must Close the sandbox.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	options.PageSize = cmp.Or(options.PageSize, 100)
	s := &Sandbox{
		Prefix: cmp.Or(options.Prefix, "muster"), IAM: &iam.Directory{}, options: options, started: time.Now(),
		work: newWork(), services: map[string]AWSService{}, env: map[string]string{}, standIns: map[string]*Server{},
	}
	s.options.Log = &lockedWriter{to: io.MultiWriter(cmp.Or(options.Log, io.Discard), &s.metrics)}
	s.metrics.Now = s.FunctionTime
	s.SetLatency(options.Latency)
	s.Faults = &faults.Layer{Name: s.nameCall}
	for _, step := range []func(context.Context) error{
		s.openFrontDoor, s.deploy, s.startKube, s.startEKS, s.startCloudHSM, s.startArgoCD, s.startRancher,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the sandbox: %w", err), s.Close())
		}
	}
	return s, nil
}

// Close stops every function and server, and drops the deployment's state.
func (s *Sandbox) Close() error {
	s.work.stop()
	err := s.undeploy(context.Background())
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, server := range s.servers {
		err = errors.Join(err, server.Close())
	}
	s.Table.Drop(context.Background())
	return err
}

// Env is what a command needs in order to use the sandbox, as NAME=value.
// It leaves out SANDBOX_CA_FILE, which the caller points at a copy of CA.
func (s *Sandbox) Env() []string {
	env := s.awsEnv(aws.Credentials{AccessKeyID: "sandbox", SecretAccessKey: iam.SecretKey})
	// The SDK for Go assumes a profile's role before it reads AWS_ENDPOINT_URL, and would call the real STS.
	env["AWS_ENDPOINT_URL_STS"] = s.URL
	maps.Copy(env, s.env)
	return environ(env)
}

// Getenv reads one of the stand-ins' variables in Env.
func (s *Sandbox) Getenv(name string) string { return s.env[name] }

func (s *Sandbox) awsEnv(keys aws.Credentials) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": s.URL, "AWS_REGION": Region, "AWS_DEFAULT_REGION": Region, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": keys.SecretAccessKey,
	}
}

func environ(env map[string]string) []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// AWS configures clients that act as the administrator, and bypass Faults.
func (s *Sandbox) AWS() aws.Config {
	return s.awsConfig(aws.Credentials{AccessKeyID: "sandbox", SecretAccessKey: iam.SecretKey}, faults.Direct(s))
}

// Connect stores a connection, as muster connect does, but does not test it.
func (s *Sandbox) Connect(ctx context.Context, c connection.Connection, credentials connection.Credentials) error {
	if credentials != (connection.Credentials{}) {
		encoded, _ := json.Marshal(credentials)
		if err := s.Secrets.Put(c.SecretName(s.Prefix), string(encoded)); err != nil {
			return err
		}
	}
	return s.Store.PutConnection(ctx, c)
}

// Now is the simulators' clock, which runs as much faster as waits do.
func (s *Sandbox) Now() time.Time {
	if s.options.RealTime {
		return time.Now()
	}
	return s.started.Add(time.Since(s.started) * speedUp)
}

// After calls f once d has passed on the simulators' clock, unless the sandbox closes first.
func (s *Sandbox) After(d time.Duration, f func()) {
	s.work.run(func(ctx context.Context) {
		if s.sleep(ctx, d) == nil {
			f()
		}
	})
}

func (s *Sandbox) sleep(ctx context.Context, d time.Duration) error {
	if !s.options.RealTime {
		d /= speedUp
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ShiftClock moves the clock of functions in this process forward by d, and
// delivers the delayed messages that this makes due.
func (s *Sandbox) ShiftClock(d time.Duration) {
	s.clockShift.Add(int64(d))
	s.deployment.Load().tick()
}

// FunctionTime is what the clock of functions in this process says.
func (s *Sandbox) FunctionTime() time.Time { return time.Now().Add(time.Duration(s.clockShift.Load())) }

type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
