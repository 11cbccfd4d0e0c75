package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/test/otlp"
)

const benchAPIKey = "4f6c1d0e9b7a48c2a35d8e1f60b7c9d2"

// gatewayFixture is `polyfn gateway` with its own API server and control server, and no controller.
type gatewayFixture struct {
	b             *testing.B
	client        client.Client
	process       *Process
	controlServer *gatewaysync.Server
	hashKey       []byte
	port          int
	upstream      string
}

func startGateway(b *testing.B, upstream string, routeCount int, env ...string) *gatewayFixture {
	b.Helper()
	server := startAPIServer(b)
	g := &gatewayFixture{b: b, client: server.client, upstream: upstream}
	id, err := identity.Ensure(b.Context(), g.client)
	require.NoError(b, err)
	g.hashKey = id.DeriveKey(routing.CredentialKeyPurpose)
	g.port, err = strconv.Atoi(AllocatePort(b))
	require.NoError(b, err)

	runInParallel(b, routeCount, func(n int) error { return g.client.Create(b.Context(), g.newRoute(n)) })

	controller, admin := "127.0.0.1:"+AllocatePort(b), "127.0.0.1:"+AllocatePort(b)
	g.controlServer = gatewaysync.NewServer(gatewaysync.ServerOptions{Address: controller, Key: id.DeriveKey(control.KeyPurpose), ListGateways: gatewaysync.NewStaticLister("bench"), Enqueue: func(types.NamespacedName) {}})
	go func() { assert.NoError(b, g.controlServer.Start(b.Context())) }()
	g.process = Start(b, append(env, server.writeKubeconfig("polyfn-gateway"), "POD_NAME=bench"),
		Build(b, "cmd/polyfn"), "gateway", "--listen=127.0.0.1:0", "--admin="+admin, "--controller="+controller, "--quiet=0s")
	g.process.WaitForURL("http://" + admin + "/readyz")
	return g
}

func (g *gatewayFixture) newRoute(n int) *routing.FunctionRoute {
	name := fmt.Sprint("function-", n)
	return &routing.FunctionRoute{
		Namespace: "default", Name: name,
		Spec: routing.FunctionRouteSpec{
			Serverless: "default",
			Public: &routing.Public{
				Port:    int32(g.port),
				Matches: []routing.RouteMatch{{Path: "/default/" + name}},
				Auth: routing.Auth{Type: routing.AuthAPIKey, Credentials: []routing.Credential{
					{Name: "apiKey", Hash: routing.HashCredential(g.hashKey, "default", name, benchAPIKey)},
				}},
			},
			Targets:        []routing.Target{{Revision: "r1", Weight: 100, Autoscaled: true, Upstream: routing.Upstream{Addresses: []string{g.upstream}}}},
			TimeoutSeconds: 30,
			MaxBodyBytes:   32 << 20,
		},
	}
}

func (g *gatewayFixture) newLoad(path string) Load {
	return Load{URL: fmt.Sprintf("http://127.0.0.1:%d%s", g.port, path), Seconds: 2, Headers: []string{routing.HeaderAPIKey + ": " + benchAPIKey}}
}

func (g *gatewayFixture) getStatusCode(path string) int {
	request, err := http.NewRequestWithContext(g.b.Context(), http.MethodGet, g.newLoad(path).URL, nil)
	require.NoError(g.b, err)
	request.Header.Set(routing.HeaderAPIKey, benchAPIKey)
	response, err := http.DefaultClient.Do(request)
	require.NoError(g.b, err)
	require.NoError(g.b, response.Body.Close())
	return response.StatusCode
}

// startHelloUpstream starts the shim with a Node.js handler.
func startHelloUpstream(b *testing.B) (address string, directLoad Load) {
	b.Helper()
	_, directLoad, _ = newShimServer(b, "nodejs26").start(b)
	parsedURL, err := url.Parse(directLoad.URL)
	require.NoError(b, err)
	return parsedURL.Host, directLoad
}

// startTraefik starts Traefik as a reverse proxy for upstream, without authentication, prefix stripping or metrics.
func startTraefik(b *testing.B, upstream string, flags ...string) Load {
	b.Helper()
	routesFile, address := filepath.Join(b.TempDir(), "routes.yaml"), "127.0.0.1:"+AllocatePort(b)
	require.NoError(b, os.WriteFile(routesFile, fmt.Appendf(nil, `
http:
  routers: {hello: {rule: "PathPrefix(\"/\")", service: hello}}
  services: {hello: {loadBalancer: {servers: [{url: "http://%s"}]}}}
`, upstream), 0o600))
	command := []string{
		filepath.Join(InstallConda(b, "traefik"), "bin", "traefik"), "--entrypoints.web.address=" + address, "--providers.file.filename=" + routesFile,
		"--global.checknewversion=false", "--global.sendanonymoususage=false",
	}
	Start(b, nil, append(command, flags...)...).WaitForURL("http://" + address)
	return Load{URL: "http://" + address + "/", Seconds: 2}
}

