package servers

import (
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
)

// Alias is another loopback address of a server, so that one real cluster can
// be registered as many.
type Alias struct {
	URL      string
	listener net.Listener
	// anchor is both ends of an idle connection. It keeps the port from being
	// given to another listener after Kill.
	anchor [2]net.Conn

	mu    sync.Mutex
	conns []net.Conn
}

// NewAlias passes connections on a free port to the server at serverURL.
func NewAlias(serverURL string) (*Alias, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	to, err := net.ResolveTCPAddr("tcp", u.Host)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	a := &Alias{URL: u.Scheme + "://" + listener.Addr().String(), listener: listener}
	if a.anchor[0], err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if a.anchor[1], err = listener.Accept(); err != nil {
		return nil, errors.Join(err, a.anchor[0].Close(), listener.Close())
	}
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			go a.pass(in, to)
		}
	}()
	return a, nil
}

func (a *Alias) pass(in net.Conn, to *net.TCPAddr) {
	defer func() { _ = in.Close() }()
	out, err := net.DialTCP("tcp", nil, to)
	if err != nil {
		return
	}
	a.mu.Lock()
	a.conns = append(a.conns, in)
	a.mu.Unlock()
	go func() {
		_, _ = io.Copy(out, in)
		_ = out.Close()
	}()
	_, _ = io.Copy(in, out)
}

// Close gives the port back.
func (a *Alias) Close() {
	a.Kill()
	for _, end := range a.anchor {
		_ = end.Close()
	}
}

// Kill cuts every connection and refuses new ones, as if the server had died.
func (a *Alias) Kill() {
	_ = a.listener.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, conn := range a.conns {
		_ = conn.Close()
	}
}
