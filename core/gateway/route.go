package gateway

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/rs/cors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/gateway/auth"
	"github.com/polyfn/polyfn/core/gateway/balance"
	"github.com/polyfn/polyfn/core/gateway/match"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// route is one compiled version of a FunctionRoute.
type route struct {
	name            types.NamespacedName
	displayName     string
	generation      int64
	createdAt       time.Time
	spec            *routing.FunctionRouteSpec
	timeout         time.Duration
	functionMetrics *functionMetrics

	rules        []*routeRule
	methods      []string // If nil, all methods are allowed.
	check        auth.Check
	cors         *cors.Cors
	tokenKeyring auth.Keyring

	targets     []*target
	totalWeight int
	stages      map[string]*target
	revisions   []string

	// replaced is closed when this version is superseded. next is then the new version, or nil after a deletion.
	replaced chan struct{}
	next     *route
}

// routeRule is one of a route's public match rules.
type routeRule struct {
	match.Rule

	route *route
	stage string
}

// target is a revision with its routing settings in one route.
type target struct {
	revision   *balance.Revision
	weight     int
	autoscaled bool
	// remote is the transport of a remote upstream, or nil if the gateway balances across the revision's instances.
	remote http.RoundTripper
}

func (g *Gateway) compileRoute(object *routing.FunctionRoute) *route {
	name, spec := client.ObjectKeyFromObject(object), &object.Spec
	r := &route{
		name:         name,
		displayName:  name.String(),
		generation:   object.Generation,
		createdAt:    object.CreationTimestamp.Time,
		spec:         spec,
		timeout:      time.Duration(spec.TimeoutSeconds) * time.Second,
		tokenKeyring: g.checker.Keyring(name, routing.Credential{Hash: spec.Internal.TokenHash}),
		stages:       make(map[string]*target, len(spec.Stages)),
		replaced:     make(chan struct{}),
	}
	if currentRoute := g.routes.findByName(name); currentRoute != nil {
		r.functionMetrics = currentRoute.functionMetrics
	} else {
		r.functionMetrics = g.metrics.forFunction(name)
	}
	for _, targetSpec := range spec.Targets {
		r.targets = append(r.targets, g.compileTarget(r, targetSpec))
		r.totalWeight += int(targetSpec.Weight)
	}
	for _, stage := range spec.Stages {
		r.stages[stage.Name] = g.compileTarget(r, stage.Target)
	}
	if spec.Public != nil {
		g.compilePublicRules(r, spec.Public)
	}
	return r
}

func (g *Gateway) compileTarget(r *route, spec routing.Target) *target {
	routeUpstream := balance.Upstream{Addresses: spec.Upstream.Addresses}
	if pods := spec.Upstream.Pods; pods != nil {
		routeUpstream.PodPort = pods.Port
	}
	r.revisions = append(r.revisions, spec.Revision)
	t := &target{revision: g.balancer.SetRoute(control.NewRevisionKey(r.name, spec.Revision), routeUpstream), weight: int(spec.Weight), autoscaled: spec.Autoscaled}
	if remote := spec.Upstream.Remote; remote != nil {
		t.remote = g.newRemoteTransport(*remote)
	}
	return t
}

func (g *Gateway) compilePublicRules(r *route, publicSpec *routing.Public) {
	port := publicSpec.Port
	if g.options.Loopback != nil {
		port = loopbackPort
	}
	for _, rule := range publicSpec.Matches {
		r.rules = append(r.rules, &routeRule{Port: port, Host: rule.Host, Path: rule.Path, route: r, stage: rule.Stage})
	}
	r.check = g.checker.NewCheck(r.name, r.spec.Serverless, publicSpec.Auth)
	r.methods = append(r.methods, publicSpec.Methods...)
	if slices.Contains(r.methods, http.MethodGet) {
		r.methods = append(r.methods, http.MethodHead)
	}
	// The cors package treats an empty AllowedOrigins as all origins.
	if rules := publicSpec.CORS; rules != nil && len(rules.AllowOrigins) > 0 {
		r.cors = cors.New(cors.Options{
			AllowedOrigins: rules.AllowOrigins,
			AllowedMethods: defaultIfEmpty(r.methods,
				http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions),
			AllowedHeaders:   defaultIfEmpty(rules.AllowHeaders, "*"),
			ExposedHeaders:   rules.ExposeHeaders,
			AllowCredentials: rules.AllowCredentials,
			MaxAge:           int(rules.MaxAgeSeconds),
		})
	}
}

func defaultIfEmpty(list []string, fallback ...string) []string {
	if len(list) == 0 {
		return fallback
	}
	return list
}

func (r *route) allowsMethod(method string) bool {
	return r.methods == nil || slices.Contains(r.methods, method)
}

// precedes reports whether r sorts before other by creation time and then name, so that every gateway resolves
// transiently overlapping routes identically.
func (r *route) precedes(other *route) bool {
	return cmp.Or(r.createdAt.Compare(other.createdAt), cmp.Compare(r.displayName, other.displayName)) < 0
}

// pickTarget returns the target of stage or, if stage is empty, a weighted random target. It returns nil if there is
// none.
func (r *route) pickTarget(stage string) *target {
	if stage != "" || r.totalWeight == 0 {
		return r.stages[stage]
	}
	remainingWeight := rand.IntN(r.totalWeight) //nolint:gosec // A traffic split needs no secure randomness.
	for _, t := range r.targets {
		if remainingWeight -= t.weight; remainingWeight < 0 {
			return t
		}
	}
	return nil
}

func (r *route) isReplaced() bool {
	select {
	case <-r.replaced:
		return true
	default:
		return false
	}
}
