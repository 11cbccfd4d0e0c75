// Package leak detects goroutine and file descriptor leaks in running processes from their Prometheus metrics.
//
// It repeats one round of work and samples each count between rounds. A leak increases the count in every
// round, even if only by one. A pool or cache can add much more, but stops growing once it is full. The
// criterion is therefore how often a count increases, not by how much.
package leak

import (
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// These constants name the metrics of the Prometheus Go client that a Detector samples.
const (
	Goroutines      = "go_goroutines"
	FileDescriptors = "process_open_fds"
	// HeapTarget is not checked for steady growth, because it changes with every garbage collection.
	HeapTarget = "go_memstats_next_gc_bytes"
)

const (
	minRoundCount = 3
	// maxExtraRoundCount is the number of additional rounds in which a count must keep growing before it is reported.
	maxExtraRoundCount = 17
	readsPerSample     = 10
)

// Key identifies one metric of one process.
type Key struct{ Process, Metric string }

// Series contains the samples of each metric: one after the warm-up round and one after each later round.
type Series map[Key][]float64

// FindLeaks returns the goroutine and file descriptor counts that increased in at least two thirds of the rounds.
func FindLeaks(series Series) (leaks []Key) {
	for key, samples := range series {
		increaseCount := 0
		for i := 1; i < len(samples); i++ {
			if samples[i] > samples[i-1] {
				increaseCount++
			}
		}
		if key.Metric != HeapTarget && increaseCount > 0 && 3*increaseCount >= 2*(len(samples)-1) {
			leaks = append(leaks, key)
		}
	}
	return leaks
}

// Detector runs a workload and finds the leaks that it causes.
type Detector struct {
	// RunRound performs the same operations on every call, and must not change the total number of objects.
	RunRound func(round int)
	// Scrape returns the metrics of each process in the Prometheus text format, keyed by a name that
	// changes if the process restarts.
	Scrape func() map[string]string
	// MinDuration is the minimum duration of the rounds, including the warm-up.
	MinDuration time.Duration
	// ReadInterval is the delay between the scrapes of one sample.
	ReadInterval time.Duration
}

// Run runs a warm-up round, and then at least minRoundCount rounds until MinDuration has elapsed. While
// FindLeaks reports a key, it runs up to maxExtraRoundCount more. It returns the keys that were reported
// after every one of those rounds, and all samples.
func (d Detector) Run(t testing.TB) (leaks []Key, series Series) {
	t.Helper()
	series = Series{}
	round := 0
	runAndSample := func() {
		d.RunRound(round)
		round++
		for key, value := range d.takeSample(t) {
			series[key] = append(series[key], value)
		}
		require.NotEmpty(t, series, "Scrape returned no process")
		for key, samples := range series {
			require.Len(t, samples, round, "process %s was replaced or has restarted", key.Process)
		}
	}
	for deadline := time.Now().Add(d.MinDuration); round <= minRoundCount || time.Now().Before(deadline) && !t.Failed(); {
		runAndSample()
	}
	leaks = FindLeaks(series)
	for extraRound := 0; extraRound < maxExtraRoundCount && len(leaks) > 0; extraRound++ {
		runAndSample()
		currentLeaks := FindLeaks(series)
		leaks = slices.DeleteFunc(leaks, func(key Key) bool { return !slices.Contains(currentLeaks, key) })
	}
	return leaks, series
}

// takeSample returns the minimum of each metric over readsPerSample scrapes, which excludes in-flight work.
func (d Detector) takeSample(t testing.TB) map[Key]float64 {
	t.Helper()
	sample := map[Key]float64{}
	for range readsPerSample {
		time.Sleep(d.ReadInterval)
		for process, metrics := range d.Scrape() {
			for _, metric := range []string{Goroutines, FileDescriptors, HeapTarget} {
				key, value := Key{process, metric}, parseGauge(t, metrics, metric)
				if minimum, found := sample[key]; !found || value < minimum {
					sample[key] = value
				}
			}
		}
	}
	return sample
}

func parseGauge(t testing.TB, metrics, name string) float64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(metrics)
	require.NotNil(t, match, "metric %s is missing", name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return value
}
