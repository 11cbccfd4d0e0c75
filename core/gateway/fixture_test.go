package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/test/testutil"
)

var (
	testKey = []byte("key of the credential hashes")
	orders  = control.RevisionKey{Namespace: "shop", Function: "orders", Revision: "r1"}
)

// fixture is a gateway on real sockets, connected to a real control server. Tests set its routes and pods directly.
type fixture struct {
	*Gateway

	t             *testing.T
	controlServer *gatewaysync.Server
	// publicAddress and internalAddress are host:port pairs.
	publicAddress, internalAddress string
	publicPort                     int32
	stop                           func()
	client                         *http.Client
	generation                     int64
}

func newTestLimits() limits {
	return limits{
		queued:               balance.Limits{PerFunction: 10_000, Total: 20_000},
		connections:          10_000,
		headerMemory:         128 << 20,
		headerTimeout:        testutil.Timeout,
		writeTimeout:         testutil.Timeout,
		unknownCallerTimeout: testutil.Timeout,
	}
}

func newFixture(t *testing.T, mutators ...func(*Options, *limits)) *fixture {
	t.Helper()
	controlServer := gatewaysync.NewServer(gatewaysync.ServerOptions{ListGateways: gatewaysync.NewStaticLister("test"), Enqueue: func(types.NamespacedName) {}})
	go controlServer.Start(t.Context()) //nolint:errcheck // Without an address it cannot fail.
	listener := listen(t, "127.0.0.1:0")
	options, limits := Options{Name: "test", CredentialKey: testKey, Controller: controlServer.DialLocal, Internal: listener}, newTestLimits()
	for _, mutate := range mutators {
		mutate(&options, &limits)
	}
	f := &fixture{Gateway: newGateway(options, limits), t: t, controlServer: controlServer, internalAddress: listener.Addr().String(), publicAddress: listener.Addr().String()}
	if options.Loopback == nil {
		f.publicAddress = allocateAddress(t)
		f.publicPort = parsePort(t, f.publicAddress)
	}
	f.client = &http.Client{
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 100},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       testutil.Timeout,
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serverGroup sync.WaitGroup
	serverGroup.Go(func() { f.runServers(ctx) })
	f.stop = func() {
		cancel()
		serverGroup.Wait()
	}
	t.Cleanup(f.stop)
	return f
}

func withLoopback(options *Options, _ *limits) {
	options.Loopback, options.Internal = options.Internal, nil
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	return listener
}

func allocateAddress(t *testing.T) string {
	t.Helper()
	listener := listen(t, "127.0.0.1:0")
	defer listener.Close()
	return listener.Addr().String()
}

func parsePort(t *testing.T, address string) int32 {
	t.Helper()
	port, err := strconv.ParseInt(address[strings.LastIndex(address, ":")+1:], 10, 32)
	require.NoError(t, err)
	return int32(port)
}

// startUpstream serves handler, and returns its address.
func startUpstream(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	return startUpstreamAt(t, "127.0.0.1:0", handler).Listener.Addr().String()
}

