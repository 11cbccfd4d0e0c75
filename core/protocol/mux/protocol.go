// Package mux multiplexes small HTTP requests between a gateway and a shim on one connection.
//
// System calls dominate the cost of a small request, and multiplexing batches them. It is an optional HTTP
// Upgrade that the shim advertises: uploads, WebSockets, programs without a shim and
// pods behind a mesh use plain HTTP/1.1. Both ends use net/http's types, so both transports share one
// request path. Each end treats its peer as untrusted.
package mux

import (
	"encoding/binary"
	"errors"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

// protocol is the Upgrade token. A change to the frame format requires a new token.
const protocol = "polyfn-trunk/1"

// Frame kinds that the gateway sends to the shim.
const (
	kindRequest frame.Kind = 1 // The payload is a head (method, target, host, header) and the complete body.
	kindCancel  frame.Kind = 2 // The gateway has canceled the request.
	kindCredit  frame.Kind = 3 // The gateway has consumed windowBytes/2 bytes of the response.
)

// Frame kinds that the shim sends to the gateway. A stream ends with kindResponse, kindEnd or kindAbort.
const (
	kindResponse frame.Kind = 11 // The payload is a head (status, header) and the complete body.
	kindStart    frame.Kind = 12 // The payload is a head. The body follows in kindData and kindEnd frames.
	kindData     frame.Kind = 13
	kindEnd      frame.Kind = 14 // The payload is the final body chunk.
	kindAbort    frame.Kind = 15 // The response is aborted.
	kindGoAway   frame.Kind = 16 // The gateway must send no new requests, and close the connection after the last stream ends.
)

const (
	// maxStreams limits the concurrent requests on one connection.
	maxStreams = 1024
	// windowBytes is the per-stream flow control window, so that a slow reader blocks no other stream.
	windowBytes = 2 * frame.BufferBytes
	// maxFrameBytes fits the largest header that plain HTTP accepts.
	maxFrameBytes = 256<<10 + frame.BufferBytes
)

var errMalformed = errors.New("the peer violated the multiplexing protocol")

// appendHead appends tokens, then header names and values, then an empty name. Each is length-prefixed.
func appendHead(buffer []byte, header http.Header, tokens ...string) []byte {
	for _, tokens := range tokens {
		buffer = appendString(buffer, tokens)
	}
	for name, values := range header {
		for _, value := range values {
			if name != "" {
				buffer = appendString(appendString(buffer, name), value)
			}
		}
	}
	return appendString(buffer, "")
}

func appendString(buffer []byte, text string) []byte {
	return append(frame.AppendLength(buffer, len(text)), text...)
}

// parseHead fills tokens, and returns the header and the remaining payload. It rejects fields that are invalid
// in HTTP/1.1.
func parseHead(payload []byte, tokens []string) (header http.Header, body []byte, err error) {
	end, fieldCount := 0, 0
	for ; ; fieldCount++ {
		if len(payload)-end < 4 || int64(binary.BigEndian.Uint32(payload[end:])) > int64(len(payload)-end-4) {
			return nil, nil, errMalformed
		}
		length := int(binary.BigEndian.Uint32(payload[end:]))
		end += 4 + length
		if atName := fieldCount >= len(tokens) && (fieldCount-len(tokens))%2 == 0; atName && length == 0 {
			break
		}
	}

	head, offset := string(payload[:end]), 0 // All returned strings share this allocation.
	readString := func() string {
		length := int(binary.BigEndian.Uint32(payload[offset:]))
		offset += 4 + length
		return head[offset-length : offset]
	}
	for i := range tokens {
		tokens[i] = readString()
	}
	values := make([]string, (fieldCount-len(tokens))/2)
	header = make(http.Header, len(values))
	for i := range values {
		name := http.CanonicalHeaderKey(readString())
		if values[i] = readString(); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[i]) {
			return nil, nil, errMalformed
		}
		if existingValues := header[name]; existingValues != nil {
			header[name] = append(existingValues, values[i])
		} else {
			header[name] = values[i : i+1 : i+1]
		}
	}
	return header, payload[end:], nil
}
