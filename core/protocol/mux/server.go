package mux

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

// The upgrade request uses a method and target that no handler serves and that proxies do not forward.
const (
	upgradeMethod = "TRUNK"
	upgradeTarget = "*"
)

// gatewayHeader is set by the gateway on every request. The upgrade is advertised only if it is present.
const gatewayHeader = "X-Polyfn-Auth"

var connectionHeaderValue, upgradeHeaderValue = []string{"Upgrade"}, []string{protocol}

// Server is an http.Handler that advertises and accepts the upgrade. It passes both multiplexed and plain
// requests to Handler.
type Server struct {
	Handler http.Handler
	Log     *slog.Logger

	mu       sync.Mutex
	conns    map[*serverConn]struct{}
	draining bool
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == upgradeMethod && r.RequestURI == upgradeTarget {
		s.upgradeConn(w, r)
		return
	}
	if r.Header[gatewayHeader] != nil {
		w.Header()["Connection"], w.Header()["Upgrade"] = connectionHeaderValue, upgradeHeaderValue
	}
	s.Handler.ServeHTTP(w, r)
}

func (s *Server) upgradeConn(w http.ResponseWriter, r *http.Request) {
	// Multiplexed requests would bypass the rules of an intermediate proxy.
	isProxied := r.Header["X-Forwarded-For"] != nil || r.Header["X-Forwarded-Proto"] != nil || r.Header["Forwarded"] != nil || r.Header["Via"] != nil
	if isProxied || r.Header.Get("Upgrade") != protocol {
		http.Error(w, "this connection cannot be upgraded: it is proxied or has an unsupported Upgrade header", http.StatusBadRequest)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer conn.Close()
	t := &serverConn{server: s, conn: conn, remoteAddr: r.RemoteAddr, writer: frame.NewWriter(), streams: map[uint32]*responseWriter{}, done: make(chan struct{})}
	if !s.addConn(t) {
		return
	}
	defer s.removeConn(t)
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err == nil {
		go t.writer.Run(conn, t.done)
		t.readFrames()
	}
}

func (s *Server) addConn(t *serverConn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		s.conns = map[*serverConn]struct{}{}
	}
	if !s.draining {
		s.conns[t] = struct{}{}
	}
	return !s.draining
}

func (s *Server) removeConn(t *serverConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, t)
	close(t.done)
}

// Shutdown instructs each gateway to close its connection after the last stream, so that no request races with the
// close. If ctx is done first, Shutdown closes the connections.
func (s *Server) Shutdown(ctx context.Context) error {
	var closeGroup sync.WaitGroup
	s.mu.Lock()
	s.draining = true
	for t := range s.conns {
		t.writer.Send(0, kindGoAway)
		closeGroup.Go(func() {
			select {
			case <-t.done:
			case <-ctx.Done():
				_ = t.conn.Close()
			}
		})
	}
	s.mu.Unlock()
	closeGroup.Wait()
	return ctx.Err()
}

// serverConn is the shim's end of a multiplexed connection.
type serverConn struct {
	server     *Server
	conn       net.Conn
	remoteAddr string
	writer     *frame.Writer
	done       chan struct{}

	mu      sync.Mutex
	streams map[uint32]*responseWriter
}

func (t *serverConn) readFrames() {
	reader := bufio.NewReaderSize(t.conn, frame.BufferBytes)
	for {
		f, err := frame.Read(reader, maxFrameBytes)
		t.mu.Lock()
		if err == nil {
			err = t.handleFrameLocked(f)
		}
		if err != nil {
			for _, stream := range t.streams {
				stream.cancel()
			}
			t.mu.Unlock()
			return
		}
		t.mu.Unlock()
	}
}

func (t *serverConn) handleFrameLocked(f frame.Frame) error {
	stream := t.streams[f.ID]
	switch {
	case f.Kind == kindRequest && stream == nil && len(t.streams) < maxStreams && t.writer.Backlog() < 2*maxStreams*windowBytes:
		ctx, cancel := context.WithCancel(context.Background())
		stream = &responseWriter{conn: t, id: f.ID, ctx: ctx, cancel: cancel, credit: windowBytes}
		t.streams[f.ID] = stream
		go t.serveRequest(stream, f.Payload)
	case f.Kind != kindCancel && f.Kind != kindCredit:
		return errMalformed
	case stream == nil: // The stream has already ended.
	case f.Kind == kindCancel:
		delete(t.streams, f.ID)
		stream.cancel()
	default:
		stream.credit += windowBytes / 2
		frame.Signal(stream.creditAdded)
	}
	return nil
}

func (t *serverConn) serveRequest(w *responseWriter, payload []byte) {
	defer w.cancel()
	defer func() {
		// As in net/http, a panic aborts only this response.
		if cause := recover(); cause != nil {
			if cause != http.ErrAbortHandler { //nolint:errorlint // It is a panic's value.
				t.server.Log.Error("The request handler panicked", "cause", cause, "stack", string(debug.Stack()))
			}
			w.endStream(kindAbort)
		}
	}()
	request, err := parseRequest(payload)
	if err != nil {
		w.endStream(kindAbort)
		return
	}
	request.RemoteAddr, w.header, w.headOnly = t.remoteAddr, http.Header{}, request.Method == http.MethodHead
	t.server.Handler.ServeHTTP(w, request.WithContext(w.ctx))
	w.finish()
}

func parseRequest(payload []byte) (http.Request, error) {
	var tokens [3]string
	header, body, err := parseHead(payload, tokens[:])
	if err != nil {
		return http.Request{}, err
	}
	request := http.Request{
		Method: tokens[0], RequestURI: tokens[1], Host: tokens[2], Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: http.NoBody, ContentLength: int64(len(body)),
	}
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	if !httpguts.ValidHeaderFieldName(request.Method) || !httpguts.ValidHostHeader(request.Host) {
		return http.Request{}, errMalformed
	}
	request.URL, err = url.ParseRequestURI(request.RequestURI)
	return request, err
}
