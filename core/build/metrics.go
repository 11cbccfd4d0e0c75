package build

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/polyfn/polyfn/core/build/runner"
)

type metrics struct {
	buildsTotal  *prometheus.CounterVec
	duration     *prometheus.HistogramVec
	queuedBuilds prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		buildsTotal: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "polyfn_builds_total", Help: "Finished builds, by kind and result.",
		}, []string{"kind", "result"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "polyfn_build_duration_seconds", Help: "Duration of builds, excluding the time spent queued.",
			Buckets: []float64{0.05, 0.1, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900},
		}, []string{"kind"}),
		queuedBuilds: factory.NewGauge(prometheus.GaugeOpts{Name: "polyfn_builds_queued", Help: "Builds that wait for a slot."}),
	}
}

func (m *metrics) measureBuild(kind string, build func() error) error {
	startedAt := time.Now()
	err, result := build(), "success"
	if errors.Is(err, runner.ErrCanceled) || errors.Is(err, context.Canceled) {
		result = "abandoned"
	} else if err != nil {
		result = "failure"
	}
	m.buildsTotal.WithLabelValues(kind, result).Inc()
	m.duration.WithLabelValues(kind).Observe(time.Since(startedAt).Seconds())
	return err
}
