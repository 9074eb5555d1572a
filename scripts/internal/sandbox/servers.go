package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Server is a stand-in's TLS port. It has its URL before it has a handler.
type Server struct {
	URL string

	sandbox   *Sandbox
	listener  net.Listener
	service   string
	operation func(*http.Request) string
}

// Listen opens a loopback port under CA. Faults knows calls to it by service,
// and by operation unless that is nil.
func (s *Sandbox) Listen(ctx context.Context, service string, operation func(*http.Request) string) (*Server, error) {
	listener, err := listen(ctx)
	if err != nil {
		return nil, err
	}
	server := &Server{URL: "https://" + listener.Addr().String(), sandbox: s, listener: listener, service: service, operation: operation}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standIns[listener.Addr().String()] = server
	return server, nil
}

// Serve answers with h until the sandbox closes.
func (v *Server) Serve(h http.Handler) {
	v.sandbox.serve(tls.NewListener(v.listener, &tls.Config{Certificates: []tls.Certificate{authority().server}}), h)
}

func listen(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open a loopback port: %w", err)
	}
	return listener, nil
}

func (s *Sandbox) serve(listener net.Listener, h http.Handler) {
	server := &http.Server{
		Handler: h, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.NewTextHandler(s.options.Log, nil), slog.LevelWarn),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }()
}

// CA is the PEM certificate that every stand-in's own is signed by.
func CA() string { return authority().pem }

// Client trusts CA and nothing else.
func Client() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(CA()))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

type certificates struct {
	pem    string
	server tls.Certificate
}

var authority = sync.OnceValue(func() certificates {
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "Muster sandbox CA"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	ca := issue(root, nil)
	server := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Muster sandbox"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &ca)
	return certificates{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})), server}
})

// issue signs a certificate for a new key: by itself, if issuer is nil.
func issue(c *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: c, PrivateKey: key}
	}
	c.NotBefore, c.NotAfter, c.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0), true
	der := must(x509.CreateCertificate(rand.Reader, c, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

// must is for calls whose arguments are all fixed in this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
