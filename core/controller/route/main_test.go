package route_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// newManager returns a manager with the controller's cache and RBAC rules, and a function that starts it.
func newManager(t *testing.T) (mgr manager.Manager, writes *apiserver.Writes, startManager func()) {
	t.Helper()
	restConfig, writes := apiserver.CountWrites(apiserver.GetControlPlane(t).ConfigFor("polyfn-controller"))
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme:     scheme.New(),
		Cache:      apply.CacheOptions(&v1alpha1.Serverless{}, &routing.FunctionRoute{}),
		NewCache:   apply.NewCache,
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	return mgr, writes, func() {
		var managerGroup sync.WaitGroup
		managerGroup.Go(func() { assert.NoError(t, mgr.Start(t.Context())) })
		t.Cleanup(managerGroup.Wait)
		require.True(t, mgr.GetCache().WaitForCacheSync(t.Context()))
	}
}

// fakeGateways acknowledges every route unless isLagging is true.
type fakeGateways struct{ isLagging atomic.Bool }

func (f *fakeGateways) IsAcknowledged(types.NamespacedName, int64) bool { return !f.isLagging.Load() }
func (f *fakeGateways) IsDrained(types.NamespacedName, string) bool     { return true }

// fixture is a namespace and a Publisher that writes to it.
type fixture struct {
	t                 *testing.T
	adminClient       client.Client
	namespace         string
	identity          identity.Identity
	loopback          bool
	gateways          fakeGateways
	enqueuedFunctions sync.Map

	publisher    *route.Publisher
	cachedReader client.Reader
	writes       *apiserver.Writes
}

func newFixture(t *testing.T, options ...func(*fixture)) *fixture {
	t.Helper()
	s := &fixture{t: t, adminClient: apiserver.NewAdminClient(t, gatewayv1.Install), namespace: apiserver.CreateNamespace(t), identity: identity.New()}
	for _, option := range options {
		option(s)
	}
	s.restartPublisher()
	return s
}

// restartPublisher simulates a controller restart, which discards all in-memory state.
func (s *fixture) restartPublisher() {
	mgr, writes, startManager := newManager(s.t)
	enqueue := func(function types.NamespacedName) { s.enqueuedFunctions.Store(function.Name, true) }
	secrets := refcache.NewCache(mgr.GetAPIReader(), metadata.NewForConfigOrDie(mgr.GetConfig()))
	require.NoError(s.t, mgr.Add(secrets))
	publisher, err := route.NewPublisher(mgr, route.Options{
		Identity: s.identity, Secrets: secrets.NewReader(enqueue), Gateways: &s.gateways, Enqueue: enqueue, Loopback: s.loopback, ClusterDomain: "corp.example",
	})
	require.NoError(s.t, err)
	s.publisher, s.cachedReader, s.writes = publisher, mgr.GetClient(), writes
	startManager()
}

func (s *fixture) wasEnqueued(name string) bool {
	_, found := s.enqueuedFunctions.LoadAndDelete(name)
	return found
}

func (s *fixture) newObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

// testFunction holds the arguments of Publish for a Function with one ready revision.
type testFunction struct {
	*fixture
	driver.Placement
	publish.Routing
}

func (s *fixture) newFunction(name string, http *v1alpha2.HTTP) *testFunction {
	if http != nil && http.Auth == nil {
		http.Auth = &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}
	}
	return &testFunction{
		fixture:  s,
		Function: types.NamespacedName{Namespace: s.namespace, Name: name},
		Owner: metav1.OwnerReference{
			APIVersion: v1alpha2.GroupVersion.String(), Kind: "Function", Name: name, UID: types.UID("uid-" + name), Controller: new(true),
		},
		Scale: driver.Scale{Min: 1, Max: 1},
		Settings: driver.Settings{
			Name:     "default",
			Exposure: v1alpha1.Exposure{Host: "fn.example.com"},
			Address:  v1alpha1.ExposureStatus{URL: "https://fn.example.com", ListenerPort: 8199},
		},
		Triggers: driver.Triggers{HTTP: http}, Traffic: []publish.Target{newTarget("aaa", 100)},
	}
}

func newTarget(revision string, percent int32) publish.Target {
	return publish.Target{
		Revision: revision, Percent: percent, Timeout: 30 * time.Second, MaxBodyBytes: 1 << 20,
		State: driver.RevisionState{Ready: true, Upstream: driver.Upstream{PodPort: 8080}},
	}
}

func (f *testFunction) publishOnce() (publish.Result, error) {
	return f.publisher.Publish(f.t.Context(), f.Placement, f.Routing)
}

// publishWithRetry retries transient errors, as the reconciler does, and returns the reason of any other error.
func (f *testFunction) publishWithRetry() (result publish.Result, reason string) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(c *assert.CollectT) {
		var err error
		result, err = f.publishOnce()
		if classifiedErr, classified := driver.AsClassified(err); classified && classifiedErr.Class != driver.ClassInProgress {
			reason = classifiedErr.Reason
		} else {
			require.NoError(c, err)
		}
	})
	return result, reason
}

func (f *testFunction) mustPublish() publish.Result {
	f.t.Helper()
	result, reason := f.publishWithRetry()
	require.Empty(f.t, reason)
	return result
}

// publishUntil publishes until check passes, for changes that reach the controller through a watch.
func (f *testFunction) publishUntil(check func(c *assert.CollectT)) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(c *assert.CollectT) {
		_, _ = f.publishOnce()
		check(c)
	})
}

func (f *testFunction) getRouteSpec() routing.FunctionRouteSpec {
	return getObject(f.fixture, f.Function.Name, &routing.FunctionRoute{}).Spec
}

func (f *testFunction) getSecret() *corev1.Secret {
	return getObject(f.fixture, f.Function.Name, &corev1.Secret{})
}
func (f *testFunction) getService() *corev1.Service {
	return getObject(f.fixture, f.Function.Name, &corev1.Service{})
}

func (f *testFunction) acceptsCredential(credential string) bool {
	hash := routing.HashCredential(f.identity.DeriveKey(routing.CredentialKeyPurpose), f.namespace, f.Function.Name, credential)
	for _, storedCredential := range f.getRouteSpec().Public.Auth.Credentials {
		if storedCredential.Hash == hash {
			return true
		}
	}
	return false
}

// getObject reads the object name into obj, and leaves obj empty if it does not exist.
func getObject[T client.Object](s *fixture, name string, obj T) T {
	assert.NoError(s.t, client.IgnoreNotFound(s.adminClient.Get(context.Background(), client.ObjectKey{Namespace: s.namespace, Name: name}, obj)))
	return obj
}

func (s *fixture) createObject(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, s.adminClient.Create(s.t.Context(), obj))
}

func (s *fixture) updateObject(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, s.adminClient.Update(s.t.Context(), obj))
}

func (s *fixture) deleteObject(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, s.adminClient.Delete(s.t.Context(), obj))
}
