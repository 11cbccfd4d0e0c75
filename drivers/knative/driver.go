// Package knative runs each live revision as a cluster-local Knative Service, which Knative autoscales.
package knative

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/serving/pkg/apis/serving"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/account"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/kube/refcache"
)

// Name is the value of a Serverless's spec.driver that selects this driver.
const Name = "knative"

// rejectionRetryInterval is the retry interval after Knative's webhook rejects a Service. A retry is needed because the
// controller does not watch Knative's configuration.
const rejectionRetryInterval = 15 * time.Second

// +kubebuilder:rbac:groups=serving.knative.dev,resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// Driver implements driver.Driver.
type Driver struct {
	// Client may read from a cache of managed objects.
	Client client.Reader
	Writer *apply.Writer
	// Reader enqueues a Function when the ServiceAccount that it references changes.
	Reader *refcache.Reader
}

// Apply implements driver.Driver.
func (d *Driver) Apply(ctx context.Context, p driver.Placement, liveRevisions []driver.Revision) (driver.Observed, error) {
	observed := driver.Observed{Revisions: map[string]driver.RevisionState{}}
	var desiredNames []string
	for _, r := range liveRevisions {
		if p.Scale.Max == 0 { // Knative interprets a max-scale of 0 as unlimited.
			observed.Revisions[r.ID] = driver.RevisionState{Ready: true, RolloutComplete: true}
			continue
		}
		service := buildService(p, r)
		err := d.ensureService(ctx, p, r, service)
		if apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			err = driver.Blocked("KnativeRefused", "%w", err).WithRetryAfter(rejectionRetryInterval)
		}
		applyError, isClassified := driver.AsClassified(err)
		if err != nil && !isClassified {
			return driver.Observed{}, err
		}
		if account.IsNotAllowed(err) {
			observed.Revisions[r.ID] = driver.RevisionState{Cause: err}
			continue
		}
		desiredNames = append(desiredNames, service.Name)
		state, err := d.observeRevision(ctx, p, r, service)
		if err != nil {
			return driver.Observed{}, err
		}
		if state.Ready && isIngressPending(ctx, service, state.Upstream.URL) {
			state.Ready, state.RolloutComplete, observed.RecheckAfter = false, false, probeInterval
			state.Cause = driver.InProgress(reasonWaiting, "waiting for the ingress to route Knative Service %s", service.Name)
		}
		if isClassified {
			state.RolloutComplete, state.Cause, observed.RecheckAfter = false, applyError, applyError.RetryAfter
		}
		observed.Revisions[r.ID] = state
	}
	_, err := d.Writer.Prune(ctx, p, &servingv1.ServiceList{}, func(service client.Object) bool { return slices.Contains(desiredNames, service.GetName()) })
	return observed, err
}

// ensureService creates or updates service, as r.Update allows, and overwrites it with the stored object if one
// exists, even if the update is rejected.
func (d *Driver) ensureService(ctx context.Context, p driver.Placement, r driver.Revision, service *servingv1.Service) error {
	if err := account.Ensure(ctx, d.Writer, d.Reader, p, r.Template); err != nil {
		return err
	}
	desiredService := service.DeepCopy()
	found, err := d.Writer.Get(ctx, service)
	switch {
	case err != nil || found && r.Update != driver.UpdateAllowed:
		return err
	case r.Update == driver.UpdateBlocked:
		return driver.InProgress(reasonWaiting, "waiting for the Secrets and ConfigMaps that revision %s references", r.ID)
	}
	if err := d.Writer.Ensure(ctx, desiredService); err != nil {
		return err
	}
	*service = *desiredService
	return nil
}

func (d *Driver) observeRevision(ctx context.Context, p driver.Placement, r driver.Revision, service *servingv1.Service) (driver.RevisionState, error) {
	var pods corev1.PodList
	err := d.Client.List(ctx, &pods, client.InNamespace(p.Function.Namespace), client.UnsafeDisableDeepCopy, client.MatchingLabels{
		meta.LabelFunction: p.Function.Name, podspec.LabelUID: string(p.Owner.UID), serving.ServiceLabelKey: service.Name,
	})
	return computeRevisionState(service, pods.Items, r), err
}

// Delete implements driver.Driver. Knative drains the in-flight requests of a terminating pod.
func (d *Driver) Delete(ctx context.Context, p driver.Placement) (isDeleted bool, err error) {
	remainingCount, err := d.Writer.Prune(ctx, p, &servingv1.ServiceList{}, nil)
	return err == nil && remainingCount == 0, err
}
