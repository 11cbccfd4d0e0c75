package gateway

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/test/testutil"
)

func withOneSecondTimeout(object *routing.FunctionRoute) { object.Spec.TimeoutSeconds = 1 }

func TestBody_OverLimitReturns413(t *testing.T) {
	f := newFixture(t)
	var completeBodies atomic.Int32
	f.routeToHandler(func(_ http.ResponseWriter, request *http.Request) {
		if _, err := io.ReadAll(request.Body); err == nil {
			completeBodies.Add(1)
		}
	}, func(object *routing.FunctionRoute) { object.Spec.MaxBodyBytes = 10 })

	contentLengthResponse := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 99999999999\n\n").readResponse()
	assert.Equal(t, http.StatusRequestEntityTooLarge, contentLengthResponse.status, "must be rejected before the body is sent")
	assert.Contains(t, contentLengthResponse.body, "10 bytes")
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.sendRequest(http.MethodPost, "/shop/orders", chunkedReader{strings.NewReader("12345678901")}).status)
	assert.Zero(t, completeBodies.Load(), "the handler must not receive a truncated body as complete")
	assert.Equal(t, http.StatusOK, f.sendRequest(http.MethodPost, "/shop/orders", chunkedReader{strings.NewReader("1234567890")}).status)
}

func TestBody_UnreadRemainderIsNotParsedAsRequest(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "/", request.URL.Path)
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusAccepted)
	})
	conn := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 20000\n\nstart")
	require.Equal(t, http.StatusAccepted, conn.readResponse().status)
	conn.send("GET /shop/orders/smuggled HTTP/1.1\nHost: x\n\n").requireClosed()
}

func TestServer_RejectsMalformedRequests(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(echoRequest)
	for request, status := range map[string]int{
		"GET /shop/orders HTTP/1.1\nHost: x\nBig: " + strings.Repeat("a", 40<<10) + "\n\n":   http.StatusRequestHeaderFieldsTooLarge,
		"GET /shop/orders HTTP/1.1\nHost: x\n" + strings.Repeat("A: b\n", 501) + "\n":        http.StatusRequestHeaderFieldsTooLarge,
		"GET /shop/orders/%zz HTTP/1.1\nHost: x\n\n":                                         http.StatusBadRequest,
		"GET * HTTP/1.1\nHost: x\n\n":                                                        http.StatusBadRequest,
		"CONNECT /shop/orders HTTP/1.1\nHost: x\n\n":                                         http.StatusBadRequest,
		"CONNECT x:80 HTTP/1.1\nHost: x\n\n":                                                 http.StatusBadRequest,
		"POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 1\nContent-Length: 2\n\nab":    http.StatusBadRequest,
		"POST /shop/orders HTTP/1.1\nHost: x\nTransfer-Encoding: chunked\n\nnonsense\n0\n\n": http.StatusBadRequest,
		"GET /shop/orders HTTP/1.0\n\n":                                                      http.StatusOK,
	} {
		assert.Equal(t, status, dialRaw(t, f.publicAddress).send(request).readResponse().status, "%.60q", request)
	}
}

func TestTimeout_Returns504WithLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.routeToHandler(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }, withOneSecondTimeout)
	actual := f.get("/shop/orders")
	assert.Equal(t, http.StatusGatewayTimeout, actual.status)
	assert.Contains(t, actual.body, "timeout of 1s")
}

func TestTimeout_OnlyFunctionTimeoutApplies(t *testing.T) {
	t.Parallel()
	const otherTimeouts = time.Second
	f := newFixture(t, func(_ *Options, limits *limits) {
		limits.headerTimeout, limits.writeTimeout = otherTimeouts, otherTimeouts
	})
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		for range 2 {
			time.Sleep(otherTimeouts + otherTimeouts/4)
			_, _ = io.WriteString(w, "late ")
			_ = http.NewResponseController(w).Flush()
		}
		time.Sleep(otherTimeouts + otherTimeouts/4)
	})
	getResponse := sendAsync(func() testResponse { return f.get("/shop/orders") })
	postConn := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 2\n\n")
	time.Sleep(otherTimeouts + otherTimeouts/4)
	for _, actual := range []testResponse{postConn.send("hi").readResponse(), <-getResponse} {
		require.NoError(t, actual.err)
		assert.Equal(t, "late late ", actual.body)
	}
}

func TestConnections_SlowClientsAreClosed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(_ *Options, limits *limits) { limits.headerTimeout, limits.writeTimeout = time.Second, time.Second })
	handlerDone := make(chan struct{})
	f.routeToHandler(func(w http.ResponseWriter, _ *http.Request) {
		defer close(handlerDone)
		for block := make([]byte, 64<<10); ; {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	}, withOneSecondTimeout)
	slowHeaderConn := dialRaw(t, f.publicAddress).send("GET /shop/orders HTTP/1.1\nHost: x\n")
	slowBodyConn := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 2\n\n1")
	rejectedConn := dialRaw(t, f.publicAddress).send("POST /nowhere HTTP/1.1\nHost: x\nContent-Length: 2\n\n1")
	dialRaw(t, f.publicAddress).send("GET /shop/orders HTTP/1.1\nHost: x\n\n") // This client never reads the response.

	slowHeaderConn.requireClosed()
	assert.Equal(t, http.StatusRequestTimeout, slowBodyConn.readResponse().status)
	slowBodyConn.requireClosed()
	assert.Equal(t, http.StatusNotFound, rejectedConn.readResponse().status)
	rejectedConn.requireClosed()
	<-handlerDone
}

func TestConnections_IdleAreEvictedAtLimit(t *testing.T) {
	const limit = 4
	f := newFixture(t, func(_ *Options, limits *limits) { limits.connections = limit })
	handlerStarted, unblockHandler := make(chan struct{}), make(chan struct{})
	f.routeToHandler(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/long" {
			close(handlerStarted)
			<-unblockHandler
		}
	})
	longResponse := sendAsync(func() testResponse { return f.get("/shop/orders/long") })
	<-handlerStarted
	for range 3 * limit {
		dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nContent-Length: 2\n\n1")
	}
	testutil.WaitUntilTrue(t, func() bool { return f.get("/shop/orders").status == http.StatusOK })
	assert.LessOrEqual(t, f.listeners.conns.connectionCount(), limit)
	close(unblockHandler)
	assert.Equal(t, http.StatusOK, (<-longResponse).status, "an active connection must not be evicted")
}

func TestHeaders_OnlyLargeOnesChargeBudget(t *testing.T) {
	f := newFixture(t, func(_ *Options, limits *limits) { limits.headerMemory = 70 << 10 })
	f.routeToHandler(newStaticHandler("ok"))
	getHeaderMemory := f.listeners.conns.headerMemory.Load
	largeHeader := "GET /shop/orders HTTP/1.1\nHost: x\n" + strings.Repeat("A: b\n", 450)
	slowConn := dialRaw(t, f.publicAddress).send(largeHeader)
	testutil.WaitUntilTrue(t, func() bool { return getHeaderMemory() > 40<<10 })

	assert.NotEqual(t, http.StatusOK, dialRaw(t, f.publicAddress).send(largeHeader+"\n").readResponse().status)
	assert.Equal(t, "ok", f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader(strings.Repeat("\n", 1<<20))).body)
	assert.Equal(t, "ok", slowConn.send("\n").readResponse().body)
	testutil.WaitUntilTrue(t, func() bool { return getHeaderMemory() == 0 })
}
