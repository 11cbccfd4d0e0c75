package mux

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"

	"github.com/polyfn/polyfn/core/protocol/frame"
	"github.com/polyfn/polyfn/test/testutil"
)

type fixture struct {
	*Client

	t              *testing.T
	server         *Server
	url            string
	plainTransport *http.Transport
}

func newFixture(t *testing.T, handler http.HandlerFunc) *fixture {
	t.Helper()
	r := &fixture{t: t, server: &Server{Handler: handler, Log: slog.New(slog.DiscardHandler)}, plainTransport: &http.Transport{DisableCompression: true}}
	server := httptest.NewServer(r.server)
	t.Cleanup(server.Close)
	r.url = server.URL
	response := r.requestUpgrade(nil) //nolint:bodyclose // The client owns it.
	conn, isUpgraded := response.Body.(io.ReadWriteCloser)
	require.True(t, isUpgraded)
	t.Cleanup(func() { _ = conn.Close() })
	r.Client = NewClient(conn, time.Hour)
	return r
}

func (r *fixture) requestUpgrade(extraHeader http.Header) *http.Response {
	request := NewUpgradeRequest(context.Background())
	request.URL.Scheme, request.URL.Host = "http", strings.TrimPrefix(r.url, "http://")
	for name := range extraHeader {
		request.Header[name] = extraHeader[name]
	}
	response, err := r.plainTransport.RoundTrip(request)
	require.NoError(r.t, err)
	return response
}

func (r *fixture) newRequest(ctx context.Context, method, path, body string) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body))
	request.Header = http.Header{"User-Agent": {""}, "Accept": {"a", "b"}, "Empty": {""}, "Latin": {"caf\xe9"}}
	if body != "" {
		request.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return request
}

func (r *fixture) startRequest(path string) (*http.Response, error) {
	return r.RoundTrip(r.newRequest(r.t.Context(), http.MethodGet, path, ""), nil, time.Now().Add(testutil.Timeout))
}

func (r *fixture) get(path string) (string, error) {
	response, err := r.startRequest(path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func flushResponse(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func TestRoundTrip_MatchesPlainHTTP(t *testing.T) {
	r := newFixture(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		requestJSON, _ := json.Marshal([]any{request.Method, request.RequestURI, request.URL, request.Host, fmt.Sprintf("%q", request.Header), request.ContentLength, body})
		w.Header()["Seen"], w.Header()["Set-Cookie"], w.Header()["Content-Type"], w.Header()["Date"] = []string{string(requestJSON)}, []string{"a", "b"}, nil, nil
		status, _ := strconv.Atoi(request.FormValue("status"))
		size, _ := strconv.Atoi(request.FormValue("size"))
		if size > 1000 && !request.Form.Has("flush") {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		w.WriteHeader(status)
		if request.Form.Has("flush") {
			flushResponse(w)
		}
		_, _ = w.Write(bytes.Repeat([]byte("0123456789\xff"), size)[:size])
	})
	readResponse := func(response *http.Response, err error) []any {
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return []any{response.StatusCode, response.Header, string(body)}
	}
	for method, body := range map[string]string{"GET": "", "HEAD": "", "POST": "\x00\xff\r\n"} {
		for _, status := range []int{200, 204, 304, 500} {
			for _, size := range []int{0, 5, frame.BufferBytes, frame.BufferBytes + 1, 5*windowBytes + 7} {
				for _, flushParameter := range []string{"", "&flush"} {
					if status == http.StatusNoContent || status == http.StatusNotModified {
						size = min(size, 5) // The gateway's http.Server strips Content-Length from 204 and 304 responses.
					}
					path := fmt.Sprintf("/a%%2Fb?status=%d&size=%d%s", status, size, flushParameter)
					expected := readResponse(r.plainTransport.RoundTrip(r.newRequest(t.Context(), method, path, body)))                                //nolint:bodyclose // readResponse closes it.
					actual := readResponse(r.RoundTrip(r.newRequest(t.Context(), method, path, body), []byte(body), time.Now().Add(testutil.Timeout))) //nolint:bodyclose // readResponse closes it.
					require.Equal(t, expected, actual, "%s %s", method, path)
				}
			}
		}
	}
}

func TestFlowControl_SlowReaderBlocksOnlyItsStream(t *testing.T) {
	var writtenBytes atomic.Int64
	writeErrors := make(chan error, 1)
	r := newFixture(t, func(w http.ResponseWriter, request *http.Request) {
		for block := make([]byte, 1000); request.URL.Path == "/endless"; writtenBytes.Add(1000) {
			if _, err := w.Write(block); err != nil {
				writeErrors <- err
				return
			}
		}
		_, _ = io.WriteString(w, request.URL.Path)
	})
	stalledResponse, err := r.startRequest("/endless")
	require.NoError(t, err)
	var callers sync.WaitGroup
	for n := range 200 {
		callers.Go(func() {
			body, err := r.get(fmt.Sprint("/", n))
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint("/", n), body)
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, writtenBytes.Load(), int64(windowBytes+frame.BufferBytes))
	require.NoError(t, stalledResponse.Body.Close())
	assert.ErrorIs(t, <-writeErrors, context.Canceled)
}

func TestRoundTrip_AbortedResponseReturnsError(t *testing.T) {
	writeTimedOut := make(chan struct{})
	r := newFixture(t, func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/late":
			defer close(writeTimedOut)
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
			_, _ = w.Write(make([]byte, 4*windowBytes))
		case "/half":
			flushResponse(w)
			panic(http.ErrAbortHandler)
		case "/open":
			flushResponse(w)
			<-request.Context().Done()
		default:
			panic("bug")
		}
	})
	for _, path := range []string{"/half", "/bug"} {
		_, err := r.get(path)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, path)
	}
	lateResponse, err := r.startRequest("/late")
	require.NoError(t, err)
	defer lateResponse.Body.Close()
	<-writeTimedOut
	_, err = io.ReadAll(lateResponse.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	openResponse, err := r.startRequest("/open")
	require.NoError(t, err)
	defer openResponse.Body.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, r.server.Shutdown(ctx))
	_, err = io.ReadAll(openResponse.Body)
	require.ErrorContains(t, err, "the multiplexed connection failed")
}

func TestRoundTrip_TimeoutCancelsHandler(t *testing.T) {
	handlerDone := make(chan struct{})
	r := newFixture(t, func(_ http.ResponseWriter, request *http.Request) {
		<-request.Context().Done()
		close(handlerDone)
	})
	_, err := r.RoundTrip(r.newRequest(t.Context(), http.MethodGet, "/", ""), nil, time.Now()) //nolint:bodyclose // There is none.
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	<-handlerDone
}

func TestClient_FullOrDrainingRejectsNewRequests(t *testing.T) {
	var startedCount atomic.Int32
	unblockHandlers := make(chan struct{})
	r := newFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		startedCount.Add(1)
		<-unblockHandlers
		_, _ = io.WriteString(w, "ok")
	})
	var goroutines sync.WaitGroup
	for range maxStreams {
		goroutines.Go(func() {
			body, _ := r.get("/")
			assert.Equal(t, "ok", body)
		})
	}
	testutil.WaitUntilTrue(t, func() bool { return startedCount.Load() == maxStreams })
	_, err := r.get("/")
	require.ErrorIs(t, err, ErrUnavailable)

	goroutines.Go(func() { assert.NoError(t, r.server.Shutdown(t.Context())) })
	testutil.WaitUntilTrue(t, r.IsDraining)
	close(unblockHandlers)
	goroutines.Wait()
	_, err = r.get("/")
	require.ErrorIs(t, err, ErrUnavailable)
	assert.EqualValues(t, maxStreams, startedCount.Load())
}

