package function_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/envconfig"
	"github.com/polyfn/polyfn/core/controller/function"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/enqueue"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/revisionstore"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/model/eventsource"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fakeState fakes every dependency except the API server, so that tests can hold the reconciler in states that are
// short-lived with real backends.
type fakeState struct {
	mu sync.Mutex
	// runningRevisions maps "driver/function/revision" to the timeout that its replicas were configured with.
	runningRevisions map[string]int32
	// routes maps each Function name to its upstream URLs.
	routes       map[string][]string
	publishCount int
	// assignedIDs is the Placement.AssignedIDs of the last Apply call.
	assignedIDs *driver.AssignedIDs

	notReady, rolloutIncomplete, notAcknowledged bool
	kinds                                        []client.Object
}

type fakeDriver struct {
	*fakeState
	name string
}

func (d fakeDriver) Apply(_ context.Context, p driver.Placement, liveRevisions []driver.Revision) (driver.Observed, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.assignedIDs = p.AssignedIDs
	prefix := d.name + "/" + p.Function.Name + "/"
	observedState := driver.Observed{Revisions: map[string]driver.RevisionState{}}
	for _, r := range liveRevisions {
		if _, exists := d.runningRevisions[prefix+r.ID]; !exists || r.Update == driver.UpdateAllowed {
			d.runningRevisions[prefix+r.ID] = p.Settings.Runtime.DefaultTimeoutSeconds
		}
		isRouted := slices.Contains(d.routes[p.Function.Name], prefix+r.ID)
		observedState.Revisions[r.ID] = driver.RevisionState{Ready: isRouted || !d.notReady, RolloutComplete: !d.rolloutIncomplete, Upstream: driver.Upstream{URL: prefix + r.ID}}
	}
	maps.DeleteFunc(d.runningRevisions, func(key string, _ int32) bool {
		id, hasPrefix := strings.CutPrefix(key, prefix)
		return hasPrefix && !slices.ContainsFunc(liveRevisions, func(r driver.Revision) bool { return r.ID == id })
	})
	return observedState, nil
}

func (d fakeDriver) Delete(ctx context.Context, p driver.Placement) (bool, error) {
	_, err := d.Apply(ctx, p, nil)
	return true, err
}

func (state *fakeState) Publish(_ context.Context, p driver.Placement, r publish.Routing) (publish.Result, error) {
	state.mu.Lock()
	defer state.mu.Unlock()
	state.publishCount++
	state.routes[p.Function.Name] = nil
	for _, target := range r.Traffic {
		state.routes[p.Function.Name] = append(state.routes[p.Function.Name], target.State.Upstream.URL)
	}
	return publish.Result{Generation: 1}, nil
}

func (state *fakeState) IsAcknowledged(types.NamespacedName, int64) bool {
	state.mu.Lock()
	defer state.mu.Unlock()
	return !state.notAcknowledged
}

func (*fakeState) IsDrained(types.NamespacedName, string) bool            { return true }
func (*fakeState) DeleteState(types.NamespacedName)                       {}
func (*fakeState) Track(driver.Driver, driver.Placement, driver.Observed) {}

func (*fakeState) Schedule(context.Context, driver.Placement, eventsource.ScheduleSpec) ([]v1alpha2.ScheduleStatus, error) {
	return nil, nil
}

func (*fakeState) Subscribe(context.Context, driver.Placement, eventsource.Subscriptions) error {
	return nil
}

func (*fakeState) ResolveSource(context.Context, driver.Placement, driver.Template, driver.Origin) (driver.Origin, error) {
	return driver.Origin{}, nil
}

func (*fakeState) Package(context.Context, driver.Placement, driver.Template, driver.Artifact) (driver.Artifact, error) {
	return driver.Artifact{Image: "image"}, nil
}

type fixture struct {
	*fakeState
	t              *testing.T
	adminClient    client.Client
	namespace      string
	enqueuer       *enqueue.Enqueuer
	writes         *apiserver.Writes
	stopController func()
}

// newFixture creates a namespace, a Serverless of the same name, and a controller limited to them.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, adminClient: apiserver.NewAdminClient(t), namespace: apiserver.CreateNamespace(t), fakeState: &fakeState{runningRevisions: map[string]int32{}, routes: map[string][]string{}}}
	require.NoError(t, f.adminClient.Create(t.Context(), &v1alpha1.Serverless{Namespace: meta.SystemNamespace, Name: f.namespace}))
	f.updateServerless(func(*v1alpha1.ServerlessSpec) {})
	f.startController()
	return f
}

