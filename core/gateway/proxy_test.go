package gateway

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/protocol/mux"
	"github.com/polyfn/polyfn/test/testutil"
)

// chunkedReader hides a reader's length from http.Client, which forces chunked transfer encoding.
type chunkedReader struct{ io.Reader }

func TestProxy_PreservesBodies(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header()["Content-Type"] = request.Header["Content-Type"]
		_, _ = w.Write(body)
	})
	for _, size := range []int{0, 4, 8 << 10, 8<<10 + 1, 5 << 20} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		for _, body := range []io.Reader{bytes.NewReader(content), chunkedReader{bytes.NewReader(content)}} {
			actual := f.sendRequest(http.MethodPost, "/shop/orders", body, "Content-Type", "text/plain; charset=latin1")
			require.NoError(t, actual.err)
			assert.True(t, actual.body == string(content), "%d bytes as %T", size, body) //nolint:testifylint // A diff would be huge.
			assert.Equal(t, "text/plain; charset=latin1", actual.header.Get("Content-Type"))
		}
	}
	untypedResponse := f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader("<html>"))
	assert.NotContains(t, untypedResponse.header, "Content-Type", "no type is guessed")
}

func TestProxy_StripsPrefixAndPreservesEncoding(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(echoRequest)
	for requestTarget, expected := range map[string]string{
		"/shop/orders":                    "/",
		"/shop/orders/":                   "/",
		"/shop/orders?":                   "/?",
		"/shop/orders/a/b/?x=1;y=%zz&x=2": "/a/b/?x=1;y=%zz&x=2",
		"/shop/orders/a%2Fb/{c}/%7e/é":    "/a%2Fb/{c}/%7e/é",
		"//shop/x/../%6Frders//a/./b":     "/a/b",
		"http://other.test/shop/orders/a": "/a",
	} {
		assert.Equal(t, expected, dialRaw(t, f.publicAddress).send("GET "+requestTarget+" HTTP/1.1\nHost: x\n\n").readResponse().decodeEcho(t).URI, requestTarget)
	}
}

func TestProxy_OverwritesReservedHeaders(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(echoRequest, withKey("sesame"), func(object *routing.FunctionRoute) { object.Spec.Public.TLS = true })
	actual := dialRaw(t, f.publicAddress).send(`GET /shop/orders/1 HTTP/1.1
Host: fn.example.com
X-Api-Key: sesame
Forwarded: for=192.0.2.1
X-Forwarded-For: 192.0.2.1
X-Forwarded-Port: 1
X-Real-IP: 192.0.2.1
X-Polyfn-Claims: e30
X_Polyfn_Caller: admin
x_forwarded_host: evil.test
Connection: X-Polyfn-Caller, X-Hop, Upgrade, HTTP2-Settings
Upgrade: h2c
HTTP2-Settings: AAMAAABk
X-Hop: 1
Accept: a
Accept: b
Traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01

`).readResponse().decodeEcho(t)
	assert.Equal(t, "fn.example.com", actual.Host)
	assert.Equal(t, http.Header{
		"Accept":             {"a", "b"},
		"Traceparent":        {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"},
		"X-Forwarded-For":    {"127.0.0.1"},
		"X-Forwarded-Host":   {"fn.example.com"},
		"X-Forwarded-Proto":  {"https"},
		"X-Forwarded-Prefix": {"/shop/orders"},
		"X-Polyfn-Auth":      {"apiKey"},
		"X-Polyfn-Caller":    {"mobile"},
	}, actual.Header)
}

func TestProxy_PreservesStatusesAndRedirects(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		status, _ := strconv.Atoi(request.URL.Path[1:])
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "body")
	})
	for status, body := range map[int]string{201: "body", 204: "", 302: "body", 304: "", 418: "body", 503: "body"} {
		actual := f.get("/shop/orders/" + strconv.Itoa(status))
		assert.Equal(t, status, actual.status)
		assert.Equal(t, body, actual.body)
		assert.Equal(t, "/elsewhere", actual.header.Get("Location"))
		assert.Equal(t, []string{"a=1", "b=2"}, actual.header["Set-Cookie"])
		assert.Empty(t, actual.reason())
	}
	headResponse := f.sendRequest(http.MethodHead, "/shop/orders/200", nil)
	assert.Equal(t, "4", headResponse.header.Get("Content-Length"))
	assert.Equal(t, "body", f.get("/shop/orders/200").body)
}

func TestProxy_FlushesStreamAndCountsItOpen(t *testing.T) {
	for name, header := range map[string]http.Header{
		"events":       {"Content-Type": {"text/event-stream"}},
		"plain":        {"Content-Type": {"text/plain"}},
		"known length": {"Content-Length": {"15"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, chunkReceived := newFixture(t), make(chan struct{}, 3)
			f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
				for name := range header {
					w.Header()[name] = header[name]
				}
				for range 3 {
					_, _ = io.WriteString(w, "part\n")
					_ = http.NewResponseController(w).Flush()
					select {
					case <-chunkReceived:
					case <-request.Context().Done():
					}
				}
			})
			response, err := f.client.Do(f.newRequest(http.MethodGet, f.publicAddress, "/shop/orders", nil))
			require.NoError(t, err)
			defer response.Body.Close()
			f.waitForOpen(1)
			lines := bufio.NewScanner(response.Body)
			for range 3 {
				require.True(t, lines.Scan())
				chunkReceived <- struct{}{}
			}
			f.waitForOpen(0)
		})
	}
}

