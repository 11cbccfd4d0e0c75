// Package worker runs the language processes that load and call a handler.
//
// The shim and a worker exchange the frames of package frame over a Unix socket,
// which the worker inherits as descriptor 3. The head of a message is newline-separated Latin-1 text.
package worker

import "github.com/polyfn/polyfn/core/protocol/frame"

// These are the kinds of frames that the shim sends to a worker.
const (
	kindLoad   frame.Kind = 1 // The payload is a loadRequest as JSON.
	kindInvoke frame.Kind = 2 // The payload is an encoded Request.
	kindCancel frame.Kind = 3 // The client disconnected. A stream should end.
	kindExpire frame.Kind = 4 // The invocation timed out. The worker must send its final frame once it occupies no thread.
	kindAck    frame.Kind = 5 // The payload is the uint32 count of stream bytes written to the client.
	kindPing   frame.Kind = 6 // The worker must send kindPong from the thread that would run the next invocation.
	kindResult frame.Kind = 7 // The payload is the JSON result of the kindRequest frame with the same id.
)

// These are the kinds of frames that a worker sends. An invocation ends with kindResponse, kindEnd or kindFail.
const (
	kindLoaded   frame.Kind = 11 // The payload is the load error message, or empty on success.
	kindResponse frame.Kind = 12 // The payload is a complete response, encoded as a Part.
	kindStart    frame.Kind = 13 // The payload is encoded as for kindResponse, and kindChunk frames follow.
	kindChunk    frame.Kind = 14
	kindEnd      frame.Kind = 15
	kindFail     frame.Kind = 16 // The handler failed, and the worker has logged the error.
	kindPong     frame.Kind = 17
	kindSpan     frame.Kind = 18 // The payload is a finished span as JSON.
	kindRequest  frame.Kind = 19 // The payload is an event to publish or a Dapr operation, as JSON.
)

const maxFrameBytes = 1 << 30
