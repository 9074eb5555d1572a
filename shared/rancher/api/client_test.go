package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/rest"
	"github.com/muster/muster/shared/secrets"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	scrubber := &secrets.Scrubber{}
	scrubber.Conceal("the-secret")
	return &Client{
		server: rest.Client{URL: server.URL, HTTP: server.Client(), Scrub: scrubber.Scrub, LargestAnswer: largestAnswer},
		token:  "name:the-secret", backoffs: &backoffs{},
	}
}

func TestListStaysOnItsServerAndCountsEachObjectOnce(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed a link to another origin") })
	pages := map[string][2]string{
		"": {`{"id":"a","name":"x"},{"id":"b","name":"unfiltered"}`, "gone"},
		// A marker whose object has vanished starts again.
		"gone": {`{"id":"a","name":"x"}`, "c"},
		"c":    {`{"id":"c","name":"x"}`, ""},
	}
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		page, next := pages[r.URL.Query().Get("marker")], ""
		if page[1] != "" {
			next = elsewhere.URL() + "/v3/projects?marker=" + page[1]
		}
		fmt.Fprintf(w, `{"type":"collection","data":[%s],"pagination":{"next":%q}}`, page[0], next)
	})
	objects, err := client.List(t.Context(), "/v3/projects", map[string]string{"name": "x"})
	if err != nil || len(objects) != 2 || objects[0].ID() != "a" || objects[1].ID() != "c" {
		t.Errorf("List = %v, %v", objects, err)
	}

	pages["c"] = [2]string{"", "gone"}
	if objects, err := client.List(t.Context(), "/v3/projects", nil); err == nil {
		t.Errorf("pages in a circle gave %v", objects)
	}
}

func TestOnlyRanchersOwn404MeansGone(t *testing.T) {
	for _, c := range []struct {
		status        int
		body          string
		gone, isFinal bool
	}{
		{404, `{"type":"error","status":404,"code":"NotFound","message":"projects \"p\" not found"}`, true, false},
		{404, `{"type":"error","status":404,"code":"NotFound","message":"failed to find schema app"}`, false, true},
		{404, `<html>nginx</html>`, false, true},
		{401, `{"type":"error","status":"401","message":"must authenticate"}`, false, true},
		{403, `{"type":"error","status":403,"code":"Forbidden"}`, false, false},
		{503, `{"type":"error","status":503,"code":"ClusterUnavailable"}`, false, false},
		{200, `<html>please log in</html>`, false, false},
		{200, `{}`, false, false},
		{422, `{"type":"error","message":"` + strings.Repeat("x", rest.LongestQuote-5) + `the-secret"}`, false, true},
	} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })
		object, err := client.Get(t.Context(), "/v3/projects/p")
		if object != nil && err == nil || (err == nil) != c.gone || failure.IsFinal(err) != c.isFinal || strings.Contains(fmt.Sprint(err), "the-s") {
			t.Errorf("%d %.60s: got %v, %v", c.status, c.body, object, err)
		}
	}
}

func TestIDsStayInTheirSegment(t *testing.T) {
	if got, want := Path("/v3/projects", "a/../b?action=x#y", "..", ""), "/v3/projects/a%2F..%2Fb%3Faction=x%23y/%28..%29/%28%29"; got != want {
		t.Errorf("Path = %s, want %s", got, want)
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	for body, want := range map[string]int{
		`{"data":[{"id":"a"},{"id":"b"},{"id":"c"}],"links":{"data":[1]},"type":"collection"}`: 2,
		`{"type":"collection","data":null}`:                                                    0,
		`{"type":"collection","data":[{"id":"a"},{"id":"c`:                                     -1,
		`{"type":"collection","data":[{"id":"a"}`:                                              -1,
		`{"type":"collection","data":[{"id":"a"}]`:                                             -1,
		`{"type":"collection","data":{}}`:                                                      -1,
		`{"type":"collection","data":[7]}`:                                                     -1,
		`{"type":"project","id":"a"}`:                                                          -1,
		`<html>please log in</html>`:                                                           -1,
		``:                                                                                     -1,
	} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		objects, err := client.Sift(t.Context(), "/v3/projects", nil, Sieve{Wants: func(h Heading) bool { return h.ID != "b" }})
		if (err != nil) != (want < 0) || len(objects) != max(want, 0) {
			t.Errorf("%s gave %v, %v", body, objects, err)
		}
	}
}

func TestWhatASieveDropsDoesNotCountTowardsTheLargestAnswer(t *testing.T) {
	stranger := `{"id":"theirs","data":"` + strings.Repeat("x", 1<<20) + `"},`
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type":"collection","data":[`)
		for range largestAnswer>>20 + 1 {
			fmt.Fprint(w, stranger)
		}
		fmt.Fprint(w, `{"id":"ours"}]}`)
	})
	objects, err := client.SiftV1(t.Context(), "/v1/secrets", Sieve{Wants: func(h Heading) bool { return h.ID == "ours" }})
	if err != nil || len(objects) != 1 {
		t.Errorf("kept %d objects: %v", len(objects), err)
	}
}

type stalling struct{}

func (stalling) RoundTrip(*http.Request) (*http.Response, error) {
	body := io.MultiReader(strings.NewReader(`{"type":"collection","data":[{"id":"a"},{"id`), iotest.ErrReader(context.DeadlineExceeded))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

func TestAListThatStallsHalfwayIsATimeout(t *testing.T) {
	client := serve(t, nil)
	client.server.HTTP = &http.Client{Transport: stalling{}}
	if objects, err := client.List(t.Context(), "/v3/cluster/c-1/namespaces", nil); objects != nil || !isTimeout(err) {
		t.Errorf("List = %v, %v", objects, err)
	}
}

func TestAClusterThatIsDownIsToldFromARancherThatIs(t *testing.T) {
	for _, c := range []struct {
		path, body string
		status     int
		down       bool
	}{
		{"/k8s/clusters/c-a/version", `{"type":"error","code":"ClusterUnavailable"}`, http.StatusServiceUnavailable, true},
		{"/k8s/clusters/c-a/version", `{"kind":"Status","message":"error trying to reach service: cluster agent disconnected"}`, http.StatusServiceUnavailable, true},
		{"/k8s/clusters/c-a/version", "", http.StatusGatewayTimeout, true},
		{"/k8s/clusters/c-a/version", "", http.StatusServiceUnavailable, false},
		{"/v3/clusters", "", http.StatusGatewayTimeout, false},
	} {
		_, err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}).Get(t.Context(), c.path)
		if errors.Is(err, failure.ErrClusterDown) != c.down || Status(err) != c.status || failure.IsFinal(err) {
			t.Errorf("%s: %v, want down = %t, and no final error", c.path, err, c.down)
		}
	}
}
