package git

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

// ErrPending indicates that the first listing has not completed. The subscriber is notified when it completes.
var ErrPending = errors.New("listing the repository's references")

const (
	// minPollInterval limits the request rate when subscribers are added continuously.
	minPollInterval = time.Second
	// maxRetryDelay is the maximum delay after a failed poll.
	maxRetryDelay = 10 * time.Second
)

// PollRequest specifies a reference and its polling interval.
type PollRequest struct {
	Remote    Remote
	Reference string
	Interval  time.Duration
}

// Poller polls references for subscribers of type K. Subscribers to the same remote share one poll. Each poll has its
// own goroutine, so a slow server does not delay the others.
type Poller[K comparable] struct {
	ctx    context.Context
	notify func(K)

	mu          sync.Mutex
	polls       map[pollKey]*poll[K]
	subscribers map[K]*subscriber
}

type pollKey struct {
	remote   Remote
	interval time.Duration
}

type poll[K comparable] struct {
	subscribers map[K]*subscriber
	trigger     chan struct{}
	stop        context.CancelFunc
}

type subscriber struct {
	PollRequest
	subscribedAt time.Time
	commit       string
	err          error
}

// NewPoller returns a Poller that polls until ctx is canceled, and calls notify when a subscriber's result changes.
func NewPoller[K comparable](ctx context.Context, notify func(K)) *Poller[K] {
	return &Poller[K]{ctx: ctx, notify: notify, polls: map[pollKey]*poll[K]{}, subscribers: map[K]*subscriber{}}
}

// ResolveCommit returns the last observed commit of request.Reference, and never blocks. For a new subscriber it
// returns ErrPending until a new listing completes, so that an immediately preceding push is not missed.
func (p *Poller[K]) ResolveCommit(id K, request PollRequest) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if existingSubscriber := p.subscribers[id]; existingSubscriber != nil && existingSubscriber.PollRequest == request {
		return existingSubscriber.commit, existingSubscriber.err
	}
	p.unsubscribeLocked(id)
	key := pollKey{request.Remote, request.Interval}
	sharedPoll := p.polls[key]
	if sharedPoll == nil {
		ctx, stop := context.WithCancel(p.ctx) //nolint:gosec // Removing the last subscriber calls stop.
		sharedPoll = &poll[K]{subscribers: map[K]*subscriber{}, trigger: make(chan struct{}, 1), stop: stop}
		p.polls[key] = sharedPoll
		go p.runPollLoop(ctx, key, sharedPoll)
	}
	newSubscriber := &subscriber{PollRequest: request, subscribedAt: time.Now(), err: ErrPending}
	p.subscribers[id], sharedPoll.subscribers[id] = newSubscriber, newSubscriber
	select {
	case sharedPoll.trigger <- struct{}{}:
	default:
	}
	return "", ErrPending
}

// DeleteState removes the subscriber id. A poll stops when its last subscriber is removed.
func (p *Poller[K]) DeleteState(id K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsubscribeLocked(id)
}

func (p *Poller[K]) unsubscribeLocked(id K) {
	existingSubscriber := p.subscribers[id]
	if existingSubscriber == nil {
		return
	}
	key := pollKey{existingSubscriber.Remote, existingSubscriber.Interval}
	delete(p.subscribers, id)
	delete(p.polls[key].subscribers, id)
	if len(p.polls[key].subscribers) == 0 {
		p.polls[key].stop()
		delete(p.polls, key)
	}
}

func (p *Poller[K]) runPollLoop(ctx context.Context, key pollKey, sharedPoll *poll[K]) {
	for delay := key.interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-sharedPoll.trigger:
		case <-time.After(delay - minPollInterval):
		}
		startedAt := time.Now()
		refs, err := key.remote.List(ctx)
		for _, id := range p.publishResults(sharedPoll, startedAt, refs, stripLocalAddress(err)) {
			p.notify(id)
		}
		if delay = key.interval; err != nil {
			delay = min(delay, maxRetryDelay)
		}
		time.Sleep(minPollInterval)
	}
}

// publishResults applies refs or listErr to the subscribers added before startedAt, and returns the IDs of the
// subscribers whose result changed.
func (p *Poller[K]) publishResults(sharedPoll *poll[K], startedAt time.Time, refs Refs, listErr error) (changedIDs []K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, sub := range sharedPoll.subscribers {
		if sub.subscribedAt.After(startedAt) {
			continue
		}
		commit, err := "", listErr
		if err == nil {
			commit, err = refs.ResolveCommit(sub.Reference)
		}
		if commit != sub.commit || fmt.Sprint(err) != fmt.Sprint(sub.err) {
			sub.commit, sub.err = commit, err
			changedIDs = append(changedIDs, id)
		}
	}
	return changedIDs
}

// stripLocalAddress removes the ephemeral address from a network error, which would otherwise differ on every poll.
func stripLocalAddress(err error) error {
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Source != nil {
		return errors.New(strings.ReplaceAll(err.Error(), opErr.Source.String()+"->", ""))
	}
	return err
}
