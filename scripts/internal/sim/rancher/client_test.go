package rancher

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"testing"
	"time"
)

const adminToken = "token-admin:secret"

// client calls a server whose controllers run only when the test lets them.
type client struct {
	*Server
	t     *testing.T
	token string
}

func start(t *testing.T, options Options) client {
	t.Parallel()
	stopped := time.Now()
	options.URL, options.AdminToken, options.Now = "https://rancher.test", adminToken, func() time.Time { return stopped }
	if options.CA == nil {
		options.CA = []byte("a certificate")
	}
	return client{New(options), t, adminToken}
}

func (c client) as(token string) client {
	c.token = token
	return c
}

func (c client) raw(method, path string, body Object) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, bytes.NewReader(marshal(body)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	answer := httptest.NewRecorder()
	c.ServeHTTP(answer, request)
	return answer
}

// expect makes a call that must end in the status.
func (c client) expect(status int, method, path string, body Object) Object {
	c.t.Helper()
	answer := c.raw(method, path, body)
	if answer.Code != status {
		c.t.Fatalf("%s %s: status %d, want %d: %s", method, path, answer.Code, status, answer.Body)
	}
	var o Object
	_ = json.Unmarshal(answer.Body.Bytes(), &o)
	return o
}

func (c client) get(path string) Object {
	c.t.Helper()
	return c.expect(200, "GET", path, nil)
}

// post creates an object, lets the controllers see it, and returns its URL.
func (c client) post(path string, body Object) string {
	c.t.Helper()
	defer c.Settle()
	return text(c.expect(201, "POST", path, body), "links", "self")
}

func (c client) project() (clusterID, projectID string) {
	clusterID = c.AddCluster("edge")
	return clusterID, text(c.get(c.post("/v3/projects", Object{"name": "web", "clusterId": clusterID})), "id")
}

func (c client) equal(what string, got, want any) {
	c.t.Helper()
	if !bytes.Equal(marshal(got), marshal(want)) {
		c.t.Errorf("%s = %s, want %s", what, marshal(got), marshal(want))
	}
}
