package conformance

import (
	"io"
	"log"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

// withImageSource pushes an image that listens on PORT and exits immediately on SIGTERM, and sets it as the source.
func withImageSource(t *testing.T, host, responseBody string) harness.Mutation {
	t.Helper()
	image := harness.PushNodeImage(t, host, fstest.MapFS{"index.js": {Mode: 0o644, Data: []byte(`
		process.on('SIGTERM', () => process.exit());
		require('http').createServer((_, response) => response.end('` + responseBody + `')).listen(process.env.PORT);`)}})
	return func(f *v1alpha2.FunctionSpec) {
		f.Runtime, f.Source = "", v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: image}}
	}
}

func TestImageSource_UpdatesWithoutFailureAndScalesToZero(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.ImageSource, driver.CoreAutoscaler)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", "", withImageSource(t, "", "one"))).Status.URL

	stopLoad := s.StartLoad(url)
	s.Edit("orders", withImageSource(t, "", "two"))
	s.WaitForBody(url, "two")
	s.WaitUntil(func(t *assert.CollectT) { assert.Len(t, s.ListPods(t), 1) })
	stopLoad()

	s.Edit("orders", harness.WithScaleToZero(1))
	assert.Contains(t, strings.Join(s.WaitScaledToZero("orders").Status.Notes, "\n"), "without a warm pod")
	assert.Equal(t, "two", s.GetBody(url))
}

func TestImagePullFailure_IsReportedWhilePreviousRevisionServes(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.ImageSource)
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("orders", "return 'old'")).Status.URL

	// The controller reads from a registry on a private address without TLS. Nodes require TLS.
	plainHTTPRegistryURL := mirror.Serve(t, harness.RequireNodeAddress(t), registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	s.Edit("orders", withImageSource(t, strings.TrimPrefix(plainHTTPRegistryURL, "http://"), "new"))
	s.WaitForFailure("orders", "ImagePullFailed")
	assert.Equal(t, "old", s.GetBody(url))
}
