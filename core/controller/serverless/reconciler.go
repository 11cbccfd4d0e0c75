// Package serverless reconciles Serverless resources. It looks up cluster state, such as discovered endpoints and the
// registry's address, and records it in the status, from which package resolve reads it.
package serverless

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses,verbs=get;list;watch
// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses/status,verbs=update
// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses,verbs=patch,namespace=polyfn-system
// +kubebuilder:rbac:groups=operator.kyma-project.io,resources=serverlesses/finalizers,verbs=update,namespace=polyfn-system

// Exposer provides the address of public URLs.
type Exposer interface {
	// Expose applies the objects for spec.exposure. address is valid even with an error. A nonzero recheckAfter is the
	// delay after which Expose must be called again.
	Expose(ctx context.Context, serverless *v1alpha1.Serverless) (address v1alpha1.ExposureStatus, recheckAfter time.Duration, err error)
	// Prune deletes the objects that no Serverless uses.
	Prune(ctx context.Context) error
	// Watch adds the watches that Expose and Prune depend on.
	Watch(*builder.Builder) *builder.Builder
}

// Options are the reconciler's dependencies.
type Options struct {
	// Drivers are the drivers enabled in this controller.
	Drivers    []driver.Info
	Exposer    Exposer
	References *refcache.Cache
	// Dependents are the kinds other than Function that block the deletion of a Serverless.
	Dependents []driver.Dependent
	// ClusterDomain is the suffix of the host names of Services.
	ClusterDomain driver.ClusterDomain
	// InCluster is false under polyfn dev, which has no Deployments and no registry.
	InCluster bool
}

type reconciler struct {
	Options

	client   client.Client
	secrets  *refcache.Reader
	services *serviceWatcher
	nodes    *nodeLister
	// istioClient is uncached, because Istio's CRDs can be installed or deleted at any time.
	istioClient client.Client
	istioWriter *apply.Writer
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	result, err := r.reconcileServerless(ctx, request)
	if apierrors.IsConflict(err) {
		// The cache is stale, and the predicates may filter out the event that updates it.
		return reconcile.Result{RequeueAfter: time.Second / 10}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (r *reconciler) reconcileServerless(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var serverless v1alpha1.Serverless
	if err := r.client.Get(ctx, request.NamespacedName, &serverless); apierrors.IsNotFound(err) {
		r.secrets.DeleteState(request.NamespacedName)
		r.services.updateWatches(ctx, request.NamespacedName, nil)
		return reconcile.Result{}, r.Exposer.Prune(ctx)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	previousStatus := serverless.Status.DeepCopy()
	if serverless.Namespace != meta.SystemNamespace {
		reportUnserved(&serverless)
		return reconcile.Result{}, r.writeStatus(ctx, &serverless, previousStatus)
	}

	functionCount, dependentNames, err := r.listDependents(ctx, serverless.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if deleted, err := r.reconcileFinalizer(ctx, &serverless, len(dependentNames) > 0); deleted || err != nil {
		return reconcile.Result{}, err
	}
	report := r.computeStatus(ctx, &serverless)
	report.recordDependents(functionCount, dependentNames)
	report.summarizeConditions()
	if err := r.writeStatus(ctx, &serverless, previousStatus); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: report.recheckAfter}, errors.Join(report.transientErr, r.Exposer.Prune(ctx))
}

// computeStatus updates serverless.Status. If a step fails, its fields keep their last valid values, so that the error
// does not change a running Function.
func (r *reconciler) computeStatus(ctx context.Context, serverless *v1alpha1.Serverless) *statusReport {
	report := &statusReport{serverless: serverless}
	status := &serverless.Status
	status.Served = metav1.ConditionTrue

	caBundleErr := r.resolveCABundle(ctx, serverless)
	settings, fieldErrors := resolve.Settings(serverless)
	fieldErrors = append(fieldErrors, validateAliases(&serverless.Spec)...)
	status.Driver = settings.Driver
	status.Notes = buildNotes(&serverless.Spec, settings)

	err := errors.Join(r.resolveEndpoints(ctx, serverless), caBundleErr)
	if r.InCluster {
		err = errors.Join(err, r.updateNodeStatus(ctx, report, settings.Runtime.Pods))
	}
	if len(fieldErrors) > 0 {
		err = errors.Join(driver.Stalled("ConfigurationErr", "%w", fieldErrors.ToAggregate()), err)
	}
	report.recordResult(v1alpha1.ConditionConfigured, "The settings are applied.", err)
	report.recordResult(v1alpha1.ConditionDriverReady, "The "+settings.Driver+" driver's dependencies are installed.", r.checkDriver(ctx, settings.Driver))

	address, recheckAfter, err := r.Exposer.Expose(ctx, serverless)
	status.Exposure = address
	report.requestRecheck(recheckAfter)
	report.recordResult(v1alpha1.ConditionExposed, "Public URLs have an address.", err)

	if r.InCluster {
		report.recordResult(v1alpha1.ConditionRegistryReady, "The image registry is available.", r.reconcileRegistry(ctx, report, settings.Registry))
		report.recordResult(v1alpha1.ConditionInstalled, "All components are available.", r.checkComponents(ctx, status))
	}
	return report
}

func (r *reconciler) writeStatus(ctx context.Context, serverless *v1alpha1.Serverless, previousStatus *v1alpha1.ServerlessStatus) error {
	serverless.Status.ObservedGeneration = serverless.Generation
	if equality.Semantic.DeepEqual(previousStatus, &serverless.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, serverless); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	log.FromContext(ctx).V(1).Info("Wrote the status", "state", serverless.Status.State)
	return nil
}
