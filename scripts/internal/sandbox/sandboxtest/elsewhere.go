package sandboxtest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/dynamodb"
)

// EnvDynamoDB, if set, is the URL of an emulator that keeps every world's table in kumo's place.
const EnvDynamoDB = "SANDBOX_DYNAMODB_URL"

// Proxy forwards to a server on loopback.
func (w *World) Proxy(to string) http.Handler {
	w.t.Helper()
	target, err := url.Parse(to)
	w.check(err)
	if target.Hostname() != "127.0.0.1" {
		w.t.Fatalf("%s is not on 127.0.0.1", to)
	}
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
}

func (w *World) moveTable(to string) {
	w.t.Helper()
	items := w.Table.Items(w.Prefix)
	w.Reroute("dynamodb", w.Proxy(to))
	w.CallAWS("dynamodb", string(awsapi.DynamoDB)+".CreateTable", w.Stack().Tables[0])
	w.PutItems(items)
}

// PutItems writes to the table, past the store.
func (w *World) PutItems(items []dynamodb.Item) {
	w.t.Helper()
	for _, item := range items {
		w.CallAWS("dynamodb", string(awsapi.DynamoDB)+".PutItem", awsapi.Object{"TableName": w.Prefix, "Item": item})
	}
}

// CallAWS makes a call in a JSON protocol as the administrator, and needs it to succeed.
func (w *World) CallAWS(signingName, target string, in any) {
	w.t.Helper()
	if reply := w.TryAWS(signingName, target, in); reply.Code != http.StatusOK {
		w.t.Fatalf("%s: %d %s", target, reply.Code, reply.Body)
	}
}

// TryAWS is CallAWS for a call that may be refused.
func (w *World) TryAWS(signingName, target string, in any) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(w.t.Context(), http.MethodPost, w.URL, strings.NewReader(w.encode(in)))
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=sandbox/20260101/"+awsapi.Region+"/"+signingName+"/aws4_request, SignedHeaders=host, Signature=0")
	r.Header.Set("Content-Type", "application/x-amz-json-1.0")
	r.Header.Set("X-Amz-Target", target)
	reply := httptest.NewRecorder()
	w.ServeHTTP(reply, r)
	return reply
}