func BenchmarkGatewayThroughput(b *testing.B) {
	upstream, directLoad := startHelloUpstream(b)
	polyfn := startGateway(b, upstream, 10).newLoad("/default/function-1")
	results := Compare(b, 5, polyfn, startTraefik(b, upstream), startTraefik(b, upstream, "--experimental.fastproxy"), directLoad)
	Report("Gateway with an API key, in front of the shim and Node.js, 50 connections",
		Row{Measure: "requests/s, Traefik", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 2},
		Row{Measure: "p99 ms, Traefik", Polyfn: Millis(results[0].P99), Peer: Millis(results[1].P99)},
		Row{Measure: "requests/s, Traefik's experimental fast proxy", Polyfn: results[0].PerSecond, Peer: results[2].PerSecond},
		Row{Measure: "requests/s, no proxy", Polyfn: results[0].PerSecond, Peer: results[3].PerSecond},
	)
}

func BenchmarkGatewayRoutes(b *testing.B) {
	upstream, _ := startHelloUpstream(b)
	largeGateway, smallGateway := startGateway(b, upstream, 10_000), startGateway(b, upstream, 10)
	memory := []float64{largeGateway.process.PSS(), smallGateway.process.PSS()}
	results := Compare(b, 7, largeGateway.newLoad("/default/function-1"), smallGateway.newLoad("/default/function-1"))
	routeUpdateTimes, scaleFromZeroTimes := [][]time.Duration{largeGateway.measureRouteUpdates(), smallGateway.measureRouteUpdates()}, [][]time.Duration{largeGateway.measureScaleFromZero(), smallGateway.measureScaleFromZero()}
	newPercentileRow := func(measure string, samples [][]time.Duration, percent float64) Row {
		return Row{Measure: measure, Polyfn: Millis(Percentile(samples[0], percent)), Peer: Millis(Percentile(samples[1], percent))}
	}
	Report("Gateway with 10,000 routes, vs. one with 10",
		Row{Measure: "requests/s", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 0.95},
		Row{Measure: "PSS MiB after start", Polyfn: memory[0], Peer: memory[1]},
		newPercentileRow("write of a route to its first response, median ms", routeUpdateTimes, 50),
		newPercentileRow("the same, slowest of 100 (target: 100 ms)", routeUpdateTimes, 100),
		newPercentileRow("queued request, with an immediate extra endpoint on scale from zero, median ms", scaleFromZeroTimes, 50),
	)
}

func (g *gatewayFixture) measureRouteUpdates() (times []time.Duration) {
	for n := range 100 {
		path := fmt.Sprint("/default/moved-", n)
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"public":{"claims":[{"path":%q}]}}}`, path))
		start := time.Now()
		require.NoError(g.b, g.client.Patch(g.b.Context(), g.newRoute(2), patch))
		for g.getStatusCode(path) != http.StatusOK {
			require.Less(g.b, time.Since(start), startTimeout)
		}
		times = append(times, time.Since(start))
	}
	return times
}

// measureScaleFromZero measures the latency that the gateway and the control stream add to a cold start.
func (g *gatewayFixture) measureScaleFromZero() (times []time.Duration) {
	g.controlServer.OnScaleFromZero(func(key control.RevisionKey) { g.controlServer.SetExtraEndpoints(key, []string{g.upstream}) })
	for n := range 50 {
		idleRoute := g.newRoute(-1 - n)
		idleRoute.Spec.Targets[0].Upstream = routing.Upstream{}
		require.NoError(g.b, g.client.Create(g.b.Context(), idleRoute))
		require.Eventually(g.b, func() bool { return g.controlServer.IsAcknowledged(client.ObjectKeyFromObject(idleRoute), 1) }, startTimeout, 5*time.Millisecond)
		start := time.Now()
		require.Equal(g.b, http.StatusOK, g.getStatusCode("/default/"+idleRoute.Name))
		times = append(times, time.Since(start))
	}
	return times
}

func BenchmarkGatewayTracing(b *testing.B) {
	receiver := &otlp.Receiver{}
	collector := httptest.NewServer(receiver)
	b.Cleanup(collector.Close)
	upstream, _ := startHelloUpstream(b)
	tracedGateway := startGateway(b, upstream, 10, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1")
	serverless := &operator.Serverless{Namespace: meta.SystemNamespace, Name: "default"}
	require.NoError(b, tracedGateway.client.Create(b.Context(), serverless))
	serverless.Status.TracingEndpoint = collector.URL
	require.NoError(b, tracedGateway.client.Status().Update(b.Context(), serverless))

	results := Compare(b, 7, tracedGateway.newLoad("/default/function-1"), startGateway(b, upstream, 10).newLoad("/default/function-1"))
	require.NotEmpty(b, receiver.Spans())
	Report("Gateway tracing 10% of requests, vs. no endpoint",
		Row{Measure: "requests/s", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 0.9})
}
