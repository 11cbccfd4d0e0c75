package conformance

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

func TestProxy_PreservesResponse(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	address := s.Deploy(harness.NewNodeFunction("orders", `
if (event.path === '/moved') return { statusCode: 302, headers: { location: '/else%20where', 'set-cookie': ['a=1', 'b=2'] } };
return { statusCode: 200, headers: { 'content-encoding': 'gzip' }, body: event.rawBody };`)).Status.URL

	redirectResponse := s.Send(http.MethodGet, address+"/moved", "")
	assert.Equal(t, http.StatusFound, redirectResponse.Status)
	assert.Equal(t, "/else%20where", redirectResponse.Header.Get("Location"))
	assert.Equal(t, []string{"a=1", "b=2"}, redirectResponse.Header.Values("Set-Cookie"))

	binaryBody := strings.Repeat("\x00\xff\x80\n", 1<<18)
	headers := []string{"Content-Type", "application/octet-stream"}
	if s.Driver == "knative" { // Knative's ingress decompresses the response unless the client accepts gzip.
		headers = append(headers, "Accept-Encoding", "gzip")
	}
	echoResponse := s.Send(http.MethodPost, address, binaryBody, headers...)
	assert.Equal(t, "gzip", echoResponse.Header.Get("Content-Encoding"))
	assert.True(t, binaryBody == echoResponse.Body, "the bytes differ") //nolint:testifylint // A diff would be a megabyte.
}

func TestProxy_FlushesEventBeforeStreamEnds(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Streaming) // OCI does not stream.
	s := harness.New(t)
	address := s.Deploy(harness.NewNodeFunction("events", `
if (event.path === '/release') return globalThis.release();
const released = new Promise((resolve) => { globalThis.release = resolve; });
async function* events() { yield 'data: first\n\n'; await released; yield 'data: last\n\n'; }
return { statusCode: 200, headers: { 'content-type': 'text/event-stream' }, body: events() };`)).Status.URL

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	require.NoError(t, err)
	response, err := s.NewHTTPClient().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	firstLine, err := stream.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: first\n", firstLine)

	s.Send(http.MethodPost, address+"/release", "")
	remainingBody, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, "\ndata: last\n\n", string(remainingBody))
}

// protocolsProgram echoes trailers and short WebSocket frames, and closes a connection after five idle seconds.
const protocolsProgram = `
const server = require('node:http').createServer({ keepAliveTimeout: 5000 }, async (request, response) => {
  const body = Buffer.concat(await request.toArray());
  if (request.url === '/peer') return response.end(request.socket.remoteAddress + ':' + request.socket.remotePort);
  response.setHeader('Trailer', 'X-Checksum').write(body);
  response.addTrailers({ 'X-Checksum': request.trailers['x-checksum'] ?? '' });
  response.end();
});
server.on('upgrade', (request, socket) => {
  const accept = require('node:crypto').hash('sha1', request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11', 'base64');
  socket.write(['HTTP/1.1 101 Switching Protocols', 'Connection: Upgrade', 'Upgrade: websocket', 'Sec-WebSocket-Accept: ' + accept, '', ''].join('\r\n'));
  socket.on('error', () => {}).on('data', (frame) => {
    const payload = frame.subarray(6).map((byte, i) => byte ^ frame[2 + (i % 4)]);
    socket.write(Buffer.from([frame[0], payload.length, ...payload]));
  });
});
server.listen(process.env.PORT);`

func TestImageSource_SupportsWebSocketTrailersAndKeepAlive(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.ImageSource)
	s := harness.New(t)
	image := harness.PushNodeImage(t, "", fstest.MapFS{"index.js": {Data: []byte(protocolsProgram), Mode: 0o644}})
	address := s.Deploy(harness.NewInlineFunction("program", "", "", func(s *v1alpha2.FunctionSpec) {
		s.Source = v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: image}}
	})).Status.URL

	t.Run("WebSocket", func(t *testing.T) {
		socket, _, err := websocket.Dial(t.Context(), address+"/socket", &websocket.DialOptions{HTTPClient: s.NewHTTPClient()}) //nolint:bodyclose // websocket.Dial closes the response body.
		require.NoError(t, err)
		for _, message := range []string{"one", "\x00\xff"} {
			require.NoError(t, socket.Write(t.Context(), websocket.MessageBinary, []byte(message)))
			_, echoedMessage, err := socket.Read(t.Context())
			require.NoError(t, err)
			assert.Equal(t, message, string(echoedMessage))
		}
		assert.NoError(t, socket.CloseNow())
	})

	t.Run("trailers", func(t *testing.T) {
		harness.RequireFeatures(t, driver.DirectConnections) // Knative's proxies drop request trailers.
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/trailers", strings.NewReader("body"))
		require.NoError(t, err)
		request.ContentLength, request.Trailer = -1, http.Header{"X-Checksum": {"42"}}
		response, err := s.NewHTTPClient().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, "body", string(body))
		assert.Equal(t, "42", response.Trailer.Get("X-Checksum"))
	})

	t.Run("idle connections are not reused near the server's keep-alive timeout", func(t *testing.T) {
		harness.RequireFeatures(t, driver.DirectConnections)
		var peers []string
		for _, idleDuration := range []time.Duration{0, 4500 * time.Millisecond, 5 * time.Second} {
			time.Sleep(idleDuration)
			response := s.Send(http.MethodPost, address+"/peer", "once")
			require.Equal(t, http.StatusOK, response.Status, response.Body)
			assert.NotContains(t, peers, response.Body, "the gateway must close an idle connection first")
			peers = append(peers, response.Body)
		}
	})
}
