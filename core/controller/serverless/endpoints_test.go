package serverless_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/apiserver"
)

func (f *fixture) createService(namespace, name, spec string) *unstructured.Unstructured {
	f.Helper()
	return f.createObject(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s}, spec: %s}", namespace, name, spec))
}

func (f *fixture) waitForEndpoints(s client.Object, eventingURL, tracingURL, metricsURL string) v1alpha1.EndpointSources {
	f.Helper()
	return f.waitForStatus(s, func(t *assert.CollectT, status v1alpha1.ServerlessStatus) {
		assert.Equal(t, []string{eventingURL, tracingURL, metricsURL}, []string{status.EventingEndpoint, status.TracingEndpoint, status.MetricsEndpoint})
	}).EndpointSources
}

func TestDiscovery_TracksServiceChanges(t *testing.T) {
	const (
		otlpServiceSpec = "{ports: [{name: grpc, port: 4317}, {name: http, port: 4318}]}"
		publisherURL    = "http://eventing-publisher-proxy.kyma-system.svc.corp.example/publish"
		jaegerURL       = "http://tracing-jaeger-collector.kyma-system.svc.corp.example:4318/v1/traces"
		prometheusURL   = "http://prometheus-server.kyma-system.svc.corp.example/api/v1/otlp/v1/metrics"
		collectorURL    = "http://my-otel-collector.kyma-system.svc.corp.example:4318"
		kymaTracesURL   = "http://telemetry-otlp-traces.kyma-system.svc.corp.example:4318/v1/traces"
	)
	f := newFixture(t)
	s := f.createServerless("{}")
	f.waitForEndpoints(s, "", "", "")

	f.createObject("{apiVersion: v1, kind: Namespace, metadata: {name: kyma-system}}")
	f.createService("kyma-system", "jaeger-query", "{ports: [{port: 16686}]}")
	f.createService("kyma-system", "prometheus-operated", "{clusterIP: None, ports: [{port: 9090}]}")
	f.createService("kyma-system", "prometheus-node-exporter", "{ports: [{port: 9100}]}")
	f.createService("kyma-system", "prometheus-server", "{ports: [{port: 80, targetPort: 9090}]}")
	f.createService("kyma-system", "tracing-jaeger-collector", otlpServiceSpec)
	proxyService := f.createService("kyma-system", "eventing-publisher-proxy", "{ports: [{port: 80, targetPort: 8080}]}")
	sources := f.waitForEndpoints(s, publisherURL, jaegerURL, prometheusURL)
	assert.Equal(t, "Service kyma-system/tracing-jaeger-collector", sources.Tracing)

	collectorService := f.createService("kyma-system", "my-otel-collector", otlpServiceSpec)
	f.waitForEndpoints(s, publisherURL, collectorURL+"/v1/traces", collectorURL+"/v1/metrics")
	telemetryService := f.createService("kyma-system", "telemetry-otlp-traces", otlpServiceSpec)
	f.waitForEndpoints(s, publisherURL, kymaTracesURL, collectorURL+"/v1/metrics")

	for _, service := range []client.Object{proxyService, collectorService, telemetryService} {
		require.NoError(t, f.adminClient.Delete(t.Context(), service))
	}
	assert.Empty(t, f.waitForEndpoints(s, "", jaegerURL, prometheusURL).Eventing)

	f.patchObject(s, `spec: {tracing: {endpoint: "https://traces.example.com/v1/traces"}, otlpMetricsEndpoint: ""}`)
	sources = f.waitForEndpoints(s, "", "https://traces.example.com/v1/traces", "")
	assert.Equal(t, v1alpha1.EndpointSources{Tracing: "spec.tracing.endpoint", Metrics: "spec.otlpMetricsEndpoint"}, sources)
}

func TestDiscovery_SearchesOnlyTrustedNamespaces(t *testing.T) {
	f := newFixture(t)
	tenantNamespace, trustedNamespace := apiserver.CreateNamespace(t), apiserver.CreateNamespace(t)
	f.createService(tenantNamespace, "telemetry-otlp-traces", "{ports: [{port: 4318}]}")
	f.createService(trustedNamespace, "jaeger", "{ports: [{port: 4318}]}")
	s := f.createServerless("{}")
	f.waitForEndpoints(s, "", "", "")
	f.patchObject(s, "spec: {discovery: {namespaces: ["+trustedNamespace+"]}}")
	f.waitForEndpoints(s, "", "http://jaeger."+trustedNamespace+".svc.corp.example:4318/v1/traces", "")
	f.patchObject(s, "spec: {discovery: {namespaces: []}}")
	f.waitForEndpoints(s, "", "", "")
}
