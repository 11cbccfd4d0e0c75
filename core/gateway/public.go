package gateway

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/gateway/match"
)

// loopbackPort identifies the single listener on a developer's machine.
const loopbackPort = 0

// admitPublic applies the public rules of the route that matches the request.
func (g *Gateway) admitPublic(c *exchange, port int32) *responseError {
	path, err := match.ParsePath(c.path)
	if err != nil {
		return newErrorResponse(http.StatusBadRequest, "BadRequest", "%v", err)
	}
	candidates, segmentCount := g.routes.findByRule(port, match.NormalizeHost(c.request.Host), path)
	if candidates == nil {
		if port != loopbackPort && isHealthCheck(c.request) {
			return g.serveHealthCheck(c)
		}
		return newNoRouteError()
	}
	if requestedMethod := c.request.Header.Get("Access-Control-Request-Method"); requestedMethod != "" && c.request.Method == http.MethodOptions {
		// A CORS preflight has no credentials, and is matched by the method that it requests.
		if rule := selectRule(candidates, requestedMethod); rule != nil && rule.route.cors != nil {
			c.route = rule.route
			rule.route.cors.HandlerFunc(c, c.request)
			return nil
		}
	}
	rule := selectRule(candidates, c.request.Method)
	if rule == nil {
		return newMethodNotAllowedError(candidates)
	}
	c.route, c.stage, c.cors, c.tls = rule.route, rule.stage, rule.route.cors, rule.route.spec.Public.TLS
	c.prefix, c.path = path.Split(segmentCount)

	caller, denial := c.route.check(c.request)
	if denial != nil {
		return newErrorResponse(denial.Status, getDenialReason(denial.Status), "%s", denial.Message).withHeader("WWW-Authenticate", denial.Challenge)
	}
	c.caller = caller
	return nil
}

func selectRule(candidates []*routeRule, method string) (bestRule *routeRule) {
	for _, candidate := range candidates {
		if candidate.route.allowsMethod(method) && (bestRule == nil || candidate.route.precedes(bestRule.route)) {
			bestRule = candidate
		}
	}
	return bestRule
}

func newMethodNotAllowedError(candidates []*routeRule) *responseError {
	var methods []string
	for _, candidate := range candidates {
		methods = append(methods, candidate.route.methods...)
	}
	slices.Sort(methods)
	allowHeader := strings.Join(slices.Compact(methods), ", ")
	return newErrorResponse(http.StatusMethodNotAllowed, "MethodNotAllowed", "this address allows only %s", allowHeader).withHeader("Allow", allowHeader)
}

func getDenialReason(status int) string {
	if status == http.StatusServiceUnavailable {
		return "IssuerUnavailable"
	}
	return http.StatusText(status)
}

// admitLoopback admits requests on a developer's machine. Functions there may be unauthenticated, so it rejects
// cross-origin browser requests and non-loopback Host headers.
func (g *Gateway) admitLoopback(c *exchange) *responseError {
	// DNS rebinding can resolve a page's host to this machine, but cannot change the Host header.
	host := match.NormalizeHost(c.request.Host)
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && host != "localhost" && !strings.HasSuffix(host, ".localhost") {
		return newErrorResponse(http.StatusMisdirectedRequest, "ForeignHost", "this gateway serves only localhost and loopback addresses")
	}
	if isTunnelRequest(c.request) {
		return g.tunnels.openTunnel(c)
	}
	if c.request.Header.Get(routing.HeaderInvokeToken) != "" {
		return g.admitByToken(c)
	}
	if rejection := g.admitPublic(c, loopbackPort); rejection != nil {
		return rejection
	}
	if c.caller.Method == string(routing.AuthNone) && c.cors == nil && isCrossOrigin(c.request) {
		return newErrorResponse(http.StatusForbidden, "CrossOrigin", "a web page may invoke this Function only if it sets http.cors")
	}
	return nil
}

// isCrossOrigin reports whether a browser sent request for a page of another origin. Top-level GET navigations are
// user-initiated, and exempt.
func isCrossOrigin(request *http.Request) bool {
	switch request.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // Non-browser clients and WebSocket handshakes omit the header.
		origin := request.Header.Get("Origin")
		return origin != "" && origin != "http://"+request.Host
	default:
		return request.Method != http.MethodGet || request.Header.Get("Sec-Fetch-Dest") != "document"
	}
}
