package kube

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/muster/muster/shared/failure"
)

// parsed is a kubeconfig that nobody changes.
type parsed struct {
	text string
	file *api.Config
}

// lastParsed saves a tenth of each look at a hub, whose kubeconfig is the same every time.
var lastParsed atomic.Pointer[parsed]

func parseKubeconfig(text string) (*api.Config, error) {
	if last := lastParsed.Load(); last != nil && last.text == text {
		return last.file, nil
	}
	file, err := clientcmd.Load([]byte(text))
	if err == nil {
		lastParsed.Store(&parsed{text, file})
	}
	return file, err
}

// readKubeconfig takes a kubeconfig as data: nothing is run and no file is
// read. Its errors quote neither the text nor a URL, which can hold secrets.
func readKubeconfig(text string) (Endpoint, *rest.Config, error) {
	file, err := parseKubeconfig(text)
	if err != nil {
		return Endpoint{}, nil, errors.New("not a kubeconfig; store what this prints: kubectl config view --raw --minify --flatten")
	}
	cluster, user, err := currentContext(file)
	if err != nil {
		return Endpoint{}, nil, err
	}
	endpoint := Endpoint{
		Server: strings.TrimRight(strings.TrimSpace(cluster.Server), "/"), CA: cluster.CertificateAuthorityData,
		ServerName: cluster.TLSServerName, Insecure: cluster.InsecureSkipTLSVerify, ProxyURL: cluster.ProxyURL,
	}
	if u, ok := plainURL(endpoint.Server); !ok || u.Scheme != "https" {
		return Endpoint{}, nil, errors.New("the kubeconfig's server must be an https URL with no user, password or query")
	}
	config := &rest.Config{
		BearerToken: strings.TrimSpace(user.Token), Username: user.Username, Password: user.Password,
		TLSClientConfig: rest.TLSClientConfig{CertData: user.ClientCertificateData, KeyData: user.ClientKeyData},
		Impersonate: rest.ImpersonationConfig{
			UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra,
		},
	}
	if config.BearerToken == "" && config.Password == "" && (len(config.CertData) == 0 || len(config.KeyData) == 0) {
		return Endpoint{}, nil, errors.New("the kubeconfig's user has no credentials; give it a token, or client-certificate-data and client-key-data")
	}
	if endpoint.ProxyURL != "" {
		proxy, ok := plainURL(endpoint.ProxyURL)
		if !ok {
			return Endpoint{}, nil, errors.New("the kubeconfig's proxy-url must be a URL with no user, password or query")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return endpoint, config, nil
}

// plainURL accepts a URL that is safe to show and to store.
func plainURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Hostname() != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// refuseAllButData looks at one context. A merged file has others, which are never used.
func refuseAllButData(file *api.Config, current *api.Context) error {
	const (
		useToken = "give the user a token or a client certificate, or for EKS use access.eks"
		flatten  = "put the file's contents in it with: kubectl config view --raw --minify --flatten"
	)
	switch name, user := current.AuthInfo, file.AuthInfos[current.AuthInfo]; {
	case user.Exec != nil:
		return fmt.Errorf("the kubeconfig's user %q has an exec plugin, which Muster never runs; %s", name, useToken)
	case user.AuthProvider != nil:
		return fmt.Errorf("the kubeconfig's user %q has an auth provider, which Muster never runs; %s", name, useToken)
	case user.TokenFile != "":
		return fmt.Errorf("the kubeconfig's user %q has a file path in tokenFile, which Muster never reads; %s", name, useToken)
	case user.ClientCertificate != "" || user.ClientKey != "":
		return fmt.Errorf("the kubeconfig's user %q has a file path, which Muster never reads; %s", name, flatten)
	case file.Clusters[current.Cluster].CertificateAuthority != "":
		return fmt.Errorf("the kubeconfig's cluster %q has a file path, which Muster never reads; %s", current.Cluster, flatten)
	}
	return nil
}

func currentContext(file *api.Config) (*api.Cluster, *api.AuthInfo, error) {
	name := file.CurrentContext
	if names := slices.Collect(maps.Keys(file.Contexts)); name == "" && len(names) == 1 {
		name = names[0]
	}
	current, ok := file.Contexts[name]
	if !ok {
		return nil, nil, fmt.Errorf("the kubeconfig's current-context %q is not one of its %d contexts; set it with: kubectl config use-context", name, len(file.Contexts))
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return nil, nil, fmt.Errorf("the kubeconfig's context %q needs the cluster %q and the user %q, and one is not in the file", name, current.Cluster, current.AuthInfo)
	}
	return cluster, user, refuseAllButData(file, current)
}

// ServerOf gives the address that a kubeconfig's current context leads to.
func ServerOf(kubeconfig string) (string, error) {
	endpoint, _, err := readKubeconfig(kubeconfig)
	if err != nil {
		return "", failure.Final(err)
	}
	return endpoint.Server, nil
}
