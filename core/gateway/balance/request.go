package balance

import (
	"context"
	"errors"
	"time"

	"github.com/polyfn/polyfn/core/gateway/upstream"
)

// ErrCanceled indicates that QueueOptions.Canceled was closed.
var ErrCanceled = errors.New("the queued request was canceled")

// UnavailableError indicates that no instance became available.
type UnavailableError struct {
	// Cause is the reason reported by the controller, if any.
	Cause string
}

func (e *UnavailableError) Error() string {
	if e.Cause == "" {
		return "no instance became ready in time"
	}
	return e.Cause
}

// QueueOptions bounds the time a request is queued: until Deadline, or until Canceled is closed.
type QueueOptions struct {
	Deadline time.Time
	Canceled <-chan struct{}
}

// Request is one request to a revision. It counts as open, which prevents scale to zero, until Close.
type Request struct {
	revision *Revision
	instance *instance
	// Queued is how long the request has waited for an instance.
	Queued time.Duration
	// ColdStart indicates that the request was the first to be queued while the revision had no instances.
	ColdStart bool
}

// OpenRequest starts tracking a request.
func (r *Revision) OpenRequest() *Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addOpenLocked(+1)
	return &Request{revision: r}
}

// Close stops tracking the request.
func (c *Request) Close() {
	c.revision.mu.Lock()
	defer c.revision.mu.Unlock()
	if c.instance != nil {
		c.instance.inFlightCount--
	}
	c.revision.addOpenLocked(-1)
}

// Assign selects the least busy instance, and queues the request while there is none. It fails with a *LimitError, an
// *UnavailableError, ErrCanceled or ctx.Err().
func (c *Request) Assign(ctx context.Context, options QueueOptions) (*upstream.Pool, error) {
	r := c.revision
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.instance = r.pickInstanceLocked(); c.instance == nil {
		if err := c.waitInQueueLocked(ctx, options); err != nil {
			return nil, err
		}
	}
	c.instance.inFlightCount++
	return c.instance.pool, nil
}

// MarkUnreachable releases the assigned instance after a dial failure. The instance receives no requests until a probe
// succeeds.
func (c *Request) MarkUnreachable() {
	c.revision.mu.Lock()
	defer c.revision.mu.Unlock()
	c.instance.inFlightCount--
	c.instance.down = true
	c.instance = nil
}

// waitInQueueLocked waits, with c.revision.mu released, until the request is assigned an instance.
func (c *Request) waitInQueueLocked(ctx context.Context, options QueueOptions) error {
	r := c.revision
	if err := r.balancer.quota.acquire(r.key.FunctionName()); err != nil {
		r.hasRejected = true
		return err
	}
	start, timer := time.Now(), time.NewTimer(time.Until(options.Deadline))
	if r.queuedCount++; r.queuedCount == 1 && !r.sources.override.FailFast {
		c.ColdStart = len(r.instances) == 0
		r.balancer.requestFlush()
	}
	defer func() {
		timer.Stop()
		r.queuedCount--
		r.balancer.quota.release(r.key.FunctionName())
		c.Queued += time.Since(start)
	}()

	for c.instance == nil {
		if r.sources.override.FailFast || !time.Now().Before(options.Deadline) {
			r.hasRejected = true
			return &UnavailableError{Cause: r.sources.override.Cause}
		}
		if err := r.waitForChangeLocked(ctx, timer.C, options.Canceled); err != nil {
			return err
		}
		c.instance = r.pickInstanceLocked()
	}
	return nil
}

func (r *Revision) waitForChangeLocked(ctx context.Context, timeout <-chan time.Time, canceled <-chan struct{}) error {
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	changed := r.changed
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-changed:
	case <-timeout:
	case <-canceled:
		return ErrCanceled
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
