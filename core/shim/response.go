package shim

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/polyfn/polyfn/core/shim/event"
	"github.com/polyfn/polyfn/core/shim/worker"
)

// bufferedBytes is less than what net/http buffers. For such a body it sets the
// Content-Length itself, and no write can block.
const bufferedBytes = 1024

var errCallerGone = errors.New("the caller has gone")

var defaultTypes = map[event.Format][]string{
	event.Bytes:     {"application/octet-stream"},
	event.Text:      {"text/plain; charset=utf-8"},
	event.JSON:      {"application/json"},
	event.JSONLines: {"application/x-ndjson"},
}

// framingHeaders describe the connection, which is not the handler's to manage.
var framingHeaders = []string{"Connection", "Keep-Alive", "Transfer-Encoding", "Upgrade", "Trailer"}

// response writes a worker's answer to the caller.
type response struct {
	writer   http.ResponseWriter
	deadline time.Time
	headOnly bool
	// status is 0 until the head has been written.
	status int
}

func (r *response) relay(ctx context.Context, call *worker.Invocation) error {
	for {
		part, err := call.Next(ctx)
		if err == nil {
			// The parts of a stream that arrive together share one write to the network.
			err = r.write(part, !part.Last && (r.headOnly || !call.HasNext()))
		}
		switch {
		case part.Last:
			return err
		case err != nil || r.headOnly:
			call.Cancel()
			return err
		}
		call.Ack(part)
	}
}

func (r *response) write(part worker.Part, flush bool) error {
	if r.status == 0 {
		if err := r.writeHead(&part); err != nil {
			return err
		}
	}
	if _, err := r.writer.Write(part.Body); err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		return errors.Join(errCallerGone, err)
	}
	if flush {
		if err := http.NewResponseController(r.writer).Flush(); err != nil {
			return errors.Join(errCallerGone, err)
		}
	}
	return nil
}

func (r *response) writeHead(part *worker.Part) error {
	own, err := part.Headers()
	if err != nil {
		return err
	}
	contentType := defaultTypes[part.Format] // Where this is nil, net/http does not guess one.
	if chosen := own.Get("Content-Type"); chosen != "" {
		contentType = []string{chosen}
		if part.Last && part.Format != event.Bytes {
			if part.Body, err = event.EncodeText(chosen, part.Body); err != nil {
				return err
			}
		}
	}

	header := r.writer.Header()
	for name, values := range own {
		if !slices.Contains(framingHeaders, name) && (name != "Content-Length" || r.headOnly) {
			header[name] = values
		}
	}
	header["Content-Type"] = contentType
	if !part.Last || len(part.Body) > bufferedBytes {
		// A caller that stops reading must not hold the call for ever.
		_ = http.NewResponseController(r.writer).SetWriteDeadline(r.deadline.Add(flushTimeout))
		if part.Last {
			header.Set("Content-Length", strconv.Itoa(len(part.Body)))
		}
	}
	r.status = part.Status
	r.writer.WriteHeader(part.Status)
	return nil
}

// refuse answers in the handler's place.
func (r *response) refuse(status int, message string) {
	r.writer.Header()["Content-Type"] = defaultTypes[event.Text]
	r.writer.Header().Set("X-Content-Type-Options", "nosniff")
	r.writer.WriteHeader(status)
	_, _ = io.WriteString(r.writer, message)
}
