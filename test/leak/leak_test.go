package leak_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/leak"
)

func TestFindLeaks_ReportsOnlySteadyGrowth(t *testing.T) {
	for name, test := range map[string]struct {
		samples []float64
		isLeak  bool
	}{
		"one per round":             {[]float64{50, 51, 52, 53}, true},
		"leak while a pool shrinks": {[]float64{50, 51, 30, 31}, true},
		"constant":                  {[]float64{50, 50, 50, 50}, false},
		"pool that fills once":      {[]float64{50, 50, 90, 90}, false},
		"oscillation":               {[]float64{50, 53, 50, 53, 50}, false},
		"single sample":             {[]float64{50}, false},
	} {
		goroutines := leak.Key{Metric: leak.Goroutines}
		var expected []leak.Key
		if test.isLeak {
			expected = []leak.Key{goroutines}
		}
		assert.Equal(t, expected, leak.FindLeaks(leak.Series{goroutines: test.samples, {Metric: leak.HeapTarget}: test.samples}), name)
	}
}

// The subtests measure the test process, so no test in this package may be parallel.
func TestDetector_FindsOneLeakPerRoundInTestProcess(t *testing.T) {
	for name, test := range map[string]struct {
		runRound func(t *testing.T, round int)
		expected []leak.Key
	}{
		"goroutine leak":       {func(t *testing.T, _ int) { leakGoroutine(t) }, []leak.Key{{Process: "self", Metric: leak.Goroutines}}},
		"file descriptor leak": {func(t *testing.T, _ int) { leakFile(t) }, []leak.Key{{Process: "self", Metric: leak.FileDescriptors}}},
		"no leak":              {func(*testing.T, int) {}, nil},
		"pool that fills over six rounds": {func(t *testing.T, round int) {
			if round < 6 {
				leakGoroutine(t)
				leakFile(t)
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			detector := leak.Detector{RunRound: func(round int) { test.runRound(t, round) }, Scrape: scrapeTestProcess, ReadInterval: time.Millisecond}
			actual, series := detector.Run(t)
			assert.ElementsMatch(t, test.expected, actual, "samples: %v", series)
		})
	}
}

func scrapeTestProcess() map[string]string {
	response := httptest.NewRecorder()
	promhttp.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return map[string]string{"self": response.Body.String()}
}

// leakGoroutine starts a goroutine that blocks until the test ends.
func leakGoroutine(t *testing.T) {
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() { <-t.Context().Done() })
	t.Cleanup(waitGroup.Wait)
}

// leakFile opens a file that stays open until the test ends.
func leakFile(t *testing.T) {
	file, err := os.Open(os.DevNull)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
}