func TestProxy_SupportsFullDuplex(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		controller := http.NewResponseController(w)
		_ = controller.EnableFullDuplex()
		for lines := bufio.NewScanner(request.Body); lines.Scan(); {
			_, _ = io.WriteString(w, strings.ToUpper(lines.Text()))
			_ = controller.Flush()
		}
	})
	conn := dialRaw(t, f.publicAddress).send("POST /shop/orders HTTP/1.1\nHost: x\nTransfer-Encoding: chunked\n\n3\na\n\n")
	response, err := http.ReadResponse(conn.reader, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	firstByte := make([]byte, 1)
	_, err = io.ReadFull(response.Body, firstByte)
	require.NoError(t, err)
	conn.send("3\nb\n\n0\n\n")
	remainingBytes, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "AB", string(firstByte)+string(remainingBytes))
}

func TestProxy_ForwardsTrailers(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Trailer", "Checksum")
		_, _ = io.WriteString(w, "body")
		w.Header().Set("Checksum", request.Trailer.Get("Checksum")+" back")
	})
	request := f.newRequest(http.MethodPost, f.publicAddress, "/shop/orders", chunkedReader{strings.NewReader("body")})
	request.Trailer = http.Header{"Checksum": {"there and"}}
	response, err := f.client.Do(request)
	require.Equal(t, "body", newTestResponse(response, err).body)
	assert.Equal(t, "there and back", response.Trailer.Get("Checksum"))
}

func TestProxy_ForwardsInformationalResponses(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Link", "</style.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		echoRequest(w, request)
	}, withKey("sesame"))
	const head = "POST /shop/orders HTTP/1.1\nHost: x\nExpect: 100-continue\nContent-Length: 2\n"
	assert.Equal(t, http.StatusUnauthorized, dialRaw(t, f.publicAddress).send(head+"\n").readResponse().status, "an unauthenticated client must not receive 100 Continue")

	conn := dialRaw(t, f.publicAddress).send(head + "X-Api-Key: sesame\n\n")
	require.Equal(t, http.StatusContinue, conn.readResponse().status)
	hints := conn.send("hi").readResponse()
	assert.Equal(t, http.StatusEarlyHints, hints.status)
	assert.Equal(t, "</style.css>; rel=preload", hints.header.Get("Link"))
	assert.Equal(t, "hi", string(conn.readResponse().decodeEcho(t).Body))
}

func TestWebSocket_IgnoresTimeoutAndCountsAsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(_ *Options, limits *limits) { limits.headerTimeout = 2 * time.Second })
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		if socket, err := websocket.Accept(w, request, nil); assert.NoError(t, err) {
			stream := websocket.NetConn(request.Context(), socket, websocket.MessageBinary)
			_, _ = io.Copy(stream, stream)
		}
	}, func(object *routing.FunctionRoute) { object.Spec.TimeoutSeconds = 1 })
	socket, _, err := websocket.Dial(t.Context(), "ws://"+f.publicAddress+"/shop/orders", nil) //nolint:bodyclose // The socket owns it.
	require.NoError(t, err)
	f.waitForOpen(1)
	time.Sleep(time.Second + timeoutGrace + 200*time.Millisecond)
	require.NoError(t, socket.Write(t.Context(), websocket.MessageBinary, []byte{0, 0xff}))
	_, message, err := socket.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []byte{0, 0xff}, message)
	require.NoError(t, socket.Close(websocket.StatusNormalClosure, ""))
	f.waitForOpen(0)
}

func TestProxy_DoesNotRetrySentRequest(t *testing.T) {
	f := newFixture(t)
	var crashCount atomic.Int32
	crashingHandler := func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/crash" {
			crashCount.Add(1)
			panic(http.ErrAbortHandler)
		}
	}
	f.setRoute(newTarget("r1", startUpstream(t, crashingHandler), startUpstream(t, crashingHandler)))
	for range 2 { // Pool one connection per instance. On a reused connection, http.Transport would retry.
		require.Equal(t, http.StatusOK, f.get("/shop/orders").status)
	}
	actual := f.get("/shop/orders/crash")
	assert.Equal(t, http.StatusBadGateway, actual.status)
	assert.NotContains(t, actual.body, "127.0.0.1")
	assert.EqualValues(t, 1, crashCount.Load())
}

func TestProxy_RetriesUnsentRequest(t *testing.T) {
	f := newFixture(t)
	f.setRoute(newTarget("r1", allocateAddress(t), startUpstream(t, echoRequest), allocateAddress(t)))
	for range 6 {
		assert.Equal(t, "order", string(f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader("order")).decodeEcho(t).Body))
	}
}