func TestUpgrade_AdvertisedOnlyToGatewayAndRejectedViaProxy(t *testing.T) {
	r := newFixture(t, func(http.ResponseWriter, *http.Request) {})
	for _, fromGateway := range []bool{true, false} {
		request := r.newRequest(t.Context(), http.MethodGet, "/", "")
		if fromGateway {
			request.Header.Set(gatewayHeader, "none")
		}
		response, err := r.plainTransport.RoundTrip(request)
		require.NoError(t, err)
		assert.Equal(t, fromGateway, IsAdvertised(response))
		require.NoError(t, response.Body.Close())
	}
	response := r.requestUpgrade(http.Header{"X-Forwarded-For": {"192.0.2.1"}})
	defer response.Body.Close()
	assert.Equal(t, http.StatusBadRequest, response.StatusCode)
}

func TestClient_DrainsWhenIdle(t *testing.T) {
	clientConn, peerConn := net.Pipe()
	client := NewClient(clientConn, time.Millisecond)
	_, err := io.ReadAll(peerConn)
	require.NoError(t, err)
	assert.True(t, client.IsDraining())
}

// User code can advertise the upgrade and then send arbitrary frames.
func TestClient_RejectsMalformedFrames(t *testing.T) {
	encodeHead := func(status string, header http.Header) []byte { return appendHead(nil, header, status) }
	for name, frames := range map[string][]frame.Frame{
		"past the window":  {{Kind: kindStart, Payload: encodeHead("200", nil)}, {Kind: kindData, Payload: make([]byte, windowBytes+1)}},
		"huge frame":       {{Kind: kindResponse, Payload: make([]byte, maxFrameBytes+1)}},
		"data first":       {{Kind: kindData}},
		"two heads":        {{Kind: kindStart, Payload: encodeHead("200", nil)}, {Kind: kindResponse, Payload: encodeHead("200", nil)}},
		"switch":           {{Kind: kindResponse, Payload: encodeHead("101", nil)}},
		"huge status":      {{Kind: kindResponse, Payload: encodeHead("1000", nil)}},
		"header injection": {{Kind: kindResponse, Payload: encodeHead("200", http.Header{"A": {"b\r\nC: d"}})}},
		"two lengths":      {{Kind: kindResponse, Payload: encodeHead("200", http.Header{"Content-Length": {"0"}, "content-length": {"1"}})}},
	} {
		clientConn, peerConn := net.Pipe()
		go func() {
			reader, writer := bufio.NewReader(peerConn), frame.NewWriter()
			stream, _ := frame.Read(reader, maxFrameBytes)
			for _, f := range frames {
				writer.Send(stream.ID, f.Kind, f.Payload)
			}
			writer.Run(peerConn, t.Context().Done())
		}()
		_, err := (&fixture{t: t, Client: NewClient(clientConn, time.Hour), url: "http://function"}).get("/")
		require.Error(t, err, name)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, name)
		_ = clientConn.Close()
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(append(appendHead(nil, http.Header{"A": {"b", ""}, "c": {"d"}}, "POST", "/a?b", "host"), "body"...))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, payload []byte) {
		request, err := parseRequest(payload)
		if err != nil {
			return
		}
		assert.False(t, strings.ContainsAny(request.Method+request.Host+request.URL.RequestURI(), "\r\n"))
		for name, values := range request.Header {
			assert.True(t, httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(strings.Join(values, "")))
		}
		tokens := make([]string, 3)
		reparsedHeader, _, err := parseHead(appendHead(nil, request.Header, request.Method, request.RequestURI, request.Host), tokens)
		require.NoError(t, err)
		assert.Equal(t, request.Header, reparsedHeader)
	})
}
