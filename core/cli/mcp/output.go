package mcp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/polyfn/polyfn/core/cli/client"
)

const (
	// maxResultBytes limits the text of one result, to conserve the assistant's context window.
	maxResultBytes = 64 << 10
	// maxReadBytes is the number of bytes read and redacted before truncation. It exceeds maxResultBytes by the maximum
	// size of a Secret, 1 MiB, so truncation never leaves part of a value unredacted.
	maxReadBytes = maxResultBytes + 1<<20

	defaultTailLines, maxTailLines = 200, 2000
)

type invokeInput struct {
	Target
	Method    string            `json:"method,omitempty" jsonschema:"Defaults to POST with data or an event, else to GET."`
	Path      string            `json:"path,omitempty" jsonschema:"The path and query passed to the handler."`
	Headers   map[string]string `json:"headers,omitempty"`
	Data      string            `json:"data,omitempty" jsonschema:"The body. It is sent as JSON if it is valid JSON, else as text."`
	EventType string            `json:"eventType,omitempty" jsonschema:"Send a CloudEvent of this type."`
	Stage     string            `json:"stage,omitempty" jsonschema:"Invoke this stage's revision."`
	Schedule  string            `json:"schedule,omitempty" jsonschema:"Send the event of this schedule now."`
}

type invokeOutput struct {
	Status    int               `json:"status"`
	Headers   map[string]string `json:"headers"`
	Body      string            `json:"body"`
	Truncated bool              `json:"truncated,omitempty"`
}

func invokeFunction(ctx context.Context, s *session, in invokeInput) (out invokeOutput, err error) {
	function, outputRedactor, err := s.getWithRedactor(ctx, in.Target)
	if err != nil {
		return out, err
	}
	request := client.Request{Method: in.Method, Path: in.Path, Header: http.Header{}, EventType: in.EventType, Stage: in.Stage, Schedule: in.Schedule}
	if in.Data != "" {
		request.Data = []byte(in.Data)
	}
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	response, err := s.Invoke(ctx, function, request)
	if err != nil {
		return out, outputRedactor.redactError(s.ExplainError(err))
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReadBytes))
	if err != nil {
		return out, fmt.Errorf("read the response body: %w", err)
	}

	out = invokeOutput{Status: response.StatusCode, Headers: map[string]string{}, Body: outputRedactor(string(body))}
	for name, values := range response.Header {
		out.Headers[outputRedactor(name)] = outputRedactor(strings.Join(values, ", "))
	}
	if out.Truncated = len(out.Body) > maxResultBytes; out.Truncated {
		out.Body = strings.ToValidUTF8(out.Body[:maxResultBytes], "")
	}
	if len(body) < maxReadBytes && !utf8.Valid(body) {
		out.Body, out.Truncated = fmt.Sprintf("[%d bytes that are not text]", len(body)), false
	}
	return out, nil
}

type logsInput struct {
	Target
	Build bool  `json:"build,omitempty" jsonschema:"Get the newest build's logs instead of the handler's."`
	Tail  int64 `json:"tail,omitempty" jsonschema:"The number of recent lines to get from each replica. Defaults to 200."`
}

type logsOutput struct {
	Logs      string `json:"logs"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"Whether the start of the logs was truncated."`
}

func getLogs(ctx context.Context, s *session, in logsInput) (logsOutput, error) {
	function, outputRedactor, err := s.getWithRedactor(ctx, in.Target)
	if err != nil {
		return logsOutput{}, err
	}
	var tail tailBuffer
	options := client.LogOptions{Build: in.Build, Tail: min(cmp.Or(max(in.Tail, 0), defaultTailLines), maxTailLines)}
	if err := s.StreamLogs(ctx, function, options, &tail); err != nil {
		return logsOutput{}, outputRedactor.redactError(s.ExplainError(err))
	}
	text := outputRedactor(string(tail))
	return logsOutput{Logs: strings.ToValidUTF8(text[max(0, len(text)-maxResultBytes):], ""), Truncated: len(text) > maxResultBytes}, nil
}

// tailBuffer retains at least the last maxReadBytes bytes written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(data []byte) (int, error) {
	if *b = append(*b, data...); len(*b) > 2*maxReadBytes {
		*b = append((*b)[:0], (*b)[len(*b)-maxReadBytes:]...)
	}
	return len(data), nil
}
