package awsapi

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"net/http"
	"strings"
)

// TraceHeader carries an X-Ray trace from one service to the next.
const TraceHeader = "X-Amzn-Trace-Id"

// Scope is what a request's signature says about it. The signature itself is not checked.
type Scope struct {
	AccessKeyID, Region, Service string
}

// ScopeOf reads the scope of a signed or presigned request.
func ScopeOf(r *http.Request) (Scope, bool) {
	_, credential, signed := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if !signed {
		credential = r.URL.Query().Get("X-Amz-Credential")
	}
	parts := strings.SplitN(credential, "/", 5)
	if len(parts) < 5 {
		return Scope{}, false
	}
	return Scope{AccessKeyID: parts[0], Region: parts[2], Service: parts[3]}, true
}

// Target is the operation of a JSON protocol's request, or empty.
func Target(r *http.Request) string {
	target := r.Header.Get("X-Amz-Target")
	return target[strings.LastIndexByte(target, '.')+1:]
}

type keptBody struct {
	*bytes.Reader
	content []byte
	decoded any
}

func (*keptBody) Close() error { return nil }

// Body reads a request's body and leaves it there to be read again.
func Body(r *http.Request) []byte {
	if kept, ok := r.Body.(*keptBody); ok {
		return kept.content
	}
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	// A body that is cut short is refused by whoever decodes it.
	content, _ := io.ReadAll(r.Body)
	_ = r.Body.Close()
	r.Body = &keptBody{Reader: bytes.NewReader(content), content: content}
	return content
}

// Decoded reads a request's body with decode, once however often it is asked.
func Decoded[T any](r *http.Request, decode func([]byte) (T, error)) (T, error) {
	body := Body(r)
	kept, ok := r.Body.(*keptBody)
	if !ok {
		return decode(body)
	}
	if value, ok := kept.decoded.(T); ok {
		return value, nil
	}
	value, err := decode(body)
	if err == nil {
		kept.decoded = value
	}
	return value, err
}

// WriteXML sends v as the element root.
func WriteXML(w http.ResponseWriter, status int, root string, v any) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).EncodeElement(v, xml.StartElement{Name: xml.Name{Local: root}})
}

type traceKey struct{}

// WithTrace notes the trace header of the request that ctx belongs to.
func WithTrace(ctx context.Context, header string) context.Context {
	return context.WithValue(ctx, traceKey{}, header)
}

// TraceOf returns what WithTrace noted.
func TraceOf(ctx context.Context) string {
	header, _ := ctx.Value(traceKey{}).(string)
	return header
}
