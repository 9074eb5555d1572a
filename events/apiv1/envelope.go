package apiv1

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"

	"github.com/muster/muster/shared/encode"
)

// Request is the payload of an API function.
type Request struct {
	Operation string `json:"operation"`
	// Identity is what identity.Prove gave.
	Identity string `json:"identity"`
	// Note goes into the audit log with all that the request changes.
	Note string `json:"note,omitempty"`
	Body
}

// Answer is what an API function returns: a body or a problem.
type Answer struct {
	Body
	Problem string `json:"problem,omitempty"`
	// Transient says that the same request may yet succeed.
	Transient bool `json:"transient,omitempty"`
	// Waking says that it will, once Lambda has woken a function.
	Waking bool `json:"waking,omitempty"`
}

// Body is JSON, gzipped if it is large so that it stays well inside Lambda's 6 MB.
type Body struct {
	JSON json.RawMessage `json:"body,omitempty"`
	Gzip []byte          `json:"gzip,omitempty"`
}

// BodyOf encodes a request or an answer.
func BodyOf(value any) Body {
	const largestPlain = 256 << 10
	plain := encode.JSON(value)
	if len(plain) <= largestPlain {
		return Body{JSON: plain}
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, _ = w.Write(plain)                                // a buffer never fails
	_ = w.Close()
	return Body{Gzip: packed.Bytes()}
}

// Open gives the body's JSON.
func (b Body) Open() (io.Reader, error) {
	if b.Gzip != nil {
		return gzip.NewReader(bytes.NewReader(b.Gzip))
	}
	return bytes.NewReader(b.JSON), nil
}
