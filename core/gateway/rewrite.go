package gateway

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// rewriteRequest builds the request that the handler receives.
func (c *exchange) rewriteRequest(proxyRequest *httputil.ProxyRequest) {
	in, out := proxyRequest.In, proxyRequest.Out
	*out.URL = url.URL{Scheme: "http", RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery, RawPath: c.path}
	out.URL.Path, _ = url.PathUnescape(c.path) // http.Server has already rejected invalid escapes.
	if !strings.HasPrefix(c.path, "//") {
		out.URL.Opaque = c.path // Opaque is sent verbatim, without re-encoding.
	}
	if c.upload != nil {
		out.Trailer = in.Trailer // http.Server populates in.Trailer, not the clone in out.
	}

	header := out.Header
	for name := range header {
		if isReservedHeader(name) {
			delete(header, name)
		}
	}
	delete(header, "Expect") // http.Server sends 100 Continue on the first body read.
	// An upgrade to any protocol except WebSocket, especially h2c, could tunnel requests that bypass the route's rules.
	if upgrade := header["Upgrade"]; upgrade != nil && !strings.EqualFold(upgrade[0], "websocket") {
		delete(header, "Upgrade")
		delete(header, "Connection")
		delete(header, "Http2-Settings")
	}

	scheme := "http"
	if c.tls {
		scheme = "https"
	}
	setHeaders(header,
		"X-Forwarded-For", c.sourceIP(),
		"X-Forwarded-Host", in.Host,
		"X-Forwarded-Proto", scheme,
		"X-Forwarded-Prefix", c.prefix,
		routing.HeaderAuth, c.caller.Method,
		routing.HeaderCaller, c.caller.Name,
		routing.HeaderClaims, c.caller.Claims,
	)
}

// setHeaders sets headers from pairs of a canonical name and a value, in one allocation. It skips empty values.
func setHeaders(header http.Header, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			header[pair[0]] = pair[1:]
		}
	}
}

// isReservedHeader reports whether a handler would trust the header as set by the gateway. WSGI and CGI programs do
// not distinguish underscores from hyphens.
func isReservedHeader(name string) bool {
	if strings.Contains(name, "_") {
		name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	}
	return strings.HasPrefix(name, "X-Forwarded-") || strings.HasPrefix(name, "X-Polyfn-") || name == "X-Real-Ip"
}