func startUpstreamAt(t *testing.T, address string, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := &httptest.Server{Listener: listen(t, address), Config: &http.Server{Handler: handler, ReadHeaderTimeout: testutil.Timeout}}
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func newStaticHandler(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// echoedRequest is a request as received by echoRequest.
type echoedRequest struct {
	Method, URI, Host string
	Header, Trailer   http.Header
	Body              []byte
}

func echoRequest(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err == nil {
		_ = json.NewEncoder(w).Encode(echoedRequest{request.Method, request.RequestURI, request.Host, request.Header, request.Trailer, body})
	}
}

func newTarget(revision string, addresses ...string) routing.Target {
	return routing.Target{Revision: revision, Weight: 100, Upstream: routing.Upstream{Addresses: addresses}}
}

// newRoute returns the route of shop/orders, unauthenticated at /shop/orders.
func newRoute(port int32, targets ...routing.Target) *routing.FunctionRoute {
	return &routing.FunctionRoute{
		Namespace: orders.Namespace, Name: orders.Function,
		Spec: routing.FunctionRouteSpec{
			Public:         &routing.Public{Port: port, Matches: []routing.RouteMatch{{Path: "/shop/orders"}}, Auth: routing.Auth{Type: routing.AuthNone}},
			Targets:        targets,
			TimeoutSeconds: 30,
			MaxBodyBytes:   32 << 20,
		},
	}
}

func (f *fixture) setRoute(target routing.Target, mutators ...func(*routing.FunctionRoute)) *routing.FunctionRoute {
	object := newRoute(f.publicPort, target)
	f.generation++
	object.Generation = f.generation
	for _, mutate := range mutators {
		mutate(object)
	}
	f.updateRoute(nil, object)
	return object
}

// routeToHandler starts an upstream that serves handler, and routes shop/orders to it.
func (f *fixture) routeToHandler(handler http.HandlerFunc, mutators ...func(*routing.FunctionRoute)) *routing.FunctionRoute {
	return f.setRoute(newTarget("r1", startUpstream(f.t, handler)), mutators...)
}

func withKey(key string) func(*routing.FunctionRoute) {
	return func(object *routing.FunctionRoute) {
		hash := routing.HashCredential(testKey, object.Namespace, object.Name, key)
		object.Spec.Public.Auth = routing.Auth{Type: routing.AuthAPIKey, Credentials: []routing.Credential{{Name: "mobile", Hash: hash}}}
	}
}

// newLocalPod returns a pod with the loopback address, which tests use for both clients and servers.
func newLocalPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		Namespace: namespace, Name: name, UID: types.UID(namespace + name),
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", PodIPs: []corev1.PodIP{{IP: "127.0.0.1"}}},
	}
}

type testResponse struct {
	status int
	header http.Header
	body   string
	err    error
}

func (a testResponse) reason() string { return a.header.Get(routing.HeaderError) }

func (a testResponse) decodeEcho(t *testing.T) (s echoedRequest) {
	t.Helper()
	require.NoError(t, a.err)
	require.Equal(t, http.StatusOK, a.status, a.body)
	require.NoError(t, json.Unmarshal([]byte(a.body), &s))
	return s
}

func newTestResponse(response *http.Response, err error) testResponse {
	if err != nil {
		return testResponse{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return testResponse{status: response.StatusCode, header: response.Header, body: string(body), err: err}
}

// newRequest builds a request for path at address. headers holds alternating names and values.
func (f *fixture) newRequest(method, address, path string, body io.Reader, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+address+path, body)
	if err != nil {
		panic(err) // t.FailNow must not be called outside the test goroutine.
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header[headers[i]] = append(request.Header[headers[i]], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return request
}

func (f *fixture) sendRequest(method, path string, body io.Reader, headers ...string) testResponse {
	return newTestResponse(f.client.Do(f.newRequest(method, f.publicAddress, path, body, headers...)))
}

func (f *fixture) get(path string, headers ...string) testResponse {
	return f.sendRequest(http.MethodGet, path, nil, headers...)
}

func (f *fixture) getInternal(path string, headers ...string) testResponse {
	return newTestResponse(f.client.Do(f.newRequest(http.MethodGet, f.internalAddress, path, nil, headers...)))
}

func sendAsync(send func() testResponse) <-chan testResponse {
	result := make(chan testResponse, 1)
	go func() { result <- send() }()
	return result
}

// rawConn sends raw bytes, including malformed HTTP.
type rawConn struct {
	net.Conn

	t      *testing.T
	reader *bufio.Reader
}

func dialRaw(t *testing.T, address string) *rawConn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testutil.Timeout)))
	return &rawConn{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

// send writes text, with each newline as CRLF.
func (c *rawConn) send(text string) *rawConn {
	c.t.Helper()
	_, err := io.WriteString(c, strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(c.t, err)
	return c
}

func (c *rawConn) readResponse() testResponse {
	return newTestResponse(http.ReadResponse(c.reader, nil))
}

func (c *rawConn) requireClosed() {
	c.t.Helper()
	remainingBytes, err := io.ReadAll(c.reader)
	require.False(c.t, err != nil && strings.Contains(err.Error(), "timeout"), "the connection stays open")
	require.Empty(c.t, string(remainingBytes))
}

func (f *fixture) waitForQueued(count int) {
	f.t.Helper()
	testutil.WaitUntilTrue(f.t, func() bool { return f.balancer.CountQueued() == count })
}

func (f *fixture) waitForOpen(count int) {
	f.t.Helper()
	testutil.WaitUntilTrue(f.t, func() bool { return f.controlServer.Snapshot().Revisions[orders].Open == count })
}
