package argocd

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Cluster is a registration, as sent and as stored.
type Cluster struct {
	Server             string            `json:"server"`
	Name               string            `json:"name"`
	Config             Config            `json:"config"`
	Namespaces         []string          `json:"namespaces,omitempty"`
	RefreshRequestedAt *time.Time        `json:"refreshRequestedAt,omitempty"`
	Shard              *int64            `json:"shard,omitempty"`
	ClusterResources   bool              `json:"clusterResources,omitempty"`
	Project            string            `json:"project,omitempty"`
	Labels             map[string]string `json:"labels,omitempty"`
	Annotations        map[string]string `json:"annotations,omitempty"`
}

// Config is how Argo CD reaches a cluster.
type Config struct {
	Username           string        `json:"username,omitempty"`
	Password           string        `json:"password,omitempty"`
	BearerToken        string        `json:"bearerToken,omitempty"`
	TLS                TLS           `json:"tlsClientConfig"`
	AWSAuth            *AWSAuth      `json:"awsAuthConfig,omitempty"`
	ExecProvider       *ExecProvider `json:"execProviderConfig,omitempty"`
	DisableCompression bool          `json:"disableCompression,omitempty"`
	ProxyURL           string        `json:"proxyUrl,omitempty"`
}

// TLS is a Config's tlsClientConfig.
type TLS struct {
	Insecure   bool   `json:"insecure"`
	ServerName string `json:"serverName,omitempty"`
	CertData   []byte `json:"certData,omitempty"`
	KeyData    []byte `json:"keyData,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
}

// AWSAuth is a Config's awsAuthConfig.
type AWSAuth struct {
	ClusterName string `json:"clusterName,omitempty"`
	RoleARN     string `json:"roleARN,omitempty"`
	Profile     string `json:"profile,omitempty"`
}

// ExecProvider is a Config's execProviderConfig.
type ExecProvider struct {
	Command     string            `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	APIVersion  string            `json:"apiVersion,omitempty"`
	InstallHint string            `json:"installHint,omitempty"`
}

const (
	inCluster         = "https://kubernetes.default.svc"
	secretTypeLabel   = "argocd.argoproj.io/secret-type"
	managedAnnotation = "managed-by"
	refreshAnnotation = "argocd.argoproj.io/refresh"
)

// rbacObject is what policy.csv matches a cluster by.
func (c Cluster) rbacObject() string {
	if c.Project == "" {
		return c.Server
	}
	return c.Project + "/" + c.Server
}

func (c Cluster) clone() Cluster {
	c.Labels, c.Annotations = maps.Clone(c.Labels), maps.Clone(c.Annotations)
	c.Namespaces = slices.Clone(c.Namespaces)
	return c
}

// asStored is c after a round trip through a Secret.
func (c Cluster) asStored() Cluster {
	c = c.clone()
	if c.Name == "" {
		c.Name = c.Server
	}
	c.Server = strings.TrimRight(c.Server, "/")
	joined := strings.Join(c.Namespaces, ",")
	c.Namespaces = nil
	for namespace := range strings.SplitSeq(joined, ",") {
		if namespace = strings.TrimSpace(namespace); namespace != "" {
			c.Namespaces = append(c.Namespaces, namespace)
		}
	}
	delete(c.Labels, secretTypeLabel)
	delete(c.Annotations, managedAnnotation)
	return c
}

// redacted is what a read shows of c.
func (c Config) redacted(v Version) Config {
	c.Password, c.BearerToken, c.TLS.KeyData = "", "", nil
	if v == V3 {
		c.Username, c.TLS.CAData, c.TLS.CertData, c.ExecProvider = "", nil, nil, nil
	}
	if e := c.ExecProvider; e != nil {
		c.ExecProvider = &ExecProvider{Command: e.Command, APIVersion: e.APIVersion, InstallHint: e.InstallHint}
	}
	return c
}

// differingKeys lists what a create differs in from the stored cluster. By then
// the real server has added its own label and annotation to the maps that were
// sent, so a create with either never equals anything.
func differingKeys(stored, sent Cluster) []string {
	var keys []string
	note := func(differs bool, path ...string) {
		if differs {
			keys = append(keys, path...)
		}
	}
	noteMap := func(field, reserved string, stored, sent map[string]string) {
		all := map[string]string{}
		maps.Copy(all, stored)
		maps.Copy(all, sent)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			note(stored[key] != sent[key], field, key)
		}
		note(sent != nil, field, reserved)
	}
	a, b := stored.Config, sent.Config
	note(stored.Server != sent.Server, "Server")
	note(stored.Name != sent.Name, "Name")
	note(a.Username != b.Username, "Config", "Username")
	note(a.Password != b.Password, "Config", "Password")
	note(a.BearerToken != b.BearerToken, "Config", "BearerToken")
	note(!reflect.DeepEqual(a.TLS, b.TLS), "Config", "TLSClientConfig")
	note(!reflect.DeepEqual(a.AWSAuth, b.AWSAuth), "Config", "AWSAuthConfig")
	note(!reflect.DeepEqual(a.ExecProvider, b.ExecProvider), "Config", "ExecProviderConfig")
	if a.ExecProvider != nil && b.ExecProvider != nil {
		for i := range min(len(a.ExecProvider.Args), len(b.ExecProvider.Args)) {
			note(a.ExecProvider.Args[i] != b.ExecProvider.Args[i], "Args", strconv.Itoa(i))
		}
	}
	note(a.DisableCompression != b.DisableCompression, "Config", "DisableCompression")
	note(a.ProxyURL != b.ProxyURL, "Config", "ProxyUrl")
	note(!slices.Equal(stored.Namespaces, sent.Namespaces), "Namespaces")
	note(!reflect.DeepEqual(stored.RefreshRequestedAt, sent.RefreshRequestedAt), "RefreshRequestedAt")
	note(!reflect.DeepEqual(stored.Shard, sent.Shard), "Shard")
	note(stored.ClusterResources != sent.ClusterResources, "ClusterResources")
	note(stored.Project != sent.Project, "Project")
	noteMap("Labels", secretTypeLabel, stored.Labels, sent.Labels)
	noteMap("Annotations", managedAnnotation, stored.Annotations, sent.Annotations)
	return keys
}
