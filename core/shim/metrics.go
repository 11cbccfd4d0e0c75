package shim

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// otherMethod is the method label for HTTP methods without their own series, so that clients cannot
// increase cardinality.
const otherMethod = "OTHER"

var durationBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180}

type metrics struct {
	registry    *prometheus.Registry
	inFlight    prometheus.Gauge
	loadSeconds prometheus.Gauge
	restarts    prometheus.Counter
	// byMethod creates a method's series on first use and caches it, to avoid a label lookup per request.
	byMethod map[string]func() *methodSeries
}

type methodSeries struct {
	method             string
	requests, failures prometheus.Counter
	duration           prometheus.Observer
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	factory, labels := promauto.With(registry), []string{"method"}
	requests := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "function_calls_total", Help: "Requests that the function received.",
	}, labels)
	failures := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "function_failures_total", Help: "Requests that ended with a status of 500 or above.",
	}, labels)
	duration := factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "function_duration_seconds", Help: "Time from a request's head to the end of its response.", Buckets: durationBuckets,
	}, labels)

	m := &metrics{
		registry: registry,
		inFlight: factory.NewGauge(prometheus.GaugeOpts{
			Name: "function_calls_in_flight", Help: "Requests whose response is not complete.",
		}),
		loadSeconds: factory.NewGauge(prometheus.GaugeOpts{
			Name: "function_load_seconds", Help: "Time that the handler took to load.",
		}),
		restarts: factory.NewCounter(prometheus.CounterOpts{
			Name: "function_worker_restarts_total", Help: "Workers that crashed, or were replaced because they were unresponsive.",
		}),
		byMethod: map[string]func() *methodSeries{},
	}
	for _, method := range []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut,
		http.MethodPatch, http.MethodDelete, http.MethodOptions, otherMethod,
	} {
		m.byMethod[method] = sync.OnceValue(func() *methodSeries {
			return &methodSeries{method, requests.WithLabelValues(method), failures.WithLabelValues(method), duration.WithLabelValues(method)}
		})
	}
	return m
}

func (m *metrics) recordStart(method string) *methodSeries {
	getSeries, known := m.byMethod[method]
	if !known {
		getSeries = m.byMethod[otherMethod]
	}
	s := getSeries()
	s.requests.Inc()
	m.inFlight.Inc()
	return s
}

func (m *metrics) recordEnd(s *methodSeries, status int, duration time.Duration) {
	m.inFlight.Dec()
	s.duration.Observe(duration.Seconds())
	if status >= http.StatusInternalServerError {
		s.failures.Inc()
	}
}
