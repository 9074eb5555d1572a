package provider

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/secrets"
	"github.com/muster/muster/shared/shell"
)

// Deployment is what a function is told about the stack it belongs to.
type Deployment struct {
	Prefix    string
	Partition string
	Region    string
	Account   string
	// SigningKey is the ARN of the KMS key that signs HSM clusters' CSRs.
	SigningKey string
	// EncryptionKey is the customer-managed key for secrets, if there is one.
	EncryptionKey string
	DefaultTags   map[string]string
}

// Services is what a system is built from. Building one must call nothing.
type Services struct {
	Deployment Deployment
	// AWS acts as the function's own role, in Muster's own account.
	AWS     aws.Config
	Secrets *secrets.Vault
	// Connections reads the administrator's settings.
	Connections ConnectionReader
	Kinds       resource.Kinds
	// Audit logs that Muster is about to replace a connection's credentials.
	Audit func(ctx context.Context, via connection.Key, message string) error
	// Wrap goes around the transport of every client that is not AWS's.
	Wrap func(http.RoundTripper) http.RoundTripper
	Now  func() time.Time
	Log  *slog.Logger
	// Pool keeps sockets and assumed roles from one invocation to the next.
	Pool *Pool
}

// ConnectionReader is all that a kind may read of the table.
type ConnectionReader interface {
	Connection(ctx context.Context, key connection.Key) (c connection.Connection, found bool, err error)
}

// Connection reads a connection. An unknown one is a final error.
func (s Services) Connection(ctx context.Context, system, name string) (connection.Connection, error) {
	key := connection.KeyOf(system, name)
	c, found, err := s.Connections.Connection(ctx, key)
	if err == nil && !found {
		err = NoConnection(key)
	}
	return c, err
}

// NoConnection is the final error for a connection that is not stored.
func NoConnection(key connection.Key) error {
	system, name := key.Parts()
	command := shell.Command("muster", "connect", system, name)
	if system == connection.AWS {
		command += " --region REGION"
	}
	return failure.Finalf("there is no %s connection named %q; an administrator adds it with: %s", system, name, command)
}

// Credentials reads and conceals a connection's credentials. A connection with
// no secret has empty ones.
func (s Services) Credentials(ctx context.Context, c connection.Connection) (connection.Credentials, error) {
	var stored connection.StoredCredentials
	name := c.SecretName(s.Deployment.Prefix)
	value, found, err := s.Secrets.Get(ctx, name)
	if err != nil || !found {
		return stored.Credentials, err
	}
	if json.Unmarshal([]byte(value.Text), &stored) != nil {
		return connection.Credentials{}, failure.Finalf("secret %s is not a JSON object of credentials; store it again with muster connect", name)
	}
	if stored.URL != "" && stored.URL != c.URL {
		return connection.Credentials{}, secrets.NotYet(name)
	}
	creds := stored.Credentials
	_, afterName, _ := strings.Cut(creds.Token, ":")
	s.Secrets.Conceal(creds.Token, afterName, creds.Password, creds.SecretKey, creds.Kubeconfig)
	return creds, nil
}

// Reader checks and normalises documents for this deployment.
func (s Services) Reader() resource.Reader {
	return resource.Reader{Kinds: s.Kinds, Prefix: s.Deployment.Prefix}
}
