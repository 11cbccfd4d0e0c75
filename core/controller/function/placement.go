package function

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// errServerlessPending indicates that the status.observedGeneration of a Serverless is outdated. The status update
// enqueues its Functions.
var errServerlessPending = errors.New("its current generation is not reconciled yet")

// backendPlacement is a placement with its backend, and the Function's spec as resolved for it.
type backendPlacement struct {
	Backend
	driver.Placement
	spec driver.Spec
}

// resolveDesiredPlacement returns the placement that the spec of fn selects, or an error if that placement cannot run
// fn.
func (r *Reconciler) resolveDesiredPlacement(ctx context.Context, fn *v1alpha2.Function) (backendPlacement, error) {
	serverless, err := placement.SelectServerless(ctx, r.client, fn.Namespace, fn.Spec.ServerlessName)
	if err != nil {
		return backendPlacement{}, err
	}
	if !serverless.DeletionTimestamp.IsZero() && serverless.Name != fn.Status.ServerlessName {
		return backendPlacement{}, driver.Blocked("ServerlessDeleting", "Serverless %q is being deleted", serverless.Name)
	}
	resolvedPlacement, specErrs, err := r.resolvePlacement(ctx, fn, serverless, "")
	if err != nil {
		return backendPlacement{}, err
	}
	if len(specErrs) > 0 {
		return backendPlacement{}, driver.Stalled("InvalidFunctionSpec", "%w", specErrs.ToAggregate())
	}
	if unsupportedErrs := resolvedPlacement.Info.Validate(resolvedPlacement.spec); len(unsupportedErrs) > 0 {
		return backendPlacement{}, driver.Stalled("Unsupported", "%w; %s", unsupportedErrs.ToAggregate(), describeAlternatives(r.Backends, resolvedPlacement.spec))
	}
	return resolvedPlacement, nil
}

// resolveRecordedPlacement resolves recordedPlacement, which comes from the status of fn. It ignores validation errors
// in the spec, because only stored revisions run on that placement.
func (r *Reconciler) resolveRecordedPlacement(ctx context.Context, fn *v1alpha2.Function, recordedPlacement v1alpha2.PlacementStatus) (backendPlacement, error) {
	serverless, err := placement.GetServerless(ctx, r.client, recordedPlacement.ServerlessName)
	if err != nil {
		return backendPlacement{}, err
	}
	resolvedPlacement, _, err := r.resolvePlacement(ctx, fn, serverless, recordedPlacement.Driver)
	return resolvedPlacement, err
}

// resolvePlacement resolves fn under serverless. An empty driverName selects the driver of serverless.
func (r *Reconciler) resolvePlacement(
	ctx context.Context, fn *v1alpha2.Function, serverless *v1alpha1.Serverless, driverName string,
) (backendPlacement, field.ErrorList, error) {
	if serverless.Status.ObservedGeneration != serverless.Generation {
		return backendPlacement{}, nil, driver.InProgress("ServerlessPending", "Serverless %q: %w", serverless.Name, errServerlessPending)
	}
	assignedIDs, err := placement.GetAssignedIDs(ctx, r.client, fn.Namespace)
	if err != nil {
		return backendPlacement{}, nil, err
	}
	settings, _ := resolve.Settings(serverless) // The Serverless reports its own errors.
	settings.Driver = cmp.Or(driverName, settings.Driver)
	spec, specErrs := resolve.Function(fn, settings)
	resolvedPlacement, err := r.newPlacement(fn, settings.Driver)
	resolvedPlacement.spec, resolvedPlacement.Scale, resolvedPlacement.Settings, resolvedPlacement.AssignedIDs = spec, spec.Scale, settings, assignedIDs
	return resolvedPlacement, specErrs, err
}

// newPlacement returns a placement without settings, which is enough for Driver.Delete.
func (r *Reconciler) newPlacement(fn *v1alpha2.Function, driverName string) (backendPlacement, error) {
	index := slices.IndexFunc(r.Backends, func(b Backend) bool { return b.Info.Name == driverName })
	if index < 0 {
		return backendPlacement{}, driver.Stalled("DriverUnavailable", "this installation has no %s driver", driverName)
	}
	owner := metav1.NewControllerRef(fn, v1alpha2.GroupVersion.WithKind(v1alpha2.FunctionKind))
	resolvedPlacement := backendPlacement{Backend: r.Backends[index], Function: client.ObjectKeyFromObject(fn), Owner: *owner, Labels: fn.Labels}
	return resolvedPlacement, r.kindWatcher.requireKinds(resolvedPlacement.Info)
}

// describeAlternatives returns a message that lists the drivers in backends that accept spec.
func describeAlternatives(backends []Backend, spec driver.Spec) string {
	var names []string
	for _, backend := range backends {
		spec.Settings.Driver = backend.Info.Name
		if len(backend.Info.Validate(spec)) == 0 {
			names = append(names, spec.Settings.Driver)
		}
	}
	if len(names) == 0 {
		return "no driver of this installation can run the Function as it is"
	}
	return "drivers that can: " + strings.Join(names, ", ")
}
