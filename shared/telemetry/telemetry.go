// Package telemetry is logs, metrics and traces. It alone imports the X-Ray
// SDK, which is in maintenance.
package telemetry

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-xray-sdk-go/instrumentation/awsv2"
	"github.com/aws/aws-xray-sdk-go/strategy/ctxmissing"
	"github.com/aws/aws-xray-sdk-go/strategy/exception"
	"github.com/aws/aws-xray-sdk-go/xray"
	"github.com/aws/aws-xray-sdk-go/xraylog"

	"github.com/muster/muster/shared/failure"
)

// Namespace holds Muster's metrics. Their one dimension is Dimension, whose
// value is the deployment's prefix.
const (
	Namespace = "Muster"
	Dimension = "Deployment"
)

// The metrics.
const (
	// ResourcesFailed counts Resource Failed events.
	ResourcesFailed = "ResourcesFailed"
	// ActionsNeeded counts Action Needed events.
	ActionsNeeded = "ActionsNeeded"
	// ResourcesDrifted and ResourcesUnknown are totals at the end of a sweep.
	ResourcesDrifted = "ResourcesDrifted"
	ResourcesUnknown = "ResourcesUnknown"
	// SweepsCompleted counts sweeps that reached every resource.
	SweepsCompleted = "SweepsCompleted"
)

// Logger writes JSON lines, with scrub applied to every text and error.
func Logger(w io.Writer, scrub func(string) string) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if err, ok := a.Value.Any().(error); ok {
			return slog.String(a.Key, scrub(err.Error()))
		}
		if a.Value.Kind() == slog.KindString && a.Key != slog.MessageKey {
			return slog.String(a.Key, scrub(a.Value.String()))
		}
		return a
	}}))
}

type metricName struct{ Name string }

type metricSet struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []metricName
}

type metricHeader struct {
	Timestamp         int64
	CloudWatchMetrics []metricSet
}

// Count logs a metric in CloudWatch's embedded format, which costs no call.
func Count(log *slog.Logger, prefix, metric string, value int) {
	header := metricHeader{
		Timestamp:         time.Now().UnixMilli(),
		CloudWatchMetrics: []metricSet{{Namespace: Namespace, Dimensions: [][]string{{Dimension}}, Metrics: []metricName{{metric}}}},
	}
	log.Info("metric", "_aws", header, Dimension, prefix, metric, value)
}

var configure = sync.OnceFunc(func() {
	// The SDK's own lines are not JSON, and an untraced call is no fault.
	xray.SetLogger(xraylog.NullLogger)
	usual, _ := exception.NewDefaultFormattingStrategy() // it fails only for a bad count of frames
	_ = xray.Configure(xray.Config{ContextMissingStrategy: ctxmissing.NewDefaultIgnoreErrorStrategy(), ExceptionFormattingStrategy: codesOnly{usual}})
})

// codesOnly keeps the text of AWS's refusals out of traces, as it can quote a password that was sent.
type codesOnly struct{ exception.FormattingStrategy }

func (c codesOnly) ExceptionFromError(err error) exception.Exception {
	e := c.FormattingStrategy.ExceptionFromError(err)
	e.Message = cmp.Or(failure.AWSCode(err), e.Message)
	return e
}

// TraceAWS traces the calls of clients made from cfg, and passes the trace on
// to queues, workflows and the bus.
func TraceAWS(cfg *aws.Config) {
	configure()
	awsv2.AWSV2Instrumentor(&cfg.APIOptions)
}

// TraceHTTP records the host, method and status of each call. The SDK's own
// wrapper also records the URL and the error, either of which can hold a token.
func TraceHTTP(next http.RoundTripper) http.RoundTripper {
	configure()
	return tracedTransport{next}
}

type tracedTransport struct{ next http.RoundTripper }

func (t tracedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	segment := beginRemote(req.Context(), req.URL.Hostname())
	resp, err := t.next.RoundTrip(req)
	if segment == nil {
		return resp, err
	}
	segment.Lock()
	segment.Namespace = "remote"
	segment.GetHTTP().GetRequest().Method = req.Method
	if segment.Fault = err != nil; err == nil {
		segment.GetHTTP().GetResponse().Status = resp.StatusCode
		segment.Fault = resp.StatusCode >= http.StatusInternalServerError
		segment.Error = !segment.Fault && resp.StatusCode >= http.StatusBadRequest
	}
	segment.Unlock()
	segment.Close(nil)
	return resp, err
}

func beginRemote(ctx context.Context, host string) *xray.Segment {
	_, segment := xray.BeginSubsegment(ctx, host)
	return segment
}
