package kube

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// Reach turns an Access into a Client.
type Reach struct{ services provider.Services }

// NewReach calls nothing.
func NewReach(services provider.Services) Reach { return Reach{services} }

// Target is a cluster, and on whose behalf it is reached.
type Target struct {
	Access Access
	// Address holds the access entries that are made for it.
	Address resource.Address
	// Connection is the resource's own, which may list the hosts it allows.
	Connection connection.Connection
	// Detours are other addresses that the cluster's credentials will be sent to.
	Detours []string
}

// Endpoint is where a cluster is, and holds no secret.
type Endpoint struct {
	Server string
	// CA is PEM, or empty for the public roots.
	CA         []byte
	ServerName string
	Insecure   bool
	ProxyURL   string
	// ARN is set for an EKS cluster.
	ARN string
}

// Locate finds a cluster without calling it, and writes nothing.
func (r Reach) Locate(ctx context.Context, t Target) (Endpoint, error) {
	if t.Access.Rancher != nil {
		return r.findInRancher(ctx, t)
	}
	if t.Access.EKS != nil {
		cluster, err := r.findInEKS(ctx, t)
		if err != nil {
			return Endpoint{}, err
		}
		return cluster.Endpoint, nil
	}
	client, err := r.Open(ctx, t)
	if err != nil {
		return Endpoint{}, err
	}
	return client.Endpoint, nil
}

// Open gives a client for the cluster. In EKS it first makes the access entry
// that the calling role needs, so only steps may use it.
func (r Reach) Open(ctx context.Context, t Target) (*Client, error) {
	open := r.openBySecret
	switch {
	case t.Access.Rancher != nil:
		return nil, failure.Finalf("Muster makes nothing inside a cluster through access.rancher; use access.eks or access.kubeconfig")
	case t.Access.EKS != nil:
		open = r.openInEKS
	}
	client, err := open(ctx, t)
	if err == nil {
		client.downstream = t.Address != ""
	}
	return client, err
}

func (r Reach) openBySecret(ctx context.Context, t Target) (*Client, error) {
	kubeconfig, err := r.services.Secrets.Read(ctx, *t.Access.Kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := r.OpenKubeconfig(kubeconfig.Text)
	if err == nil {
		err = t.allows(client.Endpoint)
	}
	if err != nil {
		return nil, fmt.Errorf("secret %s: %w", t.Access.Kubeconfig.FromSecret, err)
	}
	return client, nil
}

// OpenKubeconfig gives a client for a kubeconfig's current context, at any host.
func (r Reach) OpenKubeconfig(text string) (*Client, error) {
	endpoint, config, err := readKubeconfig(text)
	if err != nil {
		return nil, failure.Final(err)
	}
	r.services.Secrets.Conceal(config.BearerToken, config.Password, string(config.KeyData))
	return r.newClient(endpoint, config, func(err error) error {
		return failure.Finalf("%w; store a kubeconfig whose user is valid and has these rights", err)
	})
}

// connectionNote lets the looks of one sweep or plan share a connection.
type connectionNote struct {
	sync.Mutex
	read connection.Connection
}

func (r Reach) connection(ctx context.Context, system, name string) (connection.Connection, error) {
	note := provider.Note[connectionNote](ctx, string(connection.KeyOf(system, name)))
	note.Lock()
	defer note.Unlock()
	if note.read.Name == "" {
		c, err := r.services.Connection(ctx, system, name)
		if err != nil {
			return c, err
		}
		note.read = c
	}
	return note.read, nil
}

// allows refuses a host that the resource's connection rules out, or the one that holds the cluster.
func (t Target) allows(e Endpoint, holders ...connection.Connection) error {
	connections := append([]connection.Connection{t.Connection}, holders...)
	for _, address := range append([]string{e.Server, e.ProxyURL}, t.Detours...) {
		if address == "" {
			continue
		}
		u, err := url.Parse(address)
		if err != nil {
			return failure.Final(err)
		}
		for _, c := range connections {
			if err := c.AllowsHost(u.Hostname()); err != nil {
				return err
			}
		}
	}
	return nil
}

// configure sets where config goes and what it trusts.
func (e Endpoint) configure(config *rest.Config) {
	config.Host, config.CAData, config.ServerName, config.Insecure = e.Server, e.CA, e.ServerName, e.Insecure
}
