package shim_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/bench"
	"github.com/polyfn/polyfn/test/testutil"
)

// daprd is a real sidecar with the app id "orders" and the components in testdata/dapr.
type daprd struct {
	*bench.Process
	httpPort, grpcPort string
}

func startDaprd(t *testing.T, appPort string, flags ...string) daprd {
	t.Helper()
	if _, err := exec.LookPath("daprd"); err != nil {
		t.Skip("daprd is not on the PATH: make daprd builds it")
	}
	d := daprd{httpPort: bench.AllocatePort(t), grpcPort: bench.AllocatePort(t)}
	d.Process = bench.Start(t, []string{"DAPR_HOST_IP=127.0.0.1"}, append([]string{
		"daprd", "--app-id", "orders", "--app-port", appPort, "--dapr-http-port", d.httpPort, "--dapr-grpc-port", d.grpcPort,
		"--dapr-internal-grpc-port", bench.AllocatePort(t),
		"--dapr-listen-addresses", "127.0.0.1", "--dapr-internal-grpc-listen-address", "127.0.0.1", "--enable-metrics=false",
		"--resources-path", "testdata/dapr", "--config", "testdata/dapr-config.yaml", "--dapr-graceful-shutdown-seconds", "1",
	}, flags...)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(d.Log())
		}
	})
	return d
}

func (d daprd) waitUntilInitialized(t *testing.T) {
	t.Helper()
	testutil.WaitUntilTrue(t, func() bool { return strings.Contains(d.Log(), "dapr initialized") })
}

func startWithDapr(t *testing.T, runtime string, flags ...string) (*shimProcess, daprd) {
	t.Helper()
	port := bench.AllocatePort(t)
	d := startDaprd(t, port, flags...)
	p := startReadyShim(t, runtime, stringMap{shimenv.EnvPort: port, shimenv.EnvDapr: "true", shimenv.EnvDaprPort: d.httpPort})
	d.waitUntilInitialized(t)
	// If app health checks are enabled, Dapr subscribes only after the first successful check.
	for deadline := time.Now().Add(testutil.Timeout); !strings.Contains(p.readLog(), `delivered orders "first"`); time.Sleep(100 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "no event was delivered")
		p.post("/dapr", jsonType, `["publish", "pubsub", "orders", "first"]`)
	}
	return p, d
}

func TestDapr_SupportsInvocationStateSecretsAndPubSub(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		p, d := startWithDapr(t, runtime)
		callDapr := func(operation string) string { return p.post("/dapr", jsonType, operation).body }
		for _, step := range [][2]string{
			{`["getState", "store", "a/b ?é"]`, `null`},
			{`["saveState", "store", "a/b ?é", {"n": 1}, {"metadata": {"ttlInSeconds": 600}}]`, `null`},
			{`["getState", "store", "a/b ?é"]`, `{"n": 1}`},
			{`["deleteState", "store", "a/b ?é"]`, `null`},
			{`["getState", "store", "a/b ?é"]`, `null`},
			{`["saveState", "store", 7, "text"]`, `null`},
			{`["getState", "store", 7]`, `"text"`},
			{`["getSecret", "secrets", "password"]`, `{"password": "correct horse"}`},
			{`["invoke", "orders", "/return", {"a": [1]}]`, `{"a": [1]}`},
			{`["invoke", "orders", "return", "é"]`, `"é"`},
			{`["invoke", "orders", "request?a=1", {"b": 2}, {"method": "put"}]`, `["PUT", "/request", "1", null, {"b": 2}]`},
			{`["publish", "pubsub", "orders", {"status": "ok"}]`, `null`},
			{`["publish", "pubsub", "orders", "last"]`, `null`},
		} {
			assert.JSONEq(t, `{"result": `+step[1]+`}`, callDapr(step[0]), step[0])
		}
		for operation, cause := range (stringMap{
			`["getState", "no-store", "a"]`:                                 "no-store",
			`["getState", "store", ""]`:                                     "must not be empty",
			`["invoke", "orders", "throw"]`:                                 "500",
			`["invoke", "orders", "%2e%2e/../../secrets/secrets/password"]`: "not a plain path",
		}) {
			assert.Contains(t, callDapr(operation), cause, operation)
		}

		p.waitForLog(`delivered orders "last"`)
		assert.Equal(t, 1, strings.Count(p.readLog(), `delivered orders {"status":"ok"}`))
		assert.NotContains(t, d.Log(), "unknown status", "Dapr treated a handler's status field as a failure")
	})
}

// The daprd flags match the injector annotations that core/kube/podspec sets.
func TestDapr_SidecarExitsAfterLastInFlightRequest(t *testing.T) {
	t.Parallel()
	p, d := startWithDapr(t, node, "--dapr-block-shutdown-duration", "1h", "--enable-app-health-check",
		"--app-health-check-path", shimenv.DaprHealthPath, "--app-health-probe-interval", "1", "--app-health-threshold", "1")
	query, releaseBarrier := p.newBarrier()
	inFlightResponse := p.getAsync("/dapr/late" + query)
	p.waitForLog("waiting")

	d.Signal(syscall.SIGTERM)
	p.terminate()
	p.requireConsistently(3*time.Second, func() bool { return !strings.Contains(d.Log(), "entering shutdown") })
	p.post("/dapr", jsonType, `["publish", "pubsub", "orders", "too late"]`)
	releaseBarrier()
	assert.JSONEq(t, `{"password": "correct horse"}`, (<-inFlightResponse).body)
	assert.Zero(t, p.waitForExitStatus())
	assert.NotContains(t, p.readLog(), "too late", "a terminating pod received an event")
	testutil.WaitUntilTrue(t, func() bool { return strings.Contains(d.Log(), "App reported unhealthy") })
}

func TestDapr_RunsGoSample(t *testing.T) {
	t.Parallel()
	port := bench.AllocatePort(t)
	d := startDaprd(t, port)
	program := filepath.Join(t.TempDir(), "sample")
	bench.Run(t, "go", "build", "-C", "../../samples/dapr/go", "-o", program, ".")
	sample := bench.Start(t, []string{"PORT=" + port, "HOST=127.0.0.1", "DAPR_GRPC_PORT=" + d.grpcPort}, program)
	d.waitUntilInitialized(t)

	sampleClient := &shimProcess{t: t, client: http.DefaultClient, env: stringMap{shimenv.EnvPort: port}}
	assert.JSONEq(t, `{"saved": "tea", "greeting": "hello", "secretLength": 13}`, sampleClient.post("/order", "text/plain", "tea").body)
	testutil.WaitUntilTrue(t, func() bool { return strings.Contains(sample.Log(), "delivered: tea") })
}