func TestProxy_ToleratesClosedIdleConnection(t *testing.T) {
	f := newFixture(t)
	server := startUpstreamAt(t, "127.0.0.1:0", echoRequest)
	f.setRoute(newTarget("r1", server.Listener.Addr().String()))
	for range 20 {
		assert.Equal(t, "order", string(f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader("order")).decodeEcho(t).Body))
		server.CloseClientConnections()
	}
}

func TestProxy_AbortsTruncatedResponse(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	require.ErrorIs(t, f.get("/shop/orders").err, io.ErrUnexpectedEOF)
	f.waitForOpen(0)
}

func TestProxy_DisconnectCancelsRequest(t *testing.T) {
	f, handlerStarted, handlerDone := newFixture(t), make(chan struct{}), make(chan struct{})
	f.routeToHandler(func(_ http.ResponseWriter, request *http.Request) {
		close(handlerStarted)
		<-request.Context().Done()
		close(handlerDone)
	})
	conn := dialRaw(t, f.publicAddress).send("GET /shop/orders HTTP/1.1\nHost: x\n\n")
	<-handlerStarted
	require.NoError(t, conn.Close())
	<-handlerDone
}

func TestProxy_IsolatesConcurrentResponses(t *testing.T) {
	f := newFixture(t)
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		_, _ = w.Write(body)
	})
	var callers sync.WaitGroup
	for caller := range 20 {
		callers.Go(func() {
			for n := range 50 {
				text := strings.Repeat(strconv.Itoa(caller*100+n), n*n)
				assert.True(t, f.sendRequest(http.MethodPost, "/shop/orders", strings.NewReader(text)).body == text) //nolint:testifylint // A diff would be huge.
			}
		})
	}
	callers.Wait()
}

func TestRemoteUpstream_UsesNamedTransport(t *testing.T) {
	address := startUpstream(t, echoRequest)
	f := newFixture(t, func(options *Options, _ *limits) {
		options.Transports = map[string]Transport{"signed": func(remote routing.RemoteUpstream) http.RoundTripper {
			return roundTripFunc(func(request *http.Request) (*http.Response, error) {
				request.Header.Set("Signature", remote.Serverless)
				return http.DefaultTransport.RoundTrip(request)
			})
		}}
	})
	sendViaTransport := func(transport string) testResponse {
		remote := &routing.RemoteUpstream{URL: "http://" + address + "/base/", Transport: transport, Serverless: "cloud"}
		f.setRoute(routing.Target{Revision: "r1", Weight: 1, Upstream: routing.Upstream{Remote: remote}})
		return f.get("/shop/orders/a%2Fb?c=d")
	}
	unsignedRequest := sendViaTransport("").decodeEcho(t)
	assert.Equal(t, "/base/a%2Fb?c=d", unsignedRequest.URI)
	assert.Equal(t, address, unsignedRequest.Host)
	signedRequest := sendViaTransport("signed").decodeEcho(t)
	assert.Equal(t, "/a%2Fb?c=d", signedRequest.URI)
	assert.Equal(t, "cloud", signedRequest.Header.Get("Signature"))
	assert.Equal(t, http.StatusBadGateway, sendViaTransport("unknown").status, "it must not go out unsigned")
}

func TestMux_CarriesSmallRequestsTransparently(t *testing.T) {
	f := newFixture(t)
	var wasMultiplexed atomic.Bool
	f.routeToHandler((&mux.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		wasMultiplexed.Store(request.Context().Value(http.ServerContextKey) == nil)
		w.Header().Set("Content-Type", "application/json")
		echoRequest(w, request)
	})}).ServeHTTP)
	postBody := func(body string) testResponse {
		actual := f.sendRequest(http.MethodPost, "/shop/orders/a%2Fb?c", strings.NewReader(body), "User-Agent", "")
		actual.header.Del("Date")
		return actual
	}
	firstResponse := postBody("small")
	require.False(t, wasMultiplexed.Load())
	assert.NotContains(t, firstResponse.header, "Upgrade")
	testutil.WaitUntilTrue(t, func() bool { return assert.Equal(t, firstResponse, postBody("small")) && wasMultiplexed.Load() })
	assert.Len(t, postBody(strings.Repeat("a", 1<<20)).decodeEcho(t).Body, 1<<20)
	assert.False(t, wasMultiplexed.Load())
}

func TestMux_RejectedUpgradeFailsNoRequest(t *testing.T) {
	f := newFixture(t)
	var upgradeCount atomic.Int32
	muxServer := &mux.Server{Handler: newStaticHandler("ok")}
	f.routeToHandler(func(w http.ResponseWriter, request *http.Request) {
		if request.RequestURI == "*" { // Reject the upgrade, like a service mesh sidecar.
			upgradeCount.Add(1)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		muxServer.ServeHTTP(w, request)
	})
	for range 20 {
		require.Equal(t, "ok", f.get("/shop/orders").body)
	}
	assert.EqualValues(t, 1, upgradeCount.Load())
}
