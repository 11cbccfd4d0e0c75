package worker

import (
	"context"
	"errors"
	"time"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

var (
	// ErrTimeout means that the invocation's deadline has passed.
	ErrTimeout = errors.New("the invocation timed out")
	// ErrHandler means that the handler failed. The worker logs the underlying error.
	ErrHandler = errors.New("the handler failed")
)

// threadReleaseTimeout is how long a timed-out invocation may occupy a thread before its worker is replaced.
const threadReleaseTimeout = time.Second

// Invocation is a request sent to a worker. It counts toward the worker's load until the worker ends it, even if
// the client has disconnected.
type Invocation struct {
	id        uint32
	worker    *worker
	partReady chan struct{}

	// Pool.mu guards the fields below.
	timer *time.Timer
	// parts holds at most one flow control window, provided that the writer respects backpressure.
	parts       []Part
	inlineParts [1]Part // inlineParts is the initial backing array of parts, which usually avoids an allocation.
	err         error
	canceled    bool
	expired     bool
}

// Next waits for the next part of the response.
func (c *Invocation) Next(ctx context.Context) (Part, error) {
	mu := &c.worker.pool.mu
	for {
		select {
		case <-c.partReady:
		case <-ctx.Done():
			return Part{}, ctx.Err()
		}
		mu.Lock()
		if len(c.parts) > 0 {
			part := c.parts[0]
			c.parts[0], c.parts = Part{}, c.parts[1:]
			if len(c.parts) > 0 || c.err != nil {
				frame.Signal(c.partReady)
			}
			mu.Unlock()
			return part, nil
		}
		err := c.err
		mu.Unlock()
		if err != nil {
			return Part{}, err
		}
	}
}

// HasNext reports whether a part is queued, so that Next would not block.
func (c *Invocation) HasNext() bool {
	c.worker.pool.mu.Lock()
	defer c.worker.pool.mu.Unlock()
	return len(c.parts) > 0
}

// Ack notifies the worker that part was written to the client, which frees flow control window capacity.
func (c *Invocation) Ack(part Part) {
	c.worker.writer.Send(c.id, kindAck, frame.AppendLength(nil, len(part.Body)))
}

// Cancel discards the rest of the response.
func (c *Invocation) Cancel() {
	c.worker.pool.mu.Lock()
	defer c.worker.pool.mu.Unlock()
	c.canceled, c.parts = true, nil
	c.worker.writer.Send(c.id, kindCancel)
}

func (c *Invocation) enqueuePart(part Part) {
	if !c.canceled && c.err == nil {
		c.parts = append(c.parts, part)
		frame.Signal(c.partReady)
	}
}

func (c *Invocation) fail(err error) {
	if c.err == nil {
		c.err = err
		frame.Signal(c.partReady)
	}
}

// onTimer runs at the deadline, and again after threadReleaseTimeout.
func (c *Invocation) onTimer() {
	w := c.worker
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	switch {
	case w.invocations[c.id] != c:
	case !c.expired:
		c.expired = true
		c.fail(ErrTimeout)
		w.writer.Send(c.id, kindExpire)
		c.timer.Reset(threadReleaseTimeout)
	default:
		if !w.draining {
			w.pool.log.Warn("Replacing a worker whose handler is still running after the timeout")
		}
		w.stuck = true
		w.drain()
		w.pool.startMissingWorkers()
	}
}
