package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/polyfn/polyfn/core/protocol/frame"
	"github.com/polyfn/polyfn/core/shim/event"
)

// Request holds the input of one handler invocation.
//
// Its wire format is the data's format (one byte), four uint32 (the lengths of
// head, extras and body, and the offset of the data from the body's start), and
// then head, extras, body and, where it differs from the body, the data. The head
// is the method, the target, the peer's address, and each header's name and value.
type Request struct {
	HTTP    *http.Request
	Body    []byte
	Content event.Content
}

// encodePrefix encodes the fields that precede the extras.
func (r *Request) encodePrefix() []byte {
	const fixedBytes = 17
	prefix := make([]byte, fixedBytes, 256)
	prefix = appendLine(prefix, r.HTTP.Method)
	prefix = appendLine(prefix, r.HTTP.URL.RequestURI())
	prefix = appendLine(prefix, r.HTTP.RemoteAddr)
	prefix = append(appendLine(prefix, "host"), r.HTTP.Host...)
	for name, values := range r.HTTP.Header {
		separator := ", "
		if name == "Cookie" {
			separator = "; "
		}
		prefix = appendLowercase(append(prefix, '\n'), name)
		prefix = append(append(prefix, '\n'), strings.Join(values, separator)...)
	}

	dataOffset := 0
	if r.Content.Data != nil {
		dataOffset = len(r.Body)
	}
	prefix[0] = byte(r.Content.Format)
	fixedFields := prefix[:1]
	for _, length := range [...]int{len(prefix) - fixedBytes, len(r.Content.Extras), len(r.Body), dataOffset} {
		fixedFields = frame.AppendLength(fixedFields, length)
	}
	return prefix
}

func appendLine(buffer []byte, line string) []byte {
	return append(append(buffer, line...), '\n')
}

func appendLowercase(buffer []byte, name string) []byte {
	for _, c := range []byte(name) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		buffer = append(buffer, c)
	}
	return buffer
}

// Part is a complete response, or one chunk of a streamed response.
//
// The first part is encoded as the body's format (one byte), the status
// (uint16), the length of the head (uint32), the head and the body. The head is
// each header's name and value.
type Part struct {
	// Status, Format and the headers are set only in the first part.
	Status int
	Format event.Format
	head   string

	Body []byte
	// Last indicates that no part follows.
	Last bool
}

var errMalformedResponse = errors.New("the worker sent a malformed response")

func decodeFirstPart(payload []byte) (Part, error) {
	const fixedBytes = 7
	if len(payload) < fixedBytes {
		return Part{}, errMalformedResponse
	}
	headBytes, rest := int64(binary.BigEndian.Uint32(payload[3:])), payload[fixedBytes:]
	if headBytes > int64(len(rest)) {
		return Part{}, errMalformedResponse
	}
	return Part{
		Format: event.Format(payload[0]),
		Status: int(binary.BigEndian.Uint16(payload[1:])),
		head:   string(rest[:headBytes]),
		Body:   rest[headBytes:],
	}, nil
}

// Headers returns the headers that the handler set, or nil.
func (p *Part) Headers() (header http.Header, err error) {
	for rest := p.head; rest != ""; {
		var name, value string
		name, rest, _ = strings.Cut(rest, "\n")
		value, rest, _ = strings.Cut(rest, "\n")
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the response header %q is not valid HTTP", name)
		}
		if header == nil {
			header = http.Header{}
		}
		header.Add(name, value)
	}
	return header, nil
}
