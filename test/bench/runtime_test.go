package bench

import (
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/otlp"
)

const runtimeDir = "testdata/runtime"

// server is a hello-world program that listens on PORT.
type server struct {
	command, env []string
}

func newShimServer(b *testing.B, runtime string, env ...string) server {
	b.Helper()
	return server{
		command: []string{Build(b, "cmd/polyfn-shim")},
		env: append(env,
			shimenv.EnvRuntime+"="+runtime, shimenv.EnvAppDir+"="+runtimeDir,
			shimenv.EnvHost+"=127.0.0.1", shimenv.EnvAdminPort+"=0"),
	}
}

func (s server) start(b *testing.B) (*Process, Load, time.Duration) {
	b.Helper()
	port := AllocatePort(b)
	process := Start(b, slices.Concat(s.env, []string{"PORT=" + port}), s.command...)
	url := "http://127.0.0.1:" + port + "/"
	body, firstResponseTime := process.WaitForURL(url)
	require.Equal(b, "Hello World!", body)
	return process, Load{URL: url, Seconds: 2}, firstResponseTime
}

// measureStartup returns the medians of the time to the first response and of the memory after it.
func (s server) measureStartup(b *testing.B) (millis, mebibytes float64) {
	b.Helper()
	var times, sizes []float64
	for range 5 {
		process, _, firstResponseTime := s.start(b)
		times, sizes = append(times, Millis(firstResponseTime)), append(sizes, process.PSS())
		process.Stop()
	}
	return Percentile(times, 50), Percentile(sizes, 50)
}

func compareServers(b *testing.B, roundCount int, servers ...server) []Result {
	b.Helper()
	loads := make([]Load, len(servers))
	for i, s := range servers {
		_, loads[i], _ = s.start(b)
	}
	return Compare(b, roundCount, loads...)
}

func BenchmarkNodeRuntime(b *testing.B) {
	polyfn := newShimServer(b, "nodejs26")
	faas := server{[]string{"node", runtimeDir + "/peers/faas.js"}, []string{"NODE_PATH=" + InstallNPM(b, "faas-js-runtime@3.0.2")}}
	// By default, faas-js-runtime logs no requests. The start script of Knative's function templates enables request
	// logging.
	loggingFaas := server{faas.command, append([]string{"FUNC_LOG_LEVEL=info"}, faas.env...)}
	bareServer := server{command: []string{"node", runtimeDir + "/peers/bare.js"}}

	polyfnStart, polyfnMemory := polyfn.measureStartup(b)
	faasStart, faasMemory := faas.measureStartup(b)
	results := compareServers(b, 3, polyfn, faas, bareServer, loggingFaas)
	Report("Node.js, hello world, 50 connections",
		Row{Measure: "requests/s, faas-js-runtime", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 3},
		Row{Measure: "requests/s, faas-js-runtime logging requests", Polyfn: results[0].PerSecond, Peer: results[3].PerSecond},
		Row{Measure: "requests/s, bare node:http", Polyfn: results[0].PerSecond, Peer: results[2].PerSecond, AtLeast: 1},
		Row{Measure: "p99 ms, faas-js-runtime", Polyfn: Millis(results[0].P99), Peer: Millis(results[1].P99)},
		Row{Measure: "idle PSS MiB, faas-js-runtime", Polyfn: polyfnMemory, Peer: faasMemory, AtMost: 0.8},
		Row{Measure: "first response ms, faas-js-runtime", Polyfn: polyfnStart, Peer: faasStart},
	)
}

func BenchmarkPythonRuntime(b *testing.B) {
	python := filepath.Join(InstallConda(b, "python=3.12", "bottle", "cheroot"), "bin", "python3")
	polyfn := newShimServer(b, "python312", shimenv.EnvInterpreter+"="+python)
	bottle := server{command: []string{python, runtimeDir + "/peers/bottle_on_cheroot.py"}}

	polyfnStart, polyfnMemory := polyfn.measureStartup(b)
	bottleStart, bottleMemory := bottle.measureStartup(b)
	results := compareServers(b, 3, polyfn, bottle)
	Report("Python, hello world, 50 connections",
		Row{Measure: "requests/s, Bottle on Cheroot", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 3},
		Row{Measure: "p99 ms, Bottle on Cheroot", Polyfn: Millis(results[0].P99), Peer: Millis(results[1].P99)},
		Row{Measure: "idle PSS MiB, Bottle on Cheroot", Polyfn: polyfnMemory, Peer: bottleMemory},
		Row{Measure: "first response ms, Bottle on Cheroot", Polyfn: polyfnStart, Peer: bottleStart},
	)
}

func BenchmarkTracingOverhead(b *testing.B) {
	receiver := &otlp.Receiver{}
	collector := httptest.NewServer(receiver)
	b.Cleanup(collector.Close)
	tracedServer := newShimServer(b, "nodejs26", shimenv.EnvTracesEndpoint+"="+collector.URL,
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1")

	results := compareServers(b, 7, tracedServer, newShimServer(b, "nodejs26"))
	require.NotEmpty(b, receiver.Spans())
	Report("Tracing 10% of requests, vs. no endpoint",
		Row{Measure: "requests/s", Polyfn: results[0].PerSecond, Peer: results[1].PerSecond, AtLeast: 0.9})
}
