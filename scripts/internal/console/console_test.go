package console_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/console"
)

// answers is an API that gives a fleet, or fails, when it is told to.
type answers struct {
	console.API
	next chan error
}

func (a answers) Status(ctx context.Context, req apiv1.StatusRequest) (apiv1.Overview, error) {
	select {
	case err := <-a.next:
		return apiv1.Overview{Clusters: []apiv1.Cluster{{Name: "shop", Title: "shop"}}, Partial: req.First > 0}, err
	case <-ctx.Done():
		return apiv1.Overview{}, ctx.Err()
	}
}

func serve(t *testing.T, told ...error) *console.Console {
	t.Parallel()
	api := answers{next: make(chan error, len(told))}
	for _, err := range told {
		api.next <- err
	}
	c, err := console.Listen(console.Options{API: api})
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- c.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return c
}

func wantPage(t *testing.T, url, refresh string, code int, texts ...string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Header.Set("Muster-Refresh", refresh)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	page, _ := io.ReadAll(answer.Body)
	for _, text := range texts {
		if answer.StatusCode != code || !strings.Contains(string(page), text) {
			t.Errorf("got %d, want %d with %q:\n%s", answer.StatusCode, code, text, page)
		}
	}
}

var errExpired = errors.New("the token has expired")

func TestASlowAPIShowsThatItIsLoading(t *testing.T) {
	wantPage(t, serve(t).URL(), "", http.StatusOK, "Reading the fleet", `data-refresh-in="100"`)
}

func TestAFailureSaysWhatToDo(t *testing.T) {
	wantPage(t, serve(t, errExpired).URL(), "1", http.StatusBadGateway, errExpired.Error(), "sign in again", "muster whoami")
}

func TestALaterFailureKeepsTheFleetAndSaysThatItIsOld(t *testing.T) {
	c := serve(t, nil, errExpired)
	wantPage(t, c.URL(), "1", http.StatusOK, ">shop<", "Live")
	wantPage(t, c.URL(), "1", http.StatusOK, ">shop<", "Not updating", errExpired.Error())
}

func TestTheURLOnABrowsersCommandLineWorksOnce(t *testing.T) {
	c := serve(t, nil)
	wantPage(t, c.LaunchURL(), "1", http.StatusOK, ">shop<")
	wantPage(t, c.LaunchURL(), "1", http.StatusUnauthorized, "Open the whole URL")
}
