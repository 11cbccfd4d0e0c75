package shim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/polyfn/polyfn/core/platform/telemetry"
)

// handlerSpan is a span that a handler recorded with event.tracer. Timestamps are Unix microseconds.
type handlerSpan struct {
	Parent     string         `json:"parent"` // Parent is a W3C traceparent.
	ID         string         `json:"id"`
	Name       string         `json:"name"`
	Kind       string         `json:"kind"`
	Start      int64          `json:"start"`
	End        int64          `json:"end"`
	Status     string         `json:"status"`
	Message    string         `json:"message"`
	Attributes map[string]any `json:"attributes"`
	Events     []struct {
		Name       string         `json:"name"`
		Time       int64          `json:"time"`
		Attributes map[string]any `json:"attributes"`
	} `json:"events"`
}

var (
	spanKinds = map[string]trace.SpanKind{
		"SERVER": trace.SpanKindServer, "CLIENT": trace.SpanKindClient,
		"PRODUCER": trace.SpanKindProducer, "CONSUMER": trace.SpanKindConsumer,
	}
	spanStatuses = map[string]codes.Code{"OK": codes.Ok, "ERROR": codes.Error}
)

func replaySpan(exporter *telemetry.Exporter, spanJSON []byte) error {
	var recordedSpan handlerSpan
	decoder := json.NewDecoder(bytes.NewReader(spanJSON))
	decoder.UseNumber()
	if err := decoder.Decode(&recordedSpan); err != nil {
		return err
	}
	id, err := trace.SpanIDFromHex(recordedSpan.ID)
	if err != nil {
		return err
	}
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": recordedSpan.Parent})
	span, isTracingEnabled := exporter.ReplaySpan(trace.SpanContextFromContext(parent), id, recordedSpan.Name,
		trace.WithSpanKind(spanKinds[recordedSpan.Kind]), withTimestamp(recordedSpan.Start), withAttributes(recordedSpan.Attributes))
	if !isTracingEnabled {
		return nil
	}
	for _, event := range recordedSpan.Events {
		span.AddEvent(event.Name, withTimestamp(event.Time), withAttributes(event.Attributes))
	}
	span.SetStatus(spanStatuses[recordedSpan.Status], recordedSpan.Message)
	span.End(withTimestamp(recordedSpan.End))
	return nil
}

func withTimestamp(micros int64) trace.SpanEventOption {
	return trace.WithTimestamp(time.UnixMicro(micros))
}

func withAttributes(values map[string]any) trace.SpanStartEventOption {
	attributes := make([]attribute.KeyValue, 0, len(values))
	for key, value := range values {
		if value != nil {
			attributes = append(attributes, attribute.KeyValue{Key: attribute.Key(key), Value: toAttributeValue(value)})
		}
	}
	return trace.WithAttributes(attributes...)
}

func toAttributeValue(value any) attribute.Value {
	switch value := value.(type) {
	case bool:
		return attribute.BoolValue(value)
	case json.Number:
		if integer, err := value.Int64(); err == nil {
			return attribute.Int64Value(integer)
		}
		float, _ := value.Float64()
		return attribute.Float64Value(float)
	case []any:
		items := make([]attribute.Value, len(value))
		for i, item := range value {
			items[i] = toAttributeValue(item)
		}
		return attribute.SliceValue(items...)
	default:
		return attribute.StringValue(fmt.Sprint(value))
	}
}
