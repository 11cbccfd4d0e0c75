package apiserver

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// NewManager returns a manager that has the controller's RBAC permissions and cache implementation, and
// the log of its write requests. Its GetConfig method returns the REST configuration for further clients.
func NewManager(t testing.TB, cacheOptions cache.Options, addToScheme ...func(*runtime.Scheme) error) (manager.Manager, *Writes) {
	t.Helper()
	restConfig, writes := CountWrites(GetControlPlane(t).ConfigFor(controllerServiceAccount))
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme:     scheme.New(addToScheme...),
		Cache:      cacheOptions,
		NewCache:   apply.NewCache,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	return mgr, writes
}

// StartManager starts mgr and waits for its cache to sync. The manager runs until the test ends or
// until stop is called, which waits for the shutdown and is idempotent.
func StartManager(t testing.TB, mgr manager.Manager) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() {
		defer cancel() // Unblocks WaitForCacheSync if Start fails.
		assert.NoError(t, mgr.Start(ctx))
	})
	stop = func() { cancel(); waitGroup.Wait() }
	t.Cleanup(stop)
	require.True(t, mgr.GetCache().WaitForCacheSync(ctx), "the manager stopped before its cache synced")
	return stop
}
