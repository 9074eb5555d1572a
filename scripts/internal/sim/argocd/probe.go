package argocd

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// What a probe can meet.
var (
	ErrUnknownAuthority = errors.New("tls: failed to verify certificate: x509: certificate signed by unknown authority")
	ErrTargetRefuses    = &Error{http.StatusUnauthorized, 16, "the server has asked for the client to provide credentials"}
	ErrSTSRefuses       = &Error{http.StatusGatewayTimeout, 4, "getting credentials: exec: executable argocd-k8s-auth failed with exit code 20 (Client.Timeout exceeded while awaiting headers)"}

	errNoScheme = &Error{http.StatusBadRequest, 9, "the server rejected our request for an unknown reason"}
)

// SetProbe decides what Argo CD meets when it asks a cluster for its version,
// as it does before every create and update. Whatever probe says, a host that
// starts with "unreachable." refuses the connection. probe must not call s.
func (s *Server) SetProbe(probe func(Cluster) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probe = probe
}

// check is what precedes every write. The real server words the failure of a
// create and of an update differently, hence prefix.
func (s *Server) check(prefix string, c Cluster) error {
	if err := s.checkConfig(c.Config); err != nil {
		return fmt.Errorf("error getting REST config: %w", err)
	}
	err := s.dial(c)
	if err == nil {
		return nil
	}
	if answered := errors.Is(err, ErrTargetRefuses) || errors.Is(err, errNoScheme); !answered {
		server := strings.TrimRight(c.Server, "/")
		if server == "" {
			server = "http://localhost"
		}
		err = fmt.Errorf("Get %q: %w", server+"/version?timeout=32s", err) //nolint:staticcheck // net/http's own words
	}
	if s.version == V3 {
		prefix += ": failed to get server version"
	}
	return fmt.Errorf("%s: %w", prefix, err)
}

func (s *Server) dial(c Cluster) error {
	u, err := url.Parse(c.Server)
	switch {
	case c.Server == inCluster:
		return nil
	case c.Server == "":
		return errors.New("dial tcp 127.0.0.1:80: connect: connection refused")
	case err != nil || u.Host == "":
		return errNoScheme
	case strings.ContainsAny(c.Config.BearerToken, "\r\n"):
		return errors.New(`net/http: invalid header field value for "Authorization"`)
	case strings.HasPrefix(u.Host, "unreachable."):
		return fmt.Errorf("dial tcp %s: connect: connection refused", u.Host)
	case s.probe != nil:
		return s.probe(c)
	}
	return nil
}

func (s *Server) checkConfig(c Config) error {
	if u, err := url.Parse(c.ProxyURL); err != nil {
		return err
	} else if c.ProxyURL != "" && !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) {
		return fmt.Errorf("unable to get K8s RAW REST config: unable to create K8s REST config, can`t parse proxy url: "+
			"failed to parse proxy url, unsupported scheme %q, must be http, https, or socks5", u.Scheme)
	}
	err := contradiction(c)
	if err == nil {
		return nil
	}
	unable := "unable"
	if s.version == V2 {
		unable = "Unable"
	}
	return fmt.Errorf("%s to apply K8s REST config defaults: %w", unable, err)
}

func contradiction(c Config) error {
	switch {
	case len(c.TLS.CAData) > 0 && c.TLS.Insecure:
		return errors.New("specifying a root certificates file with the insecure flag is not allowed")
	case len(c.TLS.CAData) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.TLS.CAData):
		return errors.New("unable to load root certificates: unable to parse bytes as PEM block")
	case c.AWSAuth != nil:
	case c.ExecProvider != nil:
		if v := c.ExecProvider.APIVersion; v != "client.authentication.k8s.io/v1" && v != "client.authentication.k8s.io/v1beta1" {
			return fmt.Errorf("exec plugin: invalid apiVersion %q", v)
		}
	case c.Username != "" && c.BearerToken != "":
		return errors.New("username/password or bearer token may be set, but not both")
	}
	if len(c.TLS.CertData) > 0 && len(c.TLS.KeyData) > 0 {
		_, err := tls.X509KeyPair(c.TLS.CertData, c.TLS.KeyData)
		return err
	}
	return nil
}
