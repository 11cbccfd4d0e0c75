// Package apiserver runs one real API server for a package's tests, with Polyfn's CRDs, admission
// policy and RBAC installed.
package apiserver

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/cli/controlplane"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

const controllerServiceAccount = "polyfn-controller"

var sharedServer struct {
	once     sync.Once
	crdPaths []string
	plane    *controlplane.ControlPlane
	err      error
}

// Main runs the tests of m, and stops the API server if a test started it. Call it from TestMain.
func Main(m *testing.M, crdPaths ...string) {
	log.SetLogger(logr.Discard())
	sharedServer.crdPaths = crdPaths
	code := m.Run()
	if sharedServer.plane != nil {
		if err := sharedServer.plane.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	os.Exit(code)
}

// GetControlPlane returns the shared control plane, which starts on first use.
func GetControlPlane(t testing.TB) *controlplane.ControlPlane {
	t.Helper()
	sharedServer.once.Do(func() {
		sharedServer.plane, sharedServer.err = controlplane.Start(context.Background(), controlplane.Options{CRDPaths: sharedServer.crdPaths})
	})
	require.NoError(t, sharedServer.err)
	return sharedServer.plane
}

// NewAdminClient returns an uncached client with cluster-admin permissions.
func NewAdminClient(t testing.TB, addToScheme ...func(*runtime.Scheme) error) client.WithWatch {
	t.Helper()
	c, err := client.NewWithWatch(GetControlPlane(t).Admin, client.Options{Scheme: scheme.New(addToScheme...)})
	require.NoError(t, err)
	return c
}

// NewControllerClient returns an uncached client with the controller's RBAC permissions.
func NewControllerClient(t testing.TB, addToScheme ...func(*runtime.Scheme) error) client.WithWatch {
	t.Helper()
	c, err := client.NewWithWatch(GetControlPlane(t).ConfigFor(controllerServiceAccount), client.Options{Scheme: scheme.New(addToScheme...)})
	require.NoError(t, err)
	return c
}

// CreateNamespace creates a namespace with a unique name, and returns the name.
func CreateNamespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{GenerateName: "test-"}
	require.NoError(t, NewAdminClient(t).Create(t.Context(), namespace))
	return namespace.Name
}
