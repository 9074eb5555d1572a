// Package console is the read-only web console that muster ui serves on loopback. Its pages
// are rendered here from the API's answers, so a browser gets only what the caller may see.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

//go:embed pages static
var files embed.FS

// API is the calls that the console makes. None of them writes, or gives a hidden value.
type API interface {
	Status(ctx context.Context, req apiv1.StatusRequest) (apiv1.Overview, error)
	Get(ctx context.Context, address resource.Address) (apiv1.Detail, error)
	Audit(ctx context.Context, address resource.Address) ([]apiv1.Entry, error)
}

// Options says what to show, and where.
type Options struct {
	API        API
	Deployment string
	Caller     apiv1.Identity
	// Plan, if set, reads the saved plan anew.
	Plan func() (Plan, error)
	// Port zero takes any that is free.
	Port int
}

// Console listens from the start, and answers once it is served.
type Console struct {
	Options
	listener net.Listener
	guard    *guard
	feed     *feed
}

// Listen takes the port, on loopback only.
func Listen(o Options) (*Console, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.Port)))
	if err != nil {
		return nil, fmt.Errorf("%w; pick another --port, or leave it out", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return &Console{Options: o, listener: listener, guard: newGuard(port)}, nil
}

// URL holds the key.
func (c *Console) URL() string { return c.urlWith(c.guard.key) }

// LaunchURL works once. It is for a command line, which other users of the machine can read.
func (c *Console) LaunchURL() string { return c.urlWith(c.guard.launchKey) }

func (c *Console) urlWith(key string) string {
	return "http://" + c.listener.Addr().String() + "/?key=" + key
}

// Serve answers until ctx ends.
func (c *Console) Serve(ctx context.Context) error {
	c.feed = &feed{ctx: ctx, api: c.API}
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", c.page("fleet", fleetPage))
	routes.Handle("GET /attention", c.page("attention", attentionPage))
	routes.Handle("GET /resources", c.page("resources", resourcesPage))
	routes.Handle("GET /resources/{kind}/{name}", c.page("resource", c.resourcePage))
	routes.Handle("GET /plan", c.page("plan", c.planPage))
	routes.Handle("GET /static/{file}", http.FileServerFS(files))
	routes.Handle("GET /", c.page("fleet", func(*http.Request, *frame) error {
		return &problem{Code: http.StatusNotFound, Title: "There is no such page", Advice: "Pick one from the bar above."}
	}))
	server := &http.Server{Handler: c.guard.around(routes), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(c.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
