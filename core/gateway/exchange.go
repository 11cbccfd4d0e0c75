package gateway

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/cors"

	"github.com/polyfn/polyfn/core/gateway/auth"
	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/platform/telemetry"
)

// exchange holds the state of one request. It is the ResponseWriter for both proxied and gateway-generated responses.
type exchange struct {
	http.ResponseWriter

	gateway   *Gateway
	request   *http.Request
	conn      *callerConn
	startedAt time.Time

	// These fields are set by admission. prefix and path keep the caller's escaping.
	route           *route
	stage           string
	prefix, path    string
	caller          auth.Caller
	cors            *cors.Cors
	tls             bool
	closeConnection bool

	upload   *upload
	upstream *balance.Request
	span     telemetry.RequestSpan
	// unsentBytes is the number of bytes remaining in a response of known length.
	unsentBytes int64
	// status is 0 until the final response header is written.
	status int
}

// admitFunc rejects a request, responds to it, or populates c for forwarding.
type admitFunc func(c *exchange) *responseError

func (g *Gateway) newHandler(admit admitFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		c := &exchange{ResponseWriter: w, gateway: g, request: request, conn: getConn(request), startedAt: time.Now(), path: getEscapedPath(request)}
		g.listeners.beginRequest(c.startedAt)
		c.conn.beginRequest()
		defer c.finish() // Deferred because ReverseProxy panics to abort a truncated response.

		var rejection *responseError
		if request.Method == http.MethodConnect || !strings.HasPrefix(c.path, "/") {
			rejection = newErrorResponse(http.StatusBadRequest, "BadRequest", "the request's target is not a path")
		} else if rejection = admit(c); rejection == nil && c.status == 0 {
			rejection = c.forwardRequest()
		}
		if rejection != nil {
			c.writeError(rejection)
		}
	})
}

// getEscapedPath returns the path of request as sent. It prefers RequestURI, since URL.EscapedPath re-encodes a path
// with unusual characters.
func getEscapedPath(request *http.Request) string {
	if strings.HasPrefix(request.RequestURI, "/") {
		path, _, _ := strings.Cut(request.RequestURI, "?")
		return path
	}
	if request.URL.Path == "" && request.URL.Host != "" {
		return "/"
	}
	return request.URL.EscapedPath()
}

func (c *exchange) sourceIP() string {
	ip, _, _ := net.SplitHostPort(c.request.RemoteAddr)
	return ip
}

func (c *exchange) writeError(rejection *responseError) {
	if c.status == 0 {
		c.gateway.metrics.rejections.WithLabelValues(rejection.reason).Inc()
		rejection.write(c)
	}
}

func (c *exchange) finish() {
	c.closeUpstream()
	if c.upload != nil {
		c.upload.stop(c)
	}
	c.span.End(c.status)
	if c.route != nil {
		elapsed := time.Since(c.startedAt)
		c.route.functionMetrics.observeRequest(c.status, elapsed)
		if log := c.gateway.options.Log.V(1); log.Enabled() {
			// The query is omitted because it may contain a secret.
			log.Info("Request", "function", c.route.displayName, "method", c.request.Method, "path", c.prefix+c.path,
				"status", c.status, "duration", elapsed, "from", c.sourceIP(), "caller", c.caller.Name)
		}
	}
	c.conn.endRequest()
	c.gateway.listeners.endRequest()
}

func (c *exchange) closeUpstream() {
	if c.upstream != nil {
		c.upstream.Close()
		c.route.functionMetrics.observeQueueTime(c.upstream)
		c.upstream = nil
	}
}

func (c *exchange) WriteHeader(status int) {
	if status >= http.StatusOK {
		c.status = status
		c.finalizeHeader()
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *exchange) finalizeHeader() {
	header := c.Header()
	if _, hasContentType := header["Content-Type"]; !hasContentType {
		header["Content-Type"] = nil // A nil value disables net/http's content sniffing.
	}
	if c.cors != nil {
		for name := range header {
			if strings.HasPrefix(name, "Access-Control-") {
				delete(header, name)
			}
		}
		c.cors.HandlerFunc(c, c.request)
	}
	// The remainder of an unread body must never be parsed as the next request.
	if c.closeConnection || c.gateway.listeners.draining.Load() || c.upload != nil && !c.upload.complete.Load() {
		header.Set("Connection", "close")
	}
}

// Write flushes after each chunk of a response of known length, which ReverseProxy does only for responses of unknown
// length.
func (c *exchange) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p)
	if c.unsentBytes -= int64(n); c.unsentBytes > 0 && err == nil {
		err = http.NewResponseController(c.ResponseWriter).Flush()
	}
	return n, err
}

func (c *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, readWriter, err := http.NewResponseController(c.ResponseWriter).Hijack()
	if err == nil {
		c.status = http.StatusSwitchingProtocols
	}
	return conn, readWriter, err
}

// Unwrap gives an http.ResponseController access to the connection.
func (c *exchange) Unwrap() http.ResponseWriter { return c.ResponseWriter }
