package gateway

import (
	"net/http"
	"net/netip"

	"github.com/polyfn/polyfn/core/gateway/match"
)

// isHealthCheck reports whether request has the form of a load balancer's default health check: GET / with
// the target's IP address or localhost as Host (Google Cloud, AWS, Azure), or with a configured Host and no
// User-Agent (Azure Application Gateway). No route matches the path / on an IP address or on localhost.
func isHealthCheck(request *http.Request) bool {
	if request.URL.Path != "/" || request.Method != http.MethodGet && request.Method != http.MethodHead {
		return false
	}
	host := match.NormalizeHost(request.Host)
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || request.UserAgent() == ""
}

// serveHealthCheck responds with 200, or with 503 while the gateway drains, so that a load balancer stops sending it
// requests before its listeners close.
func (g *Gateway) serveHealthCheck(c *exchange) *responseError {
	if g.listeners.draining.Load() {
		return newErrorResponse(http.StatusServiceUnavailable, "Draining", "this gateway is shutting down")
	}
	c.Header().Set("Cache-Control", "no-store")
	c.WriteHeader(http.StatusOK)
	return nil
}
