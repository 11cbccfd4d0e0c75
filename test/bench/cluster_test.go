package bench

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

// The cluster benchmarks run in the test cluster's network, which has no Internet access. Run them once outside it: they
// install their npm packages and are then skipped.

var clusterSamples = flag.Int("samples", 20, "number of samples of each startup on the cluster")

// twentyPackages lists widely used npm packages that have no dependencies.
var twentyPackages = []string{
	"bignumber.js@9.1.2", "cookie@0.7.2", "dayjs@1.11.13", "dotenv@16.4.7", "eventemitter3@5.0.1", "fast-deep-equal@3.1.3",
	"he@1.2.0", "jsonpointer@5.0.1", "lodash@4.17.21", "mime-db@1.53.0", "minimist@1.2.8", "ms@2.1.3", "nanoid@3.3.8",
	"papaparse@5.4.1", "picocolors@1.1.1", "semver@7.6.3", "uuid@9.0.1", "validator@13.12.0", "yaml@2.6.1", "zod@3.24.1",
}

// installTwentyPackages returns the node_modules directory of each package, by package name.
func installTwentyPackages(b *testing.B) map[string]string {
	b.Helper()
	modules := map[string]string{}
	for _, spec := range twentyPackages {
		name, _, _ := strings.Cut(spec, "@")
		modules[name] = InstallNPM(b, spec)
	}
	return modules
}

// serveTwentyPackages serves modules to build pods. It returns a Mutation that sets package.json, and code that imports
// every package.
func serveTwentyPackages(b *testing.B, modules map[string]string) (dependencies harness.Mutation, imports string) {
	b.Helper()
	server := mirror.Serve(b, harness.RequireNodeAddress(b), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimSuffix(path.Base(r.URL.Path), ".tgz")
		tarCommand := exec.CommandContext(r.Context(), "tar", "-czf", "-", "-C", modules[name], "--", name)
		tarCommand.Stdout = w
		_ = tarCommand.Run() // If tar fails, npm reports the corrupt archive.
	}))
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		entries = append(entries, fmt.Sprintf("%q: %q", name, server+"/"+name+".tgz"))
		imports += fmt.Sprintf("require(%q);\n", name)
	}
	return func(f *v1alpha2.FunctionSpec) {
		f.Source.Inline.Dependencies = `{"dependencies": {` + strings.Join(entries, ", ") + `}}`
	}, imports
}

// equalResources holds the container resources of both Polyfn and its peers. It has no CPU limit, because the limit
// would not apply to a peer's sidecar.
const equalResources = `{requests: {cpu: 400m, memory: 256Mi}, limits: {memory: 256Mi}}`

func withEqualResources(f *v1alpha2.FunctionSpec) {
	memory := resource.MustParse("256Mi")
	f.Resources = &corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("400m"), corev1.ResourceMemory: memory},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
	}
}

func applyManifest(s *harness.TestNamespace, manifest string) {
	s.T.Helper()
	out, err := s.TryKubectl(manifest, "apply", "-f", "-")
	require.NoError(s.T, err, out)
}

// endpoint holds a URL with a Service's cluster IP, and the Host header, so that measurements exclude DNS lookups.
type endpoint struct{ url, host string }

func resolveEndpoint(s *harness.TestNamespace, address, host string) endpoint {
	s.T.Helper()
	parsedURL, err := url.Parse(address)
	require.NoError(s.T, err)
	if host == "" {
		host = parsedURL.Host
	}
	var service corev1.Service
	labels := strings.Split(parsedURL.Hostname(), ".")
	require.NoError(s.T, s.Client.Get(s.T.Context(), client.ObjectKey{Name: labels[0], Namespace: labels[1]}, &service))
	if port := parsedURL.Port(); port == "" {
		parsedURL.Host = service.Spec.ClusterIP
	} else {
		parsedURL.Host = net.JoinHostPort(service.Spec.ClusterIP, port)
	}
	return endpoint{url: parsedURL.String(), host: host}
}

var noKeepAliveClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// getBody sends a GET request on a new connection, and returns the response body.
func (e endpoint) getBody(ctx context.Context, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return "", err
	}
	request.Host = e.host
	response, err := noKeepAliveClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// waitForBody polls until the response body equals expected.
func (e endpoint) waitForBody(b *testing.B, expected string) {
	b.Helper()
	require.Eventually(b, func() bool {
		response, err := e.getBody(b.Context(), 200*time.Millisecond)
		return err == nil && response == expected
	}, harness.Timeout, 10*time.Millisecond)
}
