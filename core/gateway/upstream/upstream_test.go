package upstream

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/testutil"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// fakeServer responds to every request with the same bytes.
type fakeServer struct {
	pool        *Pool
	closedCount atomic.Int32
	latestConn  atomic.Pointer[net.Conn]
}

func startFakeServer(t *testing.T, rawResponse string) *fakeServer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &fakeServer{pool: NewPool(listener.Addr().String())}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.latestConn.Store(new(conn))
			go s.serveConn(conn, rawResponse)
		}
	}()
	return s
}

func (s *fakeServer) serveConn(conn net.Conn, rawResponse string) {
	defer s.closedCount.Add(1)
	defer conn.Close()
	for reader := bufio.NewReader(conn); ; {
		if _, err := http.ReadRequest(reader); err != nil {
			return
		}
		_, _ = io.WriteString(conn, rawResponse)
	}
}

// get reads at most limit bytes of the response body.
func (s *fakeServer) get(t *testing.T, limit int64) (string, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://function/", nil)
	require.NoError(t, err)
	response, err := s.pool.RoundTrip(request, time.Now().Add(time.Minute))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	return string(body), err
}

func TestPool_ReusesOnlyCleanConnections(t *testing.T) {
	for name, c := range map[string]struct {
		rawResponse string
		read        int64
		expectReuse bool
	}{
		"known length":     {okResponse, 9, true},
		"chunked":          {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 9, true},
		"no body":          {"HTTP/1.1 204 No Content\r\n\r\n", 9, true},
		"half read":        {okResponse, 1, false},
		"connection close": {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", 9, false},
		"extra response":   {okResponse + okResponse, 9, false},
	} {
		s := startFakeServer(t, c.rawResponse)
		_, err := s.get(t, c.read)
		require.NoError(t, err, name)
		assert.Equal(t, c.expectReuse, s.pool.pop() != nil, name)
	}
}

func TestPool_DiscardsConnectionWithUnsolicitedBytes(t *testing.T) {
	s := startFakeServer(t, okResponse)
	_, err := s.get(t, 9)
	require.NoError(t, err)
	_, err = io.WriteString(*s.latestConn.Load(), "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged")
	require.NoError(t, err)
	body, err := s.get(t, 9)
	require.NoError(t, err)
	assert.Equal(t, "ok", body)
}

func TestPool_IdleTimeoutPrecedesServerKeepAlive(t *testing.T) {
	assert.Less(t, idleTimeout, time.Second, "servers count their keep-alive limit in whole seconds")
	s := startFakeServer(t, okResponse)
	require.NoError(t, s.pool.Probe(t.Context()))
	testutil.WaitUntilTrue(t, func() bool { return s.closedCount.Load() == 1 })
}

func TestPool_RejectsMalformedResponses(t *testing.T) {
	for rawResponse, message := range map[string]string{
		"HTTP/1.1 200 OK\r\nBig: " + strings.Repeat("a", maxHeaderBytes): "larger than 256 KiB",
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 20_000):          "larger than 256 KiB",
		"HTTP/1.1 099 Low\r\n\r\n":                                       "below 100",
		"SSH-2.0-OpenSSH\r\n":                                            "malformed",
	} {
		_, err := startFakeServer(t, rawResponse).get(t, 9)
		assert.ErrorContains(t, err, message)
	}
}
