package gateway

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/gateway/balance"
)

type metrics struct {
	registry                         *prometheus.Registry
	requests, rejections, coldStarts *prometheus.CounterVec
	durations, queueDurations        *prometheus.HistogramVec
}

func newMetrics(g *Gateway) *metrics {
	const prefix = "polyfn_gateway_"
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	newGauge := func(name, help string, value func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(value()) })
	}
	newCounter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	newHistogram := func(name, help string) *prometheus.HistogramVec {
		buckets := []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60}
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, []string{"namespace", "function"})
	}
	newGauge("routes", "Functions that the gateway has a route for.", g.routes.routeCount)
	newGauge("connections", "Open client connections.", g.listeners.conns.connectionCount)
	newGauge("open_calls", "In-flight and queued requests.", func() int { return int(g.listeners.openRequests.Load()) })
	newGauge("held_calls", "Requests that are queued for an instance.", g.balancer.CountQueued)
	return &metrics{
		registry:       registry,
		requests:       newCounter("calls_total", "Completed requests, by status code.", "namespace", "function", "code"),
		rejections:     newCounter("refusals_total", "Requests that the gateway rejected, by reason.", "reason"),
		coldStarts:     newCounter("cold_starts_total", "Requests that were the first to be queued for a revision with no instance.", "namespace", "function"),
		durations:      newHistogram("call_duration_seconds", "Time from a request's header to the end of its response."),
		queueDurations: newHistogram("hold_duration_seconds", "Time that queued requests waited for an instance."),
	}
}

// functionMetrics holds one Function's series. They are created on its first request, so an idle Function has none,
// and deleted with its route.
type functionMetrics struct {
	vectors         *metrics
	namespace, name string

	mu       sync.Mutex
	requests map[int]prometheus.Counter
	duration prometheus.Observer
	removed  bool
}

func (m *metrics) forFunction(function types.NamespacedName) *functionMetrics {
	return &functionMetrics{vectors: m, namespace: function.Namespace, name: function.Name}
}

func (m *functionMetrics) observeRequest(status int, elapsed time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed {
		return
	}
	if m.requests == nil {
		m.requests, m.duration = map[int]prometheus.Counter{}, m.vectors.durations.WithLabelValues(m.namespace, m.name)
	}
	if m.requests[status] == nil {
		m.requests[status] = m.vectors.requests.WithLabelValues(m.namespace, m.name, strconv.Itoa(status))
	}
	m.requests[status].Inc()
	m.duration.Observe(elapsed.Seconds())
}

func (m *functionMetrics) observeQueueTime(request *balance.Request) {
	if request.Queued == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed {
		return
	}
	m.vectors.queueDurations.WithLabelValues(m.namespace, m.name).Observe(request.Queued.Seconds())
	if request.ColdStart {
		m.vectors.coldStarts.WithLabelValues(m.namespace, m.name).Inc()
	}
}

func (m *functionMetrics) remove() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removed = true
	for status := range m.requests {
		m.vectors.requests.DeleteLabelValues(m.namespace, m.name, strconv.Itoa(status))
	}
	m.vectors.durations.DeleteLabelValues(m.namespace, m.name)
	m.vectors.queueDurations.DeleteLabelValues(m.namespace, m.name)
	m.vectors.coldStarts.DeleteLabelValues(m.namespace, m.name)
}
