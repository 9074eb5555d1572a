package argocd

import (
	"net"
	"net/url"
	"strings"
)

// inCluster is the cluster that Argo CD runs in.
const inCluster = "https://kubernetes.default.svc"

// trimServer gives the spelling that is sent. Argo CD cuts trailing slashes from
// what it stores but not from what it checks for duplicates. The rest stays as
// typed, since Applications must spell it alike.
func trimServer(server string) string { return strings.TrimRight(strings.TrimSpace(server), "/") }

// canonical is the same for all spellings of one server.
func canonical(server string) string {
	server = trimServer(server)
	u, err := url.Parse(server)
	if err != nil || u.Host == "" {
		return server
	}
	port := strings.TrimLeft(u.Port(), "0")
	if u.Scheme == "https" && port == "443" || u.Scheme == "http" && port == "80" {
		port = ""
	}
	host := net.JoinHostPort(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), port)
	address := u.Scheme + "://" + strings.TrimSuffix(host, ":") + strings.TrimRight(u.Path, "/")
	if u.RawQuery != "" {
		// Clients drop it, so it lets one cluster have several entries.
		address += "?" + u.RawQuery
	}
	return address
}

func sameServer(a, b string) bool { return a == b || canonical(a) == canonical(b) }

// isARN reports whether server is an EKS cluster's ARN, as AWS's managed Argo CD takes it.
func isARN(server string) bool {
	return strings.HasPrefix(server, "arn:") && strings.Contains(server, ":cluster/")
}

// needsNoCredentials reports whether Argo CD reaches server with an identity of its own.
func needsNoCredentials(server string) bool { return server == inCluster || isARN(server) }

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Hostname()
	}
	return address
}
