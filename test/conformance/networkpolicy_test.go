package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/test/harness"
)

func TestNetworkPolicy_OpensMetricsOnlyToLabeledNamespaces(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	harness.RequireRegistry(t) // Other clusters may not enforce NetworkPolicy.
	s := harness.New(t)
	url := s.Deploy(harness.NewNodeFunction("scraper",
		`return fetch(event.query.url, { signal: AbortSignal.timeout(3000) }).then((r) => String(r.status), () => 'blocked')`)).Status.URL
	waitForScrapeResult := func(expected string) {
		for component, port := range map[string]int{"controller": 8080, "gateway": 8081} {
			s.WaitUntil(func(t *assert.CollectT) {
				var pods corev1.PodList
				require.NoError(t, s.Client.List(s.T.Context(), &pods, client.InNamespace(meta.SystemNamespace),
					client.MatchingLabels{"app.kubernetes.io/component": component}))
				require.NotEmpty(t, pods.Items)
				assert.Equal(t, expected, s.GetBody(fmt.Sprintf("%s?url=http://%s:%d/metrics", url, pods.Items[0].Status.PodIP, port)), component)
			})
		}
	}

	waitForScrapeResult("blocked")
	s.Kubectl("label", "namespace", s.Namespace, "polyfn.io/metrics=allowed")
	waitForScrapeResult("200")
}
