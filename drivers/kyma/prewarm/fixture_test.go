package prewarm_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/protocol/control"
	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/kyma/prewarm"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// fixture holds a Manager and one Function that is scaled to zero. No kubelet runs, so tests update pod statuses. The
// shim's load server on a loopback port simulates a warm pod.
type fixture struct {
	*testing.T
	*prewarm.Manager
	admin          client.Client
	identity       identity.Identity
	placement      driver.Placement
	revision       driver.Revision
	layer          []byte
	layerReadCount atomic.Int32
	stopManager    func()

	mu          sync.Mutex
	endpoints   []string
	notifyReady func(control.ReadyNotification)
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{T: t, admin: apiserver.NewAdminClient(t), identity: identity.New()}
	f.placement = driver.Placement{Function: types.NamespacedName{Namespace: apiserver.CreateNamespace(t), Name: "orders"}, Scale: driver.Scale{Max: 3}}
	f.placement.Owner = metav1.OwnerReference{APIVersion: "serverless.kyma-project.io/v1alpha2", Kind: "Function", Name: "orders", UID: "1"}
	f.placement.Settings.WarmPods = 1

	var layer bytes.Buffer
	gzipWriter := gzip.NewWriter(&layer)
	tarWriter := tar.NewWriter(gzipWriter)
	require.NoError(t, tarWriter.AddFS(fstest.MapFS{"usr/src/app/function/handler.js": {Mode: 0o644, Data: []byte("the code")}}))
	require.NoError(t, tarWriter.Close())
	require.NoError(t, gzipWriter.Close())
	f.layer = layer.Bytes()
	f.revision = driver.Revision{
		ID: "a", Template: driver.Template{Runtime: "nodejs26"},
		Env:      map[string]driver.EnvValue{"PASSWORD": {Value: "correct horse", Secret: true}},
		Artifact: driver.Artifact{Image: "image", RuntimeImage: "runtime", CodeLayer: fmt.Sprintf("sha256:%x", sha256.Sum256(f.layer))},
	}
	f.startManager()
	t.Cleanup(func() { f.stopManager() })
	return f
}

// startManager starts a new Manager with the controller's RBAC permissions.
func (f *fixture) startManager() {
	options := apply.CacheOptions(&corev1.Namespace{}, &networkingv1.NetworkPolicy{})
	mgr, err := manager.New(apiserver.GetControlPlane(f).ConfigFor("polyfn-controller"), manager.Options{
		Scheme: scheme.New(), Cache: options, NewCache: apply.NewCache, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(f, err)
	f.OnPodReady(nil)
	f.Manager, err = prewarm.New(f.Context(), mgr, prewarm.Options{Identity: f.identity, Gateways: f, Layers: f, Enqueue: func(types.NamespacedName) {}})
	require.NoError(f, err)

	ctx, cancel := context.WithCancel(context.Background())
	var managerGroup sync.WaitGroup
	managerGroup.Go(func() { assert.NoError(f, mgr.Start(ctx)) })
	f.stopManager = func() { cancel(); managerGroup.Wait() }
	testutil.WaitUntil(f, func(t *assert.CollectT) {
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.NotNil(t, f.notifyReady)
	})
}

func (f *fixture) OpenLayer(context.Context, string, driver.Settings, driver.Artifact, string) (io.ReadCloser, error) {
	f.layerReadCount.Add(1)
	return io.NopCloser(bytes.NewReader(f.layer)), nil
}

func (f *fixture) OnPodReady(notifyReady func(control.ReadyNotification)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notifyReady = notifyReady
}

func (f *fixture) SetExtraEndpoints(_ control.RevisionKey, addresses []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endpoints = slices.Clone(addresses)
}

func (f *fixture) getEndpoints() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.endpoints
}

func (f *fixture) prepareRevision(states ...driver.RevisionState) []string {
	observed := driver.Observed{Revisions: map[string]driver.RevisionState{}}
	for _, state := range states {
		observed.Revisions[f.revision.ID] = state
	}
	notes, err := f.Prepare(f.Context(), f.placement, []driver.Revision{f.revision}, observed)
	assert.NoError(f, err)
	return notes
}

func (f *fixture) waitForPools(count int) []appsv1.Deployment {
	f.Helper()
	var list appsv1.DeploymentList
	testutil.WaitUntil(f, func(t *assert.CollectT) {
		require.NoError(t, f.admin.List(f.Context(), &list, client.InNamespace(f.placement.Function.Namespace)))
		assert.Len(t, list.Items, count)
	})
	return list.Items
}

func (f *fixture) getSecretData() map[string][]byte {
	var secret corev1.Secret
	require.NoError(f, f.admin.Get(f.Context(), types.NamespacedName{Namespace: f.placement.Function.Namespace, Name: "polyfn.headstart"}, &secret))
	return secret.Data
}

func (f *fixture) createPod(template corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName, pod.OwnerReferences = f.placement.Function.Namespace, "pod-", nil
	require.NoError(f, f.admin.Create(f.Context(), pod))
	return pod
}

func (f *fixture) createRevisionPod() *corev1.Pod {
	return f.createPod(podspec.BuildTemplate(f.placement, f.revision))
}

func (f *fixture) markPodReady(pod *corev1.Pod, ip string) {
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	require.NoError(f, f.admin.Status().Update(f.Context(), pod))
}

func (f *fixture) waitForPodDeletion(pod *corev1.Pod) {
	f.Helper()
	testutil.WaitUntil(f, func(t *assert.CollectT) {
		assert.Error(t, f.admin.Get(f.Context(), client.ObjectKeyFromObject(pod), &corev1.Pod{}))
	})
}

// startWarmPod starts a pod of the pool, with key as its private key. After a load, the returned channel receives
// the handler's code and the value of PASSWORD.
func (f *fixture) startWarmPod(key string) (*corev1.Pod, <-chan string) {
	template, dir, loadResults := f.waitForPools(1)[0].Spec.Template, f.TempDir(), make(chan string, 1)
	handler, err := protocol.NewHandler(dir, func(env map[string]string, install func() error) error {
		err := install()
		code, _ := os.ReadFile(filepath.Join(dir, "function", "handler.js"))
		loadResults <- string(code) + ", " + env["PASSWORD"]
		return err
	})
	require.NoError(f, err)
	container := template.Spec.Containers[0]
	controllerKeyEnv := container.Env[slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == shimenv.EnvWarmPodController })]
	server := httptest.NewUnstartedServer(handler)
	server.TLS, err = protocol.NewServerTLSConfig(key, controllerKeyEnv.Value)
	require.NoError(f, err)
	server.StartTLS()
	f.Cleanup(server.Close)

	address, _ := server.Listener.Addr().(*net.TCPAddr)
	container.Ports[len(container.Ports)-1].ContainerPort = int32(address.Port)
	pod := f.createPod(template)
	f.markPodReady(pod, address.IP.String())
	return pod, loadResults
}

// scaleFromZero calls ServeFromWarmPod until the warm pod is published as an extra endpoint.
func (f *fixture) scaleFromZero() {
	f.Helper()
	testutil.WaitUntil(f, func(t *assert.CollectT) {
		f.ServeFromWarmPod(f.Context(), f.placement.Function, f.revision.ID)
		assert.Equal(t, []string{"127.0.0.1:8080"}, f.getEndpoints())
	})
}