func (f *fixture) startController() {
	restConfig, writes := apiserver.CountWrites(apiserver.GetControlPlane(f.t).ConfigFor("polyfn-controller"))
	options := apply.CacheOptions(&corev1.Namespace{}, &v1alpha1.Serverless{})
	options.ByObject[&v1alpha2.Function{}] = cache.ByObject{Label: labels.Everything(), Field: fields.OneTermEqualSelector("metadata.namespace", f.namespace)}
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme: scheme.New(), Cache: options, NewCache: apply.NewCache,
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(f.t, err)
	f.enqueuer, f.writes = &enqueue.Enqueuer{}, writes
	objects := refcache.NewCache(mgr.GetAPIReader(), metadata.NewForConfigOrDie(restConfig))
	require.NoError(f.t, mgr.Add(objects))
	backends := []function.Backend{
		{Info: driver.Info{Name: "kyma", Kinds: f.kinds, Supported: []driver.Feature{driver.PodLabels, driver.SecretEnvFrom}}, Driver: fakeDriver{f.fakeState, "kyma"}, Packager: f.fakeState},
		{Info: driver.Info{Name: "oci", Kinds: f.kinds}, Driver: fakeDriver{f.fakeState, "oci"}, Packager: f.fakeState},
	}
	require.NoError(f.t, function.Setup(mgr, function.Options{
		Backends:  backends,
		Revisions: revisionstore.New(mgr.GetClient(), apply.NewWriter(mgr.GetClient(), mgr.GetAPIReader())),
		EnvReader: envconfig.NewReader(objects.NewReader(f.enqueuer.Enqueue), []byte("key")),
		Publisher: f.fakeState, Scheduler: f.fakeState, Subscriber: f.fakeState, Gateways: f.fakeState, Autoscaler: f.fakeState, Enqueuer: f.enqueuer,
	}))
	ctx, cancel := context.WithCancel(f.t.Context())
	var managerGroup sync.WaitGroup
	managerGroup.Go(func() { assert.NoError(f.t, mgr.Start(ctx)) })
	f.stopController = func() { cancel(); managerGroup.Wait() }
	f.t.Cleanup(f.stopController)
}

func (f *fixture) updateServerless(mutate func(*v1alpha1.ServerlessSpec)) {
	var serverless v1alpha1.Serverless
	require.NoError(f.t, f.adminClient.Get(f.t.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: f.namespace}, &serverless))
	mutate(&serverless.Spec)
	require.NoError(f.t, f.adminClient.Update(f.t.Context(), &serverless))
	serverless.Status.ObservedGeneration = serverless.Generation
	require.NoError(f.t, f.adminClient.Status().Update(f.t.Context(), &serverless))
}

func (f *fixture) getFunctionKey(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: f.namespace, Name: name}
}

func (f *fixture) createFunction(name, source string) {
	require.NoError(f.t, f.adminClient.Create(f.t.Context(), &v1alpha2.Function{
		Namespace: f.namespace, Name: name,
		Spec: v1alpha2.FunctionSpec{
			ServerlessName: f.namespace, Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: source}},
		},
	}))
}

func (f *fixture) updateFunction(name string, mutate func(*v1alpha2.FunctionSpec)) {
	require.NoError(f.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var fn v1alpha2.Function
		require.NoError(f.t, f.adminClient.Get(f.t.Context(), f.getFunctionKey(name), &fn))
		mutate(&fn.Spec)
		return f.adminClient.Update(f.t.Context(), &fn)
	}))
}

func withSource(text string) func(*v1alpha2.FunctionSpec) {
	return func(s *v1alpha2.FunctionSpec) { s.Source.Inline.Source = text }
}

// waitForReason returns the status and its Ready condition, once that condition has reason.
func (f *fixture) waitForReason(name, reason string) (status v1alpha2.FunctionStatus, readyCondition metav1.Condition) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		var fn v1alpha2.Function
		require.NoError(t, f.adminClient.Get(f.t.Context(), f.getFunctionKey(name), &fn))
		condition := apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionReady)
		require.NotNil(t, condition)
		require.Equal(t, fn.Generation, condition.ObservedGeneration)
		require.Equal(t, reason, condition.Reason, condition.Message)
		status, readyCondition = fn.Status, *condition
	})
	return status, readyCondition
}

// mutateState calls mutate on the fake state and enqueues every Function.
func (f *fixture) mutateState(mutate func(*fakeState)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	mutate(f.fakeState)
	for name := range f.routes {
		f.enqueuer.Enqueue(f.getFunctionKey(name))
	}
}

func (f *fixture) waitForState(check func(*assert.CollectT, *fakeState)) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		f.mu.Lock()
		defer f.mu.Unlock()
		check(t, f.fakeState)
	})
}

// runReconciles waits for three more reconciliations, so that a test can assert that they change nothing.
func (f *fixture) runReconciles() {
	for range 3 {
		var previousCount int
		f.mutateState(func(state *fakeState) { previousCount = state.publishCount })
		f.waitForState(func(t *assert.CollectT, state *fakeState) { assert.Greater(t, state.publishCount, previousCount) })
	}
}

func (f *fixture) assertRouteAndRunning(name string, expectedUpstream string, expectedRevisions ...string) {
	f.t.Helper()
	f.runReconciles()
	f.waitForState(func(t *assert.CollectT, state *fakeState) {
		assert.Equal(t, []string{expectedUpstream}, state.routes[name])
		assert.ElementsMatch(t, expectedRevisions, slices.Collect(maps.Keys(state.runningRevisions)))
	})
}
