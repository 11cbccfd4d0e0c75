package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// idleTimeout exceeds the idle timeouts of common load balancers, so that the load balancer closes an idle
	// connection first.
	idleTimeout = 11 * time.Minute
	// maxIdlePeriods bounds drain's wait for traffic to stop, as a multiple of idlePeriod.
	maxIdlePeriods    = 6
	drainPollInterval = 10 * time.Millisecond
)

// listenerSet runs the gateway's HTTP servers and shuts them down gracefully.
type listenerSet struct {
	limits limits
	log    logr.Logger
	conns  *connectionTracker
	// started is closed once all routes are synced. Until then connections wait in the listen backlog.
	started  chan struct{}
	draining atomic.Bool
	// openRequests includes hijacked connections, which http.Server does not track.
	openRequests atomic.Int64
	// lastArrival is the time of the latest connection or request, in Unix nanoseconds.
	lastArrival atomic.Int64
	// baseCtx is the parent of every request's context.
	baseCtx       context.Context //nolint:containedctx // It lives as long as the servers.
	cancelBaseCtx context.CancelFunc

	mu      sync.Mutex
	servers []*http.Server
	ports   map[int32]bool
	stopped bool
}

func newListenerSet(limits limits, log logr.Logger) *listenerSet {
	l := &listenerSet{
		limits:  limits,
		log:     log,
		conns:   &connectionTracker{limit: limits.connections, writeTimeout: limits.writeTimeout, headerBudget: limits.headerMemory},
		started: make(chan struct{}),
		ports:   map[int32]bool{},
	}
	l.baseCtx, l.cancelBaseCtx = context.WithCancel(context.Background())
	return l
}

// openPort serves handler on host:port, unless port is already open. The port stays open after its last route is
// deleted.
func (l *listenerSet) openPort(host string, port int32, handler http.Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ports[port] || l.stopped {
		return
	}
	listener, err := new(net.ListenConfig).Listen(l.baseCtx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		l.log.Error(err, "Cannot open a public listener", "port", port)
		return
	}
	l.ports[port] = true
	l.serveListenerLocked(listener, handler)
}

func (l *listenerSet) serveListener(listener net.Listener, handler http.Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serveListenerLocked(listener, handler)
}

func (l *listenerSet) serveListenerLocked(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:        handler,
		MaxHeaderBytes: maxHeaderBytes,
		// ReadTimeout also covers the body of a rejected request. startUpload extends the deadline of an admitted
		// request.
		ReadTimeout: l.limits.headerTimeout,
		IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return l.baseCtx },
		ConnContext: withConn,
		ErrorLog:    slog.NewLogLogger(logr.ToSlogHandler(l.log), slog.LevelError),
	}
	l.servers = append(l.servers, server)
	go func() {
		<-l.started
		if err := server.Serve(countingListener{Listener: listener, owner: l}); !errors.Is(err, http.ErrServerClosed) {
			l.log.Error(err, "A listener has failed", "address", listener.Addr().String())
		}
	}()
}

func (l *listenerSet) start() { close(l.started) }

func (l *listenerSet) beginRequest(now time.Time) {
	l.openRequests.Add(1)
	l.lastArrival.Store(now.UnixNano())
}

func (l *listenerSet) endRequest() { l.openRequests.Add(-1) }

// drain shuts down the servers. Services and proxies observe termination later than the pod, so the servers keep
// running until no traffic arrives for idlePeriod. Meanwhile each response closes its connection, the only way to end a
// keep-alive without racing with the client's next request.
func (l *listenerSet) drain(waitForEndpointRemoval func(), idlePeriod, gracePeriod time.Duration) {
	l.log.Info("Draining; serving requests until traffic stops")
	l.draining.Store(true)
	l.lastArrival.Store(time.Now().UnixNano())
	waitForEndpointRemoval()
	waitUntil(idlePeriod*maxIdlePeriods, func() bool { return time.Since(time.Unix(0, l.lastArrival.Load())) >= idlePeriod })

	l.log.Info("Closing the listeners", "openRequests", l.openRequests.Load())
	l.mu.Lock()
	l.stopped = true
	servers := l.servers
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), gracePeriod)
	defer cancel()
	var shutdownGroup sync.WaitGroup
	for _, server := range servers {
		shutdownGroup.Go(func() {
			if server.Shutdown(ctx) != nil {
				_ = server.Close()
			}
		})
	}
	waitUntil(gracePeriod, func() bool { return l.openRequests.Load() == 0 })
	shutdownGroup.Wait()
	l.log.Info("Stopped", "abortedRequests", l.openRequests.Load())
	l.cancelBaseCtx()
}

// waitUntil returns when condition is true or timeout expires.
func waitUntil(timeout time.Duration, condition func() bool) {
	_ = wait.PollUntilContextTimeout(context.Background(), drainPollInterval, timeout, true, func(context.Context) (bool, error) {
		return condition(), nil
	})
}

type countingListener struct {
	net.Listener

	owner *listenerSet
}

func (l countingListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if tunnel, counted := socket.(*callerConn); counted {
			return tunnel, nil
		}
		l.owner.lastArrival.Store(time.Now().UnixNano())
		if conn := l.owner.conns.admitConn(socket); conn != nil {
			return conn, nil
		}
	}
}
