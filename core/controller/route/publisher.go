// Package route makes Functions reachable. A Publisher writes the FunctionRoute, the stable Service and
// the endpoint Secret of each Function.
package route

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/model/publish"
)

// +kubebuilder:rbac:groups=routing.polyfn.io,resources=functionroutes,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services;secrets,verbs=get;list;watch;create;patch;delete

// ReasonAuthSecretInvalid is the condition reason for an auth Secret that has no usable credentials.
const ReasonAuthSecretInvalid = "AuthSecretInvalid"

// Gateways reports whether the gateways have applied a route.
type Gateways interface {
	// IsAcknowledged reports whether every gateway has applied generation, or a later one, of the function's route.
	IsAcknowledged(function types.NamespacedName, generation int64) bool
}

// Options are the dependencies of a Publisher.
type Options struct {
	Identity identity.Identity
	// Secrets reads user-provided API keys and passwords. It must enqueue a Function when its Secret changes.
	Secrets  *refcache.Reader
	Gateways Gateways
	Enqueue  driver.EnqueueFunc
	// ClusterDomain is the suffix of internal URLs.
	ClusterDomain driver.ClusterDomain
	// Loopback is for a control plane without a cluster network. No Services are created, and every Function gets a path
	// on the single listener, which is unauthenticated unless spec.http is set.
	Loopback bool
}

// Publisher implements function.Publisher. Only the leading controller may use it.
type Publisher struct {
	Options

	cachedReader, liveReader client.Reader
	writer                   *apply.Writer

	reservationsMu sync.Mutex
	reservations   *reservationTable
	// generations has the last known generation of each Function's route.
	generations sync.Map
	// unstoredKeys holds the generated API keys that are not in a Secret yet. If every attempt to write a Secret generated
	// a new key, the resulting route update would trigger the next attempt without backoff.
	unstoredKeys sync.Map
}

var errStaleCache = errors.New("the cached FunctionRoute is stale")

// NewPublisher returns a Publisher, and adds a controller to mgr that keeps the gateway endpoints of Services current.
func NewPublisher(mgr manager.Manager, options Options) (*Publisher, error) {
	if !options.Loopback {
		if err := addEndpointMirror(mgr, options.Enqueue); err != nil {
			return nil, fmt.Errorf("add the gateway endpoints controller: %w", err)
		}
	}
	return &Publisher{
		Options:      options,
		cachedReader: mgr.GetClient(),
		liveReader:   mgr.GetAPIReader(),
		writer:       apply.NewWriter(mgr.GetClient(), mgr.GetAPIReader()),
	}, nil
}

// Publish implements function.Publisher. An error in one object does not block the others. In particular, the route is
// still written, so that a revoked key or a stricter rule takes effect.
func (p *Publisher) Publish(ctx context.Context, placement driver.Placement, r publish.Routing) (publish.Result, error) {
	secret, secretErr := p.readEndpointSecret(ctx, placement, r)
	service, serviceErr := p.getOrCreateService(ctx, placement, r)
	publicRoute, authErr := p.buildPublicRoute(ctx, placement, r, secret.keys)
	if err := driver.SelectError(secretErr, authErr); driver.IsTransient(err) {
		return publish.Result{}, err // The keys are unknown after a failed read, so the stored route is left unchanged.
	}

	route := buildFunctionRoute(placement, r, publicRoute)
	route.Spec.Internal.TokenHash = p.hashCredential(placement, p.deriveInvokeToken(placement))
	var result publish.Result
	if service != nil {
		route.Spec.Internal.ClusterIPs = service.Spec.ClusterIPs
		route.Spec.Internal.Direct = canBypassGateway(placement, r)
		result.InternalURL = p.ClusterDomain.FormatServiceURL(placement.Function)
		if err := p.allowDrainingNamespaces(ctx, route); err != nil {
			return publish.Result{}, err
		}
	}
	conflicts, err := p.writeRoute(ctx, placement.Function, route)
	if err != nil {
		return publish.Result{}, err
	}
	result.Generation = route.Generation
	addressErr := p.setURLs(placement, r, route.Spec.Public, &result)

	if service != nil {
		serviceErr = p.updateServiceEndpoints(ctx, placement, r, service, &result)
	}
	if secretErr == nil {
		result.EndpointSecretName = secret.name
		secretErr = p.writeEndpointSecret(ctx, placement, r, secret, result.URL)
	}
	return result, driver.SelectError(secretErr, serviceErr, authErr, newConflictError(conflicts), addressErr)
}

