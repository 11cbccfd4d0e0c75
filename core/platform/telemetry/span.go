package telemetry

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var serverSpanOptions = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

// RequestSpan is the span of one HTTP request. Its zero value records nothing.
type RequestSpan struct {
	span trace.Span
}

// StartRequest starts a server span under the request's W3C trace context, and
// rewrites the request's traceparent header so that the next hop becomes its
// child. If tracing is disabled, it is a no-op, and the header is forwarded unchanged.
func (e *Exporter) StartRequest(request *http.Request, name string) RequestSpan {
	if e.tracer == nil {
		return RequestSpan{}
	}
	headers := propagation.HeaderCarrier(request.Header)
	ctx := propagation.TraceContext{}.Extract(context.Background(), headers)
	ctx, span := e.tracer.Start(ctx, name, serverSpanOptions...)
	propagation.TraceContext{}.Inject(ctx, headers)
	if !span.IsRecording() {
		return RequestSpan{}
	}
	span.SetAttributes(
		attribute.String("http.request.method", request.Method),
		attribute.String("url.path", request.URL.EscapedPath()),
	)
	return RequestSpan{span: span}
}

// End ends the span with the response status.
func (s RequestSpan) End(status int) {
	if s.span == nil {
		return
	}
	s.span.SetAttributes(attribute.Int("http.response.status_code", status))
	if status >= http.StatusInternalServerError {
		s.span.SetStatus(codes.Error, http.StatusText(status))
	}
	s.span.End()
}

// ReplaySpan starts a child of parent for a span recorded in another process, and reuses its span ID, id. It returns
// false if tracing is disabled.
func (e *Exporter) ReplaySpan(
	parent trace.SpanContext, id trace.SpanID, name string, options ...trace.SpanStartOption,
) (trace.Span, bool) {
	if e.tracer == nil {
		return nil, false
	}
	ctx := context.WithValue(trace.ContextWithSpanContext(context.Background(), parent), replayedIDKey{}, id)
	_, span := e.tracer.Start(ctx, name, options...)
	return span, true
}

type replayedIDKey struct{}

// idGenerator generates random ids, except for replayed spans.
type idGenerator struct{}

func (idGenerator) NewIDs(context.Context) (trace.TraceID, trace.SpanID) {
	highBytes, lowBytes := newSpanID(), newSpanID()
	var id trace.TraceID
	copy(id[:], highBytes[:])
	copy(id[len(highBytes):], lowBytes[:])
	return id, newSpanID()
}

func (idGenerator) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	if id, ok := ctx.Value(replayedIDKey{}).(trace.SpanID); ok {
		return id
	}
	return newSpanID()
}

func newSpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(rand.Uint64(), 1)) //nolint:gosec // Ids must be distinct, not secret.
	return id
}
