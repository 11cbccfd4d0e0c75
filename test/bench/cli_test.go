package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const commandSamples = 30

// compareCommands runs polyfnCommand and peerCommand alternately, after one warm-up run each, and compares their
// median durations. Each must print at least minLineCount lines.
func compareCommands(b *testing.B, measure string, minLineCount int, polyfnCommand, peerCommand []string) Row {
	b.Helper()
	var samples [2][]time.Duration
	for range commandSamples + 1 {
		for i, command := range [][]string{polyfnCommand, peerCommand} {
			startTime := time.Now()
			output, err := exec.CommandContext(b.Context(), command[0], command[1:]...).Output()
			samples[i] = append(samples[i], time.Since(startTime))
			require.NoError(b, err)
			require.GreaterOrEqual(b, strings.Count(string(output), "\n"), minLineCount)
		}
	}
	return Row{Measure: measure, Polyfn: Millis(Percentile(samples[0][1:], 50)), Peer: Millis(Percentile(samples[1][1:], 50)), AtMost: 1}
}

func BenchmarkCommandLine(b *testing.B) {
	const functionCount = 1000
	polyfn := Build(b, "cmd/polyfn")
	plane := startAPIServer(b)
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, "kubeconfig"), plane.Kubeconfig, 0o600))
	b.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	b.Setenv("KUBECACHEDIR", dir)

	runInParallel(b, functionCount, func(n int) error {
		return plane.client.Create(b.Context(), newIdleFunction("default", fmt.Sprint("function-", n)))
	})

	Report("Command line",
		compareCommands(b, "version, ms, vs. kubectl version --client", 1, []string{polyfn, "version"}, []string{"kubectl", "version", "--client"}),
		compareCommands(b, "list 1,000 Functions, ms, vs. kubectl get", functionCount, []string{polyfn, "list"}, []string{"kubectl", "get", "functions"}),
	)
}

func BenchmarkSaveToResponse(b *testing.B) {
	dir, port := b.TempDir(), AllocatePort(b)
	handler, server := filepath.Join(dir, "hello.js"), filepath.Join(dir, "server.js")
	saveVersion := func(version int) string {
		response := fmt.Sprint("version ", version)
		require.NoError(b, os.WriteFile(handler, fmt.Appendf(nil, "module.exports = { main: () => %q };", response), 0o600))
		return response
	}
	saveVersion(0)
	require.NoError(b, os.WriteFile(server, []byte(`require("node:http").createServer((_, r) => r.end()).listen(process.env.PORT, "127.0.0.1");`), 0o600))
	dev := Start(b, nil, Build(b, "cmd/polyfn"), "dev", "--dir", b.TempDir(), "--listen", "127.0.0.1:"+port, handler)
	url := "http://127.0.0.1:" + port + "/default/hello"
	dev.WaitForURL(url)

	var reloadTimes, nodeStartTimes []time.Duration
	for version := 1; version <= commandSamples; version++ {
		const sampleInterval = 300 * time.Millisecond // The previous sample's processes exit during this interval.
		time.Sleep(sampleInterval)
		saveTime, expected := time.Now(), saveVersion(version)
		for response, _ := dev.WaitForURL(url); response != expected; response, _ = dev.WaitForURL(url) {
			time.Sleep(2 * time.Millisecond) // This equals the poll interval of WaitForURL.
		}
		reloadTimes = append(reloadTimes, time.Since(saveTime))

		time.Sleep(sampleInterval)
		barePort := AllocatePort(b)
		node := Start(b, []string{"PORT=" + barePort}, "node", server)
		_, elapsed := node.WaitForURL("http://127.0.0.1:" + barePort)
		node.Stop()
		nodeStartTimes = append(nodeStartTimes, elapsed)
	}
	Report("polyfn dev", Row{
		Measure: "save to new response, ms, vs. the start of a bare Node.js server",
		Polyfn:  Millis(Percentile(reloadTimes, 50)), Peer: Millis(Percentile(nodeStartTimes, 50)), AtMost: 2,
	})
}
