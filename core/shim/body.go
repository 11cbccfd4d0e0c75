package shim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/polyfn/polyfn/core/shim/event"
	"github.com/polyfn/polyfn/core/shim/worker"
)

const (
	// smallBodyBytes is the number of body bytes read without a memory reservation.
	smallBodyBytes = 64 << 10
	// The memory budget for bodies is MemoryBytes/bodyMemoryDivisor, and at least MaxBodyBytes. Each body is
	// stored several times: in the shim, in the worker, and in parsed form.
	bodyMemoryDivisor = 8
)

// bodyReader reads request bodies. Under a memory limit, large bodies wait on a semaphore, so that a burst of
// uploads cannot cause an OOM kill.
type bodyReader struct {
	limitBytes int64
	budget     *semaphore.Weighted // budget is nil if there is no memory limit.
}

func newBodyReader(function worker.Function) *bodyReader {
	reader := &bodyReader{limitBytes: function.MaxBodyBytes}
	if function.MemoryBytes > 0 {
		reader.budget = semaphore.NewWeighted(max(function.MaxBodyBytes, function.MemoryBytes/bodyMemoryDivisor))
	}
	return reader
}

// read returns the body of r, and reservedBytes, which the caller must pass to release after the invocation.
func (b *bodyReader) read(w http.ResponseWriter, r *http.Request, deadline time.Time) (body []byte, reservedBytes int64, err error) {
	if r.ContentLength == 0 {
		return nil, 0, nil
	}
	if r.ContentLength > b.limitBytes {
		return nil, 0, event.NewTooLargeError(b.limitBytes)
	}
	// The server clears the deadline once the body has been read.
	_ = http.NewResponseController(w).SetReadDeadline(deadline)

	source := io.LimitReader(r.Body, b.limitBytes+1)
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), smallBodyBytes)+bytes.MinRead))
	if _, err = io.CopyN(buffer, source, smallBodyBytes); errors.Is(err, io.EOF) {
		err = nil
	} else if err == nil {
		if reservedBytes, err = b.reserveMemory(r, deadline); err == nil {
			buffer.Grow(int(max(r.ContentLength-smallBodyBytes, 0)) + bytes.MinRead)
			_, err = buffer.ReadFrom(source)
		}
	}
	switch size := int64(buffer.Len()); {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return nil, reservedBytes, worker.ErrTimeout
	case err != nil:
		return nil, reservedBytes, &event.Error{Status: http.StatusBadRequest, Message: "the request body is incomplete"}
	case size > b.limitBytes:
		return nil, reservedBytes, event.NewTooLargeError(b.limitBytes)
	default:
		b.release(reservedBytes - size)
		return buffer.Bytes(), min(reservedBytes, size), nil
	}
}

func (b *bodyReader) reserveMemory(r *http.Request, deadline time.Time) (int64, error) {
	if b.budget == nil {
		return 0, nil
	}
	size := r.ContentLength
	if size < 0 {
		size = b.limitBytes
	}
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()
	if err := b.budget.Acquire(ctx, size); err != nil {
		return 0, err
	}
	return size, nil
}

func (b *bodyReader) release(reservedBytes int64) {
	if reservedBytes > 0 {
		b.budget.Release(reservedBytes)
	}
}
