package shim_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/mirror"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestShim_TelemetryAndEventsUseCABundle(t *testing.T) {
	t.Parallel()
	var requestedPaths sync.Map
	url, certificate := mirror.ServeTLS(t, "127.0.0.1", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requestedPaths.Store(r.URL.Path, true)
	}))
	startWithCABundle := func(caBundle string) *shimProcess {
		return startReadyShim(t, "nodejs26", stringMap{
			shimenv.EnvTracesEndpoint: url, shimenv.EnvMetricsEndpoint: url, shimenv.EnvPublisherProxy: url + "/publish",
			shimenv.EnvCACertificates: caBundle, "OTEL_BSP_SCHEDULE_DELAY": "50", "OTEL_METRIC_EXPORT_INTERVAL": "200",
		})
	}

	shimWithoutCA := startWithCABundle("")
	assert.Equal(t, http.StatusInternalServerError, shimWithoutCA.get("/emit").status)
	testutil.WaitUntil(t, func(c *assert.CollectT) {
		for _, operation := range []string{"not published", "/v1/traces", "/v1/metrics"} {
			assert.Regexp(c, operation+`.*spec\.build\.caBundleConfigMapName`, shimWithoutCA.readLog())
		}
	})

	shimWithCA := startWithCABundle(certificate)
	assert.Equal(t, "emitted", shimWithCA.get("/emit").body)
	testutil.WaitUntil(t, func(c *assert.CollectT) {
		for _, path := range []string{"/publish", "/v1/traces", "/v1/metrics"} {
			_, requested := requestedPaths.Load(path)
			assert.True(c, requested, path)
		}
	})
}
