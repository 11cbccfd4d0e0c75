package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Load holds the parameters of one wrk run.
type Load struct {
	URL string
	// Connections defaults to 50 and Seconds to 3.
	Connections, Seconds int
	// Headers have the form "Name: value".
	Headers []string
	// Body, if set, is sent with the method POST.
	Body string
	// CommandPrefix is prepended to the wrk command line, for example to run wrk in the test cluster's network
	// namespace.
	CommandPrefix []string
}

// Result holds the throughput and latency of one wrk run.
type Result struct {
	PerSecond float64
	P50, P99  time.Duration
}

var perSecondLine = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)

// RunWrk generates load from one thread. Any failed request fails the benchmark.
func RunWrk(tb testing.TB, load Load) Result {
	tb.Helper()
	command := slices.Concat(load.CommandPrefix, []string{
		"wrk", "--latency", "--timeout", "30s", "--threads", "1",
		"--connections", strconv.Itoa(cmp.Or(load.Connections, 50)),
		"--duration", strconv.Itoa(cmp.Or(load.Seconds, 3)),
	})
	for _, header := range load.Headers {
		command = append(command, "--header", header)
	}
	if load.Body != "" {
		script := filepath.Join(tb.TempDir(), "post.lua")
		require.NoError(tb, os.WriteFile(script, []byte("wrk.method = 'POST'\nwrk.body = [==["+load.Body+"]==]"), 0o600))
		command = append(command, "--script", script)
	}
	report := Run(tb, append(command, load.URL)...)
	require.NotContains(tb, report, "Non-2xx")
	require.NotContains(tb, report, "Socket errors")
	return Result{
		PerSecond: parseNumber(tb, perSecondLine, report),
		P50:       parseLatency(tb, report, 50),
		P99:       parseLatency(tb, report, 99),
	}
}

// Compare runs a warm-up and then the loads alternately, so that noise affects them equally. For each load it returns
// the round with the median throughput.
func Compare(tb testing.TB, roundCount int, loads ...Load) []Result {
	tb.Helper()
	for _, warmUp := range loads {
		warmUp.Seconds = 1
		RunWrk(tb, warmUp)
	}
	runs := make([][]Result, len(loads))
	for range roundCount {
		for i, load := range loads {
			runs[i] = append(runs[i], RunWrk(tb, load))
		}
	}
	medians := make([]Result, len(loads))
	for i, results := range runs {
		slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.PerSecond, b.PerSecond) })
		medians[i] = results[len(results)/2]
	}
	return medians
}

func parseLatency(tb testing.TB, report string, percentile int) time.Duration {
	tb.Helper()
	duration, err := time.ParseDuration(findSubmatch(tb, regexp.MustCompile(fmt.Sprintf(`(?m)^\s+%d%%\s+(\S+)`, percentile)), report))
	require.NoError(tb, err)
	return duration
}

func parseNumber(tb testing.TB, pattern *regexp.Regexp, text string) float64 {
	tb.Helper()
	value, err := strconv.ParseFloat(findSubmatch(tb, pattern, text), 64)
	require.NoError(tb, err)
	return value
}

func findSubmatch(tb testing.TB, pattern *regexp.Regexp, text string) string {
	tb.Helper()
	match := pattern.FindStringSubmatch(text)
	require.NotNil(tb, match, "no %s in:\n%s", pattern, text)
	return match[1]
}
