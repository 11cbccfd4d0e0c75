package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"
	"uuid"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/core/protocol/schedule"
)

// Request holds the parameters of one request to a Function.
type Request struct {
	// Method defaults to POST if Data, EventType or Schedule is set, and to GET otherwise.
	Method string
	// Path is the path passed to the handler, with an optional query.
	Path string
	// Header overrides the headers derived from the other fields.
	Header http.Header
	// Data is the body. It is sent as JSON if it is valid JSON, and otherwise as text or bytes.
	Data []byte
	// EventType, if set, sends the request as a CloudEvent of this type.
	EventType string
	// Schedule, if set, sends the event of the schedule with this name.
	Schedule string
	// Stage, if set, routes the request to the revision of this stage.
	Stage string
	// Public sends the request to the public URL, authenticated with the generated API key if one exists.
	Public bool
}

func (r Request) buildMessage(function *Function) (method string, header http.Header, body io.Reader, err error) {
	header, method = http.Header{}, http.MethodPost
	data := r.Data
	switch {
	case r.Schedule != "" && (r.EventType != "" || data != nil):
		return "", nil, nil, errors.New("a schedule cannot be combined with an event type or data")
	case r.Schedule != "":
		schedules := function.Spec.Schedules
		index, err := findByName("schedule", r.Schedule, schedules, func(schedule v1alpha2.Schedule) string { return schedule.Name })
		if err != nil {
			return "", nil, nil, err
		}
		header, data = schedule.BuildHeaders(function.Key(), schedules[index], uuid.New().String(), time.Now()), []byte(schedules[index].Data)
	case r.EventType != "":
		header.Set("Ce-Specversion", "1.0")
		header.Set("Ce-Type", r.EventType)
		header.Set("Ce-Source", "/polyfn/invoke")
		header.Set("Ce-Id", uuid.New().String())
		header.Set("Ce-Time", time.Now().UTC().Format(time.RFC3339))
	case data == nil:
		method = http.MethodGet
	}
	if len(r.Data) > 0 {
		var contentType string
		data, contentType = detectContentType(r.Data, r.Header.Get("Content-Type"))
		header.Set("Content-Type", contentType)
	}
	return cmp.Or(strings.ToUpper(r.Method), method), header, bytes.NewReader(data), nil
}

// detectContentType returns the body to send and its content type. If declaredType is empty, JSON with a byte order
// mark is sent as plain UTF-8 JSON. All other data is sent unchanged.
func detectContentType(data []byte, declaredType string) ([]byte, string) {
	if declaredType != "" {
		return data, declaredType
	}
	if text, err := manifest.DecodeText(data); err == nil && json.Valid(text) {
		return text, "application/json"
	}
	if utf8.Valid(data) {
		return data, "text/plain; charset=utf-8"
	}
	return data, "application/octet-stream"
}
