// Package kyma runs each live revision as a Deployment in its Function's namespace.
package kyma

import (
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/kube/refcache"
)

// Name is the value of a Serverless's spec.driver that selects this driver.
const Name = "kyma"

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list

// Options holds the dependencies of a Driver.
type Options struct {
	// Client may read from a cache of managed objects. APIReader must read from the API server.
	Client    client.Client
	APIReader client.Reader
	// Accounts enqueues a Function when the ServiceAccount that it references changes.
	Accounts *refcache.Reader
	// Prewarmer reduces the cold start latency of autoscaled revisions.
	Prewarmer Prewarmer
}

// Prewarmer lets a revision serve requests before Kubernetes reports any of its pods as ready.
type Prewarmer interface {
	// Prepare requests warm pods for liveRevisions. It returns a status note for each revision that cannot use a warm
	// pod.
	Prepare(ctx context.Context, p driver.Placement, liveRevisions []driver.Revision, o driver.Observed) (notes []string, err error)
	// AddReadinessEnv adds to pod the environment variables that it needs to send a readiness notification.
	AddReadinessEnv(pod *corev1.PodTemplateSpec)
	// ServeFromWarmPod serves revision from a warm pod until one of its own pods is ready. It returns without
	// waiting for the load to finish.
	ServeFromWarmPod(ctx context.Context, function types.NamespacedName, revision string)
	driver.StateCleaner
}

// Driver implements driver.Driver and driver.Scaler.
type Driver struct {
	Options
	writer *apply.Writer

	mu     sync.Mutex
	counts map[types.NamespacedName]*replicaCounts
}

// New returns a Driver.
func New(options Options) *Driver {
	return &Driver{
		Options: options,
		writer:  apply.NewWriter(options.Client, options.APIReader),
		counts:  map[types.NamespacedName]*replicaCounts{},
	}
}

// Apply implements driver.Driver.
func (d *Driver) Apply(ctx context.Context, p driver.Placement, liveRevisions []driver.Revision) (driver.Observed, error) {
	counts := d.getReplicaCounts(p.Function)
	counts.Lock()
	defer counts.Unlock()

	var deployments appsv1.DeploymentList
	if err := d.writer.List(ctx, p, &deployments); err != nil {
		return driver.Observed{}, err
	}
	pods, err := d.listPodsByRevision(ctx, p)
	if err != nil {
		return driver.Observed{}, err
	}

	observed := driver.Observed{Revisions: map[string]driver.RevisionState{}}
	var allowedRevisions []driver.Revision
	for _, r := range liveRevisions {
		w := workload{scale: p.Scale, revision: r, pods: pods[r.ID], siblings: deployments.Items}
		if w.replicas, err = d.computeReplicas(ctx, p, r, counts, deployments.Items); err != nil {
			return driver.Observed{}, err
		}
		if err := d.ensureWorkload(ctx, p, &w); err != nil {
			return driver.Observed{}, err
		}
		if !w.isForbidden {
			allowedRevisions = append(allowedRevisions, r)
		}
		w.reportState(&observed)
	}
	counts.recordDesiredReplicas(p.Scale, observed)

	_, err = d.writer.Prune(ctx, p, &appsv1.DeploymentList{}, func(deployment client.Object) bool {
		return slices.ContainsFunc(allowedRevisions, func(r driver.Revision) bool { return deployment.GetName() == getDeploymentName(p.Function, r.ID) })
	})
	if err != nil {
		return driver.Observed{}, err
	}
	notes, err := d.Prewarmer.Prepare(ctx, p, allowedRevisions, observed)
	observed.Notes = append(observed.Notes, notes...)
	return observed, err
}

// Delete implements driver.Driver. Terminating pods drain their own in-flight requests.
func (d *Driver) Delete(ctx context.Context, p driver.Placement) (isDeleted bool, err error) {
	d.DeleteState(p.Function)
	remainingCount, err := d.writer.Prune(ctx, p, &appsv1.DeploymentList{}, nil)
	return err == nil && remainingCount == 0, err
}

// DeleteState implements driver.StateCleaner.
func (d *Driver) DeleteState(function types.NamespacedName) {
	d.Accounts.DeleteState(function)
	d.Prewarmer.DeleteState(function)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.counts, function)
}

// listPodsByRevision returns the pods of p.Function by revision ID. It selects on podspec.LabelUID to exclude the pods
// of a deleted Function with the same name.
func (d *Driver) listPodsByRevision(ctx context.Context, p driver.Placement) (map[string][]*corev1.Pod, error) {
	var list corev1.PodList
	err := d.Client.List(ctx, &list, client.InNamespace(p.Function.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels{meta.LabelFunction: p.Function.Name, podspec.LabelUID: string(p.Owner.UID)})
	pods := map[string][]*corev1.Pod{}
	for i := range list.Items {
		revision := list.Items[i].Labels[meta.LabelRevision]
		pods[revision] = append(pods[revision], &list.Items[i])
	}
	return pods, err
}
