package bench

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/api/meta"
	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/cli/controlplane"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// apiServer is a real API server with no nodes.
type apiServer struct {
	*controlplane.ControlPlane
	b      *testing.B
	client client.WithWatch
}

func startAPIServer(b *testing.B) *apiServer {
	b.Helper()
	ctrllog.SetLogger(logr.Discard())
	plane, err := controlplane.Start(b.Context(), controlplane.Options{})
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, plane.Stop()) })
	plane.Admin.QPS = -1
	admin, err := client.NewWithWatch(plane.Admin, client.Options{Scheme: scheme.New()})
	require.NoError(b, err)
	return &apiServer{ControlPlane: plane, b: b, client: admin}
}

// writeKubeconfig writes a kubeconfig that impersonates the ServiceAccount account, and returns the KUBECONFIG variable.
func (a *apiServer) writeKubeconfig(account string) string {
	a.b.Helper()
	config, err := clientcmd.Load(a.Kubeconfig)
	require.NoError(a.b, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = a.ConfigFor(account).Impersonate.UserName
	}
	file := filepath.Join(a.b.TempDir(), "kubeconfig")
	require.NoError(a.b, clientcmd.WriteToFile(*config, file))
	return "KUBECONFIG=" + file
}

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*\bresource="(\w+)".*subresource="(\w*)",verb="(POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)`)

// countWrites returns the API server's count of write requests, by verb and resource. It excludes leases and the
// server's internal writes.
func (a *apiServer) countWrites() map[string]float64 {
	a.b.Helper()
	metrics, err := discovery.NewDiscoveryClientForConfigOrDie(a.Admin).RESTClient().Get().AbsPath("/metrics").DoRaw(a.b.Context())
	require.NoError(a.b, err)
	counts := map[string]float64{}
	for _, match := range writeCounter.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(match[4], 64)
		require.NoError(a.b, err)
		if !slices.Contains([]string{"leases", "ipaddresses"}, match[1]) {
			counts[strings.TrimSuffix(match[3]+" "+match[1]+"/"+match[2], "/")] += count
		}
	}
	require.NotEmpty(a.b, counts)
	return counts
}

// installation runs the controller, a gateway and the registry as processes with their released RBAC permissions.
type installation struct {
	*apiServer
	polyfn, shimDir, registry, controlAddress, metrics string
	controller, gateway                                *Process
}

func startInstallation(b *testing.B) *installation {
	b.Helper()
	i := &installation{
		apiServer: startAPIServer(b), polyfn: Build(b, "cmd/polyfn"), shimDir: b.TempDir(),
		registry: "127.0.0.1:" + AllocatePort(b), controlAddress: "127.0.0.1:" + AllocatePort(b), metrics: "127.0.0.1:" + AllocatePort(b),
	}
	Run(b, "install", "-D", Build(b, "cmd/polyfn-shim"), filepath.Join(i.shimDir, runtime.GOARCH, "polyfn-shim"))
	require.NoError(b, install.Installer{Client: i.client, Progress: io.Discard}.Apply(b.Context(), install.Options{Image: "polyfn", EphemeralRegistry: true}))
	serverless := &operator.Serverless{Namespace: meta.SystemNamespace, Name: operator.DefaultName}
	settings := fmt.Appendf(nil, `{"spec": {"runtimes": {"nodejs26": {"image": %q}}}}`, serveBaseImage(b))
	require.NoError(b, i.client.Patch(b.Context(), serverless, client.RawPatch(types.MergePatchType, settings)))
	require.NoError(b, i.client.Create(b.Context(), &discoveryv1.EndpointSlice{
		Namespace: meta.SystemNamespace, Name: "gateway", Labels: map[string]string{
			discoveryv1.LabelServiceName: "polyfn-gateway", meta.LabelManaged: "true",
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}, TargetRef: &corev1.ObjectReference{Name: "bench"}}},
	}))
	i.startRegistry()
	i.startComponents()
	return i
}

// serveBaseImage serves an image with no files, since no pod will run it.
func serveBaseImage(b *testing.B) string {
	b.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	b.Cleanup(server.Close)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	require.NoError(b, err)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/node:26")
	require.NoError(b, err)
	require.NoError(b, remote.Write(tag, image))
	return tag.String()
}

func (i *installation) startRegistry() {
	_, err := identity.Ensure(i.b.Context(), i.client)
	require.NoError(i.b, err)
	secret, mount := &corev1.Secret{}, i.b.TempDir()
	require.NoError(i.b, i.client.Get(i.b.Context(), client.ObjectKey{Namespace: meta.SystemNamespace, Name: identity.SecretName}, secret))
	for key, value := range secret.Data {
		require.NoError(i.b, os.WriteFile(filepath.Join(mount, key), value, 0o600))
	}
	Start(i.b, nil, i.polyfn, "registry", "--dir", i.b.TempDir(), "--identity-dir", mount, "--listen", i.registry).WaitForURL("http://" + i.registry + "/healthz")
}

func (i *installation) startComponents() {
	i.controller = Start(i.b, []string{i.writeKubeconfig("polyfn-controller")}, i.polyfn, "controller", "--image=polyfn", "--shim-dir", i.shimDir,
		"--registry", i.registry, "--fleet", i.controlAddress, "--metrics", i.metrics, "--probes=0")
	i.controller.WaitForURL("http://" + i.metrics + "/metrics")
	admin := "127.0.0.1:" + AllocatePort(i.b)
	i.gateway = Start(i.b, []string{i.writeKubeconfig("polyfn-gateway"), "POD_NAME=bench"}, i.polyfn, "gateway",
		"--listen=127.0.0.1:0", "--admin", admin, "--controller", i.controlAddress, "--quiet=0s")
	i.gateway.WaitForURL("http://" + admin + "/readyz")
}

func (i *installation) stopComponents() {
	i.gateway.Stop()
	i.controller.Stop()
}
