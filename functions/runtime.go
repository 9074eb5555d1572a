package functions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/logging"

	"github.com/muster/muster/shared/awsconfig"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/store"
	"github.com/muster/muster/shared/telemetry"
)

// The environment variables that the stack gives every function.
const (
	EnvFunction   = "MUSTER_FUNCTION"
	EnvPrefix     = "MUSTER_PREFIX"
	EnvPartition  = "MUSTER_PARTITION"
	EnvAccount    = "MUSTER_ACCOUNT"
	EnvSigningKey = "MUSTER_SIGNING_KEY"
	// These are optional. EnvDefaultTags is a JSON object.
	EnvAuditDays     = "MUSTER_AUDIT_DAYS"
	EnvEncryptionKey = "MUSTER_ENCRYPTION_KEY"
	EnvDefaultTags   = "MUSTER_DEFAULT_TAGS"
)

// Host is what a function takes from the process that it runs in.
type Host struct {
	Getenv func(string) string
	AWS    aws.Config
	Log    io.Writer
	Now    func() time.Time
	// Wrap, if set, goes around the transport of every client that is not AWS's.
	Wrap func(http.RoundTripper) http.RoundTripper
}

// Runtime is what a handler is built from.
type Runtime struct {
	*engine.Engine
	Table  *store.Table
	Getenv func(string) string
}

// newRuntime wires the clients, and calls nothing.
func newRuntime(host Host) (*Runtime, error) {
	deployment := provider.Deployment{
		Prefix: host.Getenv(EnvPrefix), Partition: cmp.Or(host.Getenv(EnvPartition), "aws"), Region: host.AWS.Region,
		Account: host.Getenv(EnvAccount), SigningKey: host.Getenv(EnvSigningKey), EncryptionKey: host.Getenv(EnvEncryptionKey),
	}
	if deployment.Prefix == "" || deployment.Account == "" {
		return nil, fmt.Errorf("%s and %s must be set", EnvPrefix, EnvAccount)
	}
	if err := json.Unmarshal([]byte(cmp.Or(host.Getenv(EnvDefaultTags), "{}")), &deployment.DefaultTags); err != nil {
		return nil, fmt.Errorf("read %s: %w", EnvDefaultTags, err)
	}
	cfg := host.AWS.Copy()
	cfg.APIOptions = slices.Clone(cfg.APIOptions)
	// The SDK's own lines are not JSON, and its errors come back from the calls.
	cfg.Logger = logging.Nop{}
	telemetry.TraceAWS(&cfg)
	wrap := telemetry.TraceHTTP
	if host.Wrap != nil {
		wrap = func(next http.RoundTripper) http.RoundTripper { return telemetry.TraceHTTP(host.Wrap(next)) }
	}
	vault := secrets.New(cfg, deployment.Prefix, deployment.EncryptionKey)
	log := telemetry.Logger(host.Log, vault.Scrub).With("function", host.Getenv(EnvFunction))
	table := store.New(cfg, deployment.Prefix, catalog.SystemNames())
	days, err := strconv.Atoi(cmp.Or(host.Getenv(EnvAuditDays), strconv.Itoa(store.DefaultAuditDays)))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", EnvAuditDays, err)
	}
	table.AuditRetention = time.Duration(days) * 24 * time.Hour
	audit := func(ctx context.Context, via connection.Key, what string) error {
		return table.Log(ctx, state.Entry{At: host.Now(), What: state.WhatConnection, Via: via, Origin: state.Muster, Message: fmt.Sprintf("connection %s: %s", via, what)}.Fitted())
	}
	return &Runtime{Getenv: host.Getenv, Table: table, Engine: &engine.Engine{
		Services: provider.Services{
			Deployment: deployment, AWS: cfg, Secrets: vault, Connections: table, Kinds: catalog.Kinds(), Audit: audit,
			Wrap: wrap, Now: host.Now, Log: log, Pool: &provider.Pool{},
		},
		Store: table, Workflows: newWorkflows(cfg, deployment), Publisher: newBus(cfg, deployment.Prefix, log),
	}}, nil
}

// Build makes the handler of the function that the environment names.
func Build(host Host, packages ...Package) (lambda.Handler, error) {
	name := host.Getenv(EnvFunction)
	for _, p := range packages {
		for _, function := range p.Functions {
			if function.Name != name {
				continue
			}
			rt, err := newRuntime(host)
			if err != nil {
				return nil, err
			}
			return scrubbed{function.Handler(rt), rt}, nil
		}
	}
	return nil, fmt.Errorf("%s: this binary has no function %q", EnvFunction, name)
}

// scrubbed keeps secrets out of the errors that Lambda and workflows record.
type scrubbed struct {
	next lambda.Handler
	rt   *Runtime
}

func (s scrubbed) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	answer, err := s.next.Invoke(ctx, payload)
	if err != nil {
		s.rt.Log.Error("invocation failed", "error", err)
		return nil, errors.New(s.rt.Secrets.Scrub(err.Error()))
	}
	// The library reuses its buffer for the next invocation.
	return slices.Clone(answer), nil
}

// Main serves the function that the environment names, and never returns.
func Main(packages ...Package) {
	cfg, err := awsconfig.Load(context.Background())
	var handler lambda.Handler
	if err == nil {
		handler, err = Build(Host{Getenv: os.Getenv, AWS: cfg, Log: os.Stdout, Now: time.Now}, packages...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	lambda.Start(handler)
}