// DeleteState implements function.Publisher.
func (p *Publisher) DeleteState(function types.NamespacedName) {
	p.generations.Delete(function)
	p.unstoredKeys.Delete(function)
	p.reservationsMu.Lock()
	defer p.reservationsMu.Unlock()
	if p.reservations != nil {
		p.enqueueFunctions(p.reservations.commitReservations(function, nil, nil))
	}
}

// writeRoute stores route without the match rules that conflict with another Function, and returns the conflicts.
func (p *Publisher) writeRoute(ctx context.Context, function types.NamespacedName, route *routing.FunctionRoute) ([]conflict, error) {
	reservations, err := p.loadReservations(ctx)
	if err != nil {
		return nil, err
	}
	var conflicts []conflict
	if route.Spec.Public != nil {
		conflicts = reservations.reserveAddresses(function, route.Spec.Public)
	}
	if err := p.writer.Ensure(ctx, route); err != nil {
		return nil, err
	}
	if err := p.checkCacheFreshness(ctx, function, route); err != nil {
		return nil, err
	}
	p.enqueueFunctions(reservations.commitReservations(function, route.Spec.Public, conflicts))
	return conflicts, nil
}

// checkCacheFreshness returns errStaleCache if route matches a stale cache entry but not the stored FunctionRoute,
// which happens when a change is quickly reverted. The caller would otherwise delete a revision that the gateways still
// route to.
func (p *Publisher) checkCacheFreshness(ctx context.Context, function types.NamespacedName, route *routing.FunctionRoute) error {
	lastGeneration, _ := p.generations.Load(function)
	if lastGeneration, _ := lastGeneration.(int64); lastGeneration > route.Generation {
		var storedRoute routing.FunctionRoute
		if err := p.liveReader.Get(ctx, function, &storedRoute); err != nil {
			return fmt.Errorf("read the route: %w", err)
		}
		if storedRoute.Generation != route.Generation {
			return errStaleCache
		}
	}
	p.generations.Store(function, route.Generation)
	return nil
}

// loadReservations reads the stored match rules on first use, which is after the previous leader's last write.
func (p *Publisher) loadReservations(ctx context.Context) (*reservationTable, error) {
	p.reservationsMu.Lock()
	defer p.reservationsMu.Unlock()
	if p.reservations != nil {
		return p.reservations, nil
	}
	var routes routing.FunctionRouteList
	if err := p.liveReader.List(ctx, &routes); err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	// Routes that were restored from different backups may overlap. The oldest route takes precedence.
	slices.SortStableFunc(routes.Items, func(a, b routing.FunctionRoute) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	p.reservations = newReservationTable()
	for _, route := range routes.Items {
		if route.Spec.Public != nil {
			p.reservations.reserveAddresses(client.ObjectKeyFromObject(&route), route.Spec.Public)
		}
	}
	return p.reservations, nil
}

func (p *Publisher) enqueueFunctions(functions []types.NamespacedName) {
	for _, function := range functions {
		p.Enqueue(function)
	}
}

func newConflictError(conflicts []conflict) error {
	if len(conflicts) == 0 {
		return nil
	}
	firstConflict := conflicts[0]
	return driver.Blocked(driver.ReasonRouteConflict, "the Function %q owns the address %s%s; change spec.http.path or spec.http.methods on one of them",
		firstConflict.owner.Name, firstConflict.match.Host, firstConflict.match.Path)
}
