package knative

import (
	"context"
	"net/http"
	"time"

	servingv1 "knative.dev/serving/pkg/apis/serving/v1"
)

const (
	// maxIngressDelay is how long after RoutesReady becomes True the ingress is probed. After that the condition is
	// trusted, because the controller may have no network path to the ingress.
	maxIngressDelay = 5 * time.Second
	probeTimeout    = 250 * time.Millisecond
	probeInterval   = 20 * time.Millisecond
)

var probeTransport = &http.Transport{DisableKeepAlives: true}

// isIngressPending reports whether a new Service has RoutesReady=True but is unreachable at url, which happens if
// the ingress reports readiness before it applies the route. Knative's proxies respond to the probe, so it neither
// invokes the handler nor scales it from zero.
func isIngressPending(ctx context.Context, service *servingv1.Service, url string) bool {
	routesReady := service.Status.GetCondition(servingv1.ServiceConditionRoutesReady)
	if service.Generation > 1 || !routesReady.IsTrue() || time.Since(routesReady.LastTransitionTime.Inner.Time) > maxIngressDelay {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	request.Header = http.Header{"K-Network-Probe": {"probe"}, "K-Network-Hash": {"polyfn"}}
	response, err := probeTransport.RoundTrip(request)
	if err != nil {
		return true
	}
	defer response.Body.Close()
	return response.StatusCode != http.StatusOK
}
