package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

const (
	// Timeout is the maximum duration of every wait. It is long because these tests do not measure latency.
	Timeout = 3 * time.Minute
	// recoveryTimeout is how long WaitReady tolerates Ready=False.
	recoveryTimeout = 75 * time.Second
	pollInterval    = 100 * time.Millisecond
)

// TestNamespace is one test's namespace. It enforces the restricted Pod Security level, and is cleaned up when the test ends.
type TestNamespace struct {
	*Target
	T         testing.TB
	Namespace string
}

// New returns a TestNamespace on the shared target.
func New(t testing.TB) *TestNamespace {
	t.Helper()
	return GetSharedTarget(t).NewNamespace(t)
}

// NewNamespace returns a TestNamespace on this target.
func (target *Target) NewNamespace(t testing.TB) *TestNamespace {
	t.Helper()
	namespace := &corev1.Namespace{
		GenerateName: "test-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		Annotations:  map[string]string{v1alpha2.ServerlessAnnotation: target.Serverless},
	}
	require.NoError(t, target.Client.Create(t.Context(), namespace))
	t.Cleanup(func() {
		// On the disposable test cluster, delete only the Functions: namespace deletion causes more API server load than most tests.
		if _, isTest := t.(*testing.T); isTest && os.Getenv(envNode) != "" {
			_ = target.Client.DeleteAllOf(context.Background(), &v1alpha2.Function{}, client.InNamespace(namespace.Name))
		} else {
			_ = target.Client.Delete(context.Background(), namespace)
		}
	})
	return &TestNamespace{Target: target, T: t, Namespace: namespace.Name}
}

// SkipIfShort skips the test under -short. It marks cases that are slow, or mostly independent of the driver.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped with -short")
	}
}

// RequireNodeAddress returns the IP address at which pods, or local processes, reach a server that the test
// starts. It skips the test on a cluster that has none.
func RequireNodeAddress(t testing.TB) string {
	t.Helper()
	if GetSharedTarget(t).Dev != nil {
		return "127.0.0.1"
	}
	if os.Getenv(envNode) == "" {
		t.Skipf("pods must reach this process: run under testcluster exec, or set %s", envNode)
	}
	return os.Getenv(envNode)
}

// Key returns the key of an object in the namespace.
func (s *TestNamespace) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: name}
}

// Create creates objects. An object with an empty namespace is created in s.Namespace.
func (s *TestNamespace) Create(objects ...client.Object) {
	s.T.Helper()
	for _, obj := range objects {
		if obj.GetNamespace() == "" {
			obj.SetNamespace(s.Namespace)
		}
		require.NoError(s.T, s.Client.Create(s.T.Context(), obj))
	}
}

// ApplySecret creates or replaces a Secret.
func (s *TestNamespace) ApplySecret(name string, data map[string]string) {
	s.T.Helper()
	secret := &corev1.Secret{Namespace: s.Namespace, Name: name, StringData: data}
	err := s.Client.Update(s.T.Context(), secret)
	if client.IgnoreNotFound(err) == nil && err != nil {
		err = s.Client.Create(s.T.Context(), secret)
	}
	require.NoError(s.T, err)
}

// TryKubectl runs kubectl in the namespace, and returns its combined output.
func (s *TestNamespace) TryKubectl(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.T.Context(), "kubectl", append([]string{"--namespace", s.Namespace}, args...)...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig), strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Kubectl is like TryKubectl without stdin, but fails the test if kubectl fails.
func (s *TestNamespace) Kubectl(args ...string) string {
	s.T.Helper()
	out, err := s.TryKubectl("", args...)
	require.NoError(s.T, err, out)
	return out
}

// WaitUntil calls check every pollInterval until its assertions pass, and fails the test after Timeout.
func (s *TestNamespace) WaitUntil(check func(t *assert.CollectT)) {
	s.T.Helper()
	require.EventuallyWithT(s.T, check, Timeout, pollInterval)
}
