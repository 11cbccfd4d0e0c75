package gateway

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/gateway/auth"
	"github.com/polyfn/polyfn/core/gateway/match"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// readyNotificationPath is the path on the gateway's own Service to which pods post readiness notifications.
const readyNotificationPath = "/.polyfn/loaded"

// admitInternal authorizes a request to a Function's Service by its source address.
func (g *Gateway) admitInternal(c *exchange) *responseError {
	if isTunnelRequest(c.request) {
		return g.tunnels.openTunnel(c)
	}
	if c.request.Header.Get(routing.HeaderInvokeToken) != "" {
		return g.admitByToken(c)
	}
	name := g.resolveFunctionName(c.request)
	matchedRoute := g.routes.findByName(name)
	if isShortName := name.Name != "" && name.Namespace == ""; matchedRoute == nil && !isShortName {
		if c.path == readyNotificationPath {
			return g.handleReadyNotification(c)
		}
		return newNoRouteError()
	}

	// A short name refers to a Function in the caller's namespace.
	isAllowed := func(namespace string) bool {
		if matchedRoute == nil {
			return g.routes.findByName(types.NamespacedName{Namespace: namespace, Name: name.Name}) != nil
		}
		return namespace == matchedRoute.name.Namespace || slices.Contains(matchedRoute.spec.Internal.AllowFrom, namespace)
	}
	sourceIP := c.sourceIP()
	namespace := g.callers.resolveNamespace(c.request.Context(), sourceIP, isAllowed)
	if namespace == "" {
		return newErrorResponse(http.StatusForbidden, "Forbidden", "%s is not the address of a pod; from elsewhere, use polyfn invoke or the public URL", sourceIP)
	}
	if matchedRoute == nil {
		if matchedRoute = g.routes.findByName(types.NamespacedName{Namespace: namespace, Name: name.Name}); matchedRoute == nil {
			return newNoRouteError()
		}
	}
	c.route, c.stage, c.closeConnection = matchedRoute, c.request.Header.Get(routing.HeaderStage), matchedRoute.spec.Internal.Direct
	if !isAllowed(namespace) {
		return newErrorResponse(http.StatusForbidden, "Forbidden", "the namespace %s is not in the allowFrom of the Function %s", namespace, matchedRoute.displayName)
	}
	c.caller = auth.Caller{Method: "namespace", Name: namespace}
	return nil
}

// resolveFunctionName returns the Function that request addresses. For a short name, Namespace is empty.
func (g *Gateway) resolveFunctionName(request *http.Request) types.NamespacedName {
	if request.Header.Get(routing.HeaderFunction) != "" {
		return parseFunctionHeader(request)
	}
	host := match.NormalizeHost(request.Host)
	if matchedRoute := g.routes.findByClusterIP(host); matchedRoute != nil {
		return matchedRoute.name
	}
	return parseServiceHost(host)
}

func parseFunctionHeader(request *http.Request) types.NamespacedName {
	namespace, name, _ := strings.Cut(request.Header.Get(routing.HeaderFunction), "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// parseServiceHost parses name, name.namespace, or name.namespace.svc with any cluster domain.
func parseServiceHost(host string) types.NamespacedName {
	name, rest, _ := strings.Cut(host, ".")
	namespace, rest, _ := strings.Cut(rest, ".")
	if rest != "" && rest != "svc" && !strings.HasPrefix(rest, "svc.") {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// admitByToken admits a caller who can read the Function's endpoint Secret.
func (g *Gateway) admitByToken(c *exchange) *responseError {
	header := c.request.Header
	if matchedRoute := g.routes.findByName(parseFunctionHeader(c.request)); matchedRoute != nil {
		if _, accepted := matchedRoute.tokenKeyring(header.Get(routing.HeaderInvokeToken)); accepted {
			c.route, c.stage, c.caller = matchedRoute, header.Get(routing.HeaderStage), auth.Caller{Method: "invokeToken"}
			return nil
		}
	}
	return newErrorResponse(http.StatusForbidden, "Forbidden", "%s is not the invoke token of the Function in %s", routing.HeaderInvokeToken, routing.HeaderFunction)
}

// handleReadyNotification forwards a pod's readiness notification to the controller, which verifies its token.
func (g *Gateway) handleReadyNotification(c *exchange) *responseError {
	query := c.request.URL.Query()
	token, _ := strings.CutPrefix(c.request.Header.Get("Authorization"), "Bearer ")
	if c.request.Method != http.MethodPost || token == "" || query.Get("ip") != c.sourceIP() {
		return newErrorResponse(http.StatusForbidden, "Forbidden", "a readiness notification must be a POST with a bearer token, and its ip must be the source address")
	}
	g.pendingReport.notifyReady(control.ReadyNotification{Namespace: query.Get("namespace"), Pod: query.Get("pod"), UID: query.Get("uid"), IP: query.Get("ip"), Token: token})
	c.WriteHeader(http.StatusNoContent)
	return nil
}
