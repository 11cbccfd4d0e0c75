package route

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/publish"
)

// buildFunctionRoute returns the desired FunctionRoute for r.
func buildFunctionRoute(placement driver.Placement, r publish.Routing, publicRoute *routing.Public) *routing.FunctionRoute {
	spec := routing.FunctionRouteSpec{Serverless: placement.Settings.Name, Public: publicRoute}
	spec.Internal.AllowFrom = computeUnion(r.Triggers.AllowFrom, placement.Settings.AllowFrom)

	// Each revision's shim enforces its own limits, so the gateway applies the maximum.
	convertTarget := func(target publish.Target) routing.Target {
		spec.TimeoutSeconds = max(spec.TimeoutSeconds, int32(math.Ceil(target.Timeout.Seconds())))
		spec.MaxBodyBytes = max(spec.MaxBodyBytes, target.MaxBodyBytes)
		return routing.Target{
			Revision:   target.Revision,
			Weight:     target.Percent,
			Autoscaled: placement.Scale.Autoscaled(),
			Upstream:   convertUpstream(target.State.Upstream),
		}
	}
	for _, target := range listWeightedTargets(r) {
		spec.Targets = append(spec.Targets, convertTarget(target))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Stages)) {
		spec.Stages = append(spec.Stages, routing.Stage{Name: name, Target: convertTarget(r.Stages[name])})
	}
	spec.TimeoutSeconds = cmp.Or(spec.TimeoutSeconds, placement.Settings.Runtime.DefaultTimeoutSeconds, 1)
	spec.MaxBodyBytes = cmp.Or(spec.MaxBodyBytes, placement.Settings.Runtime.MaxBodyBytes, 1)
	return &routing.FunctionRoute{ObjectMeta: placement.ObjectMeta(placement.Function.Name), Spec: spec}
}

// listWeightedTargets returns the targets of r.Traffic with a nonzero percentage.
func listWeightedTargets(r publish.Routing) []publish.Target {
	return slices.DeleteFunc(slices.Clone(r.Traffic), func(target publish.Target) bool { return target.Percent == 0 })
}

func convertUpstream(upstream driver.Upstream) routing.Upstream {
	switch {
	case upstream.PodPort != 0:
		return routing.Upstream{Pods: &routing.PodsUpstream{Port: upstream.PodPort}}
	case upstream.URL != "":
		return routing.Upstream{Remote: &routing.RemoteUpstream{URL: upstream.URL, Transport: upstream.Transport, Serverless: upstream.Serverless}}
	default:
		return routing.Upstream{Addresses: upstream.Addresses}
	}
}

// buildPublicRoute returns the Function's configuration on a public listener, or nil if it has none. With a classified
// error, the result accepts only the credentials that could be read.
func (p *Publisher) buildPublicRoute(ctx context.Context, placement driver.Placement, r publish.Routing, generatedKeys map[string]string) (*routing.Public, error) {
	http, exposure, address := r.Triggers.HTTP, placement.Settings.Exposure, placement.Settings.Address
	if p.Loopback {
		exposure.Domain, exposure.Host = "", ""
	} else if http == nil || address.ListenerPort == 0 {
		return nil, nil
	}
	publicRoute := &routing.Public{
		Port:    address.ListenerPort,
		TLS:     strings.HasPrefix(address.URL, "https:"),
		Matches: buildMatches(placement.Function, r.Triggers, exposure.Domain, exposure.Host),
		Auth:    routing.Auth{Type: routing.AuthNone},
	}
	if http == nil {
		return publicRoute, nil
	}
	publicRoute.Methods = computeUnion(http.Methods)
	publicRoute.CORS = (*routing.CORS)(http.CORS)
	var err error
	publicRoute.Auth, err = p.buildAuth(ctx, placement, *http.Auth, generatedKeys)
	return publicRoute, err
}

// computeUnion returns the sorted distinct strings of lists, so that equal sets produce equal routes.
func computeUnion(lists ...[]string) []string {
	return sets.List(sets.New(slices.Concat(lists...)...))
}
