// Package event decodes a request body once for all languages, so that a worker
// distinguishes only JSON, UTF-8 text and bytes.
package event

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Format is the encoding of a request's data or of a handler's result.
type Format byte

// The numeric values are part of the worker protocol.
const (
	None Format = iota
	Bytes
	Text
	JSON
	// JSONLines is a stream of newline-delimited JSON values. Only responses use it.
	JSONLines
)

// Content is a decoded request body.
type Content struct {
	Format Format
	// Data is the decoded data, or nil if it equals the raw body.
	Data []byte
	// Extras is empty, or a JSON object with a CloudEvent's "attributes" and an upload's "files".
	Extras []byte
}

// Error describes an invalid request.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func newBadRequestError(format string, args ...any) error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

func newUnsupportedMediaError(cause error) error {
	return &Error{Status: http.StatusUnsupportedMediaType, Message: cause.Error()}
}

// NewTooLargeError returns the error for a body larger than limit bytes.
func NewTooLargeError(limit int64) error {
	return &Error{
		Status:  http.StatusRequestEntityTooLarge,
		Message: fmt.Sprintf("the request body is larger than the limit of %d bytes", limit),
	}
}

type decodedBody struct {
	format Format
	data   []byte

	Attributes map[string]any `json:"attributes,omitempty"`
	Files      []uploadedFile `json:"files,omitempty"`
}

// Decode decodes body according to the Content-Type, Content-Encoding and CloudEvent fields of header. limit is
// the maximum decompressed size in bytes. All returned errors are of type *Error.
func Decode(header http.Header, body []byte, limit int64) (Content, error) {
	result, err := decodeBody(header, body, limit)
	if err != nil {
		return Content{}, err
	}
	content := Content{Format: result.format}
	if result.format != None && !bytes.Equal(result.data, body) {
		content.Data = append([]byte{}, result.data...)
	}
	if result.Attributes != nil || result.Files != nil {
		content.Extras, _ = json.Marshal(result) // Marshal cannot fail on strings, numbers and valid JSON.
	}
	return content, nil
}

func decodeBody(header http.Header, body []byte, limit int64) (decodedBody, error) {
	contentType := parseContentType(getHeader(header, "Content-Type"))
	if encoding := getHeader(header, "Content-Encoding"); encoding != "" && len(body) > 0 && !strings.EqualFold(encoding, "identity") {
		var err error
		if body, err = decompressBody(encoding, contentType, body, limit); err != nil {
			return decodedBody{}, err
		}
	}
	switch {
	case contentType.media == structuredEventType:
		return decodeStructuredEvent(contentType, body)
	case isBinaryEvent(header):
		return decodeBinaryEvent(header, contentType, body)
	case len(body) == 0 && contentType.media == "application/json":
		return decodedBody{format: JSON, data: []byte("{}")}, nil // Kyma decodes an empty JSON body as {}.
	default:
		return decodeData(contentType, body)
	}
}

func decompressBody(encoding string, contentType contentType, body []byte, limit int64) ([]byte, error) {
	var reader io.Reader
	var err error
	switch encoding = strings.ToLower(encoding); {
	case contentType.media == multipartType, encoding != "gzip" && encoding != "deflate":
		return nil, newUnsupportedMediaError(fmt.Errorf("the content encoding %q is not supported for this body", encoding))
	case encoding == "gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	default:
		reader, err = zlib.NewReader(bytes.NewReader(body))
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, limit+1))
	}
	if err != nil {
		return nil, newBadRequestError("the body is not valid %s: %v", encoding, err)
	}
	if int64(len(body)) > limit {
		return nil, NewTooLargeError(limit)
	}
	return body, nil
}

// getHeader is Header.Get for a name that is already canonical.
func getHeader(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
