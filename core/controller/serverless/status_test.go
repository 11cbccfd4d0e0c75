package serverless_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestReconcile_EmptySpecIsReadyAndIdempotent(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{}")
	status := f.waitForState(s, v1alpha1.StateReady)
	assert.Equal(t, "kyma", status.Driver)
	assert.Equal(t, metav1.ConditionTrue, status.Served)
	assert.Equal(t, v1alpha1.InternalRegistry, status.DockerRegistry)
	assert.Equal(t, "localhost:32137", status.RegistryPullAddress)
	assert.NotEmpty(t, status.Exposure.URL)
	assert.Empty(t, status.Notes)
	assert.Contains(t, status.Components, v1alpha1.Component{Name: "gateway", Replicas: 2, AvailableReplicas: 1})

	listOwnWrites := func() []string {
		return slices.DeleteFunc(f.writes.All(), func(write string) bool { return !strings.Contains(write, f.serverlessName) })
	}
	f.waitForState(f.createObject(formatServerlessManifest(meta.SystemNamespace, "earlier", "{}")), v1alpha1.StateReady)
	previousWrites := listOwnWrites()
	require.NotEmpty(t, previousWrites)
	f.patchObject(s, "metadata: {annotations: {touched: 'yes'}}")
	// The single worker processes requests in order, so the annotation is reconciled before "later" is ready.
	f.waitForState(f.createObject(formatServerlessManifest(meta.SystemNamespace, "later", "{}")), v1alpha1.StateReady)
	assert.Equal(t, previousWrites, listOwnWrites())
}

func TestState_FollowsComponentAvailability(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{}")
	gateway := f.setAvailableReplicas("gateway", "0")
	f.waitForState(s, v1alpha1.StateProcessing, "polyfn-gateway")
	f.patchStatus(gateway, "{conditions: [{type: ReplicaFailure, status: 'True', message: exceeded quota}]}")
	f.waitForState(s, v1alpha1.StateError, "polyfn-gateway", "exceeded quota")
	f.setAvailableReplicas("gateway", "2")
	f.waitForState(s, v1alpha1.StateReady)
}

func TestState_FollowsBackendCRD(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{driver: local}")
	f.waitForState(s, v1alpha1.StateError, "DriverUnavailable", "kyma, knative")
	f.patchObject(s, "spec: {driver: knative}")
	f.waitForState(s, v1alpha1.StateError, "BackendMissing", "Workload.backend.example.com")
	crd := f.createObject(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: workloads.backend.example.com},
spec: {group: backend.example.com, scope: Namespaced, names: {kind: Workload, plural: workloads},
versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	f.waitForState(s, v1alpha1.StateReady)
	require.NoError(t, f.adminClient.Delete(t.Context(), crd))
	f.waitForState(s, v1alpha1.StateError, "BackendMissing")
}

func TestReconcile_OtherNamespaceIsNotServed(t *testing.T) {
	f := newFixture(t)
	s := f.createObject(formatServerlessManifest(apiserver.CreateNamespace(t), "default", "{exposure: {serviceType: LoadBalancer}}"))
	status := f.waitForState(s, v1alpha1.StateWarning, "WrongNamespace", meta.SystemNamespace)
	assert.Equal(t, metav1.ConditionFalse, status.Served)
	assert.Zero(t, status.Exposure)
}

func TestState_ReportsConflictingAliasFields(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless(`{logLevel: info, controllerLogLevel: debug, otlpTracesEndpoint: "http://a", tracing: {endpoint: ""},
functionTimeoutSeconds: 5, functionTimeoutSec: "6"}`)
	f.waitForState(s, v1alpha1.StateError, "spec.logLevel", "spec.tracing.endpoint", "spec.functionTimeoutSec:")
	f.patchObject(s, `spec: {logLevel: debug, tracing: {endpoint: "http://a"}, functionTimeoutSec: "5"}`)
	f.waitForState(s, v1alpha1.StateReady)
}

func TestNotes_ListIgnoredKymaFields(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless(`{tracing: {endpoint: "http://traces:4318/v1/traces"}, eventing: {endpoint: ""}, defaultRuntimePodPreset: L,
logLevel: warn, logFormat: console, functionRequeueDuration: 5m, healthzLivenessTimeout: 10s, defaultBuildJobPreset: fast,
dockerRegistry: {enableInternal: true, secretName: regcred}, functionBuildMaxSimultaneousJobs: "5", enableNetworkPolicies: true,
targetCPUUtilizationPercentage: "50", functionBuildExecutorArgs: "--insecure", functionRequestBodyLimitMb: "1", functionTimeoutSec: "180"}`)
	notes := strings.Join(f.waitForState(s, v1alpha1.StateReady).Notes, "\n")
	for _, expectedNote := range []string{
		"functionRequeueDuration", "healthzLivenessTimeout", "enableNetworkPolicies", "targetCPUUtilizationPercentage",
		"functionBuildExecutorArgs", "regcred is unused",
	} {
		assert.Contains(t, notes, expectedNote)
	}
}

func TestAdmission_RejectsInvalidValues(t *testing.T) {
	for _, spec := range []string{
		"maxRequestPayloadSize: big", "maxRequestPayloadSize: -2MB", "maxRequestPayloadSize: 0MB", "maxRequestPayloadSize: 2mb",
		"defaultFunctionRuntimePreset: XXL", "defaultFunctionBuildPreset: quick", "defaultRuntimePodPreset: fast",
		"otlpTracesEndpoint: collector:4318", "otlpMetricsEndpoint: 'ftp://collector'", "eventingPublisherProxy: 'http://'",
		"otlpTracesEndpoint: 'http://collector:port/v1/traces'", "otlpTracesEndpoint: 'http://user:password@collector'",
		"tracing: {endpoint: 'a b'}", "controllerLogLevel: loud", "gatewayLogLevel: DEBUG", "logFormat: xml",
		"maxParallelFunctionBuilds: 0", "functionTimeoutSeconds: 0", "dockerRegistry: {gateway: kyma-gateway}",
		"discovery: {namespaces: ['']}", "runtimes: {nodejs12: {image: node}}",
	} {
		err := apiserver.NewAdminClient(t).Create(t.Context(), testutil.ParseYAML[*unstructured.Unstructured](t, formatServerlessManifest(meta.SystemNamespace, "bad", "{"+spec+"}")), client.DryRunAll)
		field, _, _ := strings.Cut(spec, ":")
		if assert.True(t, apierrors.IsInvalid(err), "%s: %v", spec, err) {
			assert.ErrorContains(t, err, "spec."+field)
		}
	}
}

func TestDeletion_WaitsForFunctions(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{}")
	namespace := apiserver.CreateNamespace(t)
	createFunction := func(name, status string) *unstructured.Unstructured {
		fn := f.createObject(fmt.Sprintf(`{apiVersion: serverless.kyma-project.io/v1alpha2, kind: Function, metadata: {namespace: %s, name: %s},
spec: {serverlessName: %s, runtime: nodejs26, source: {inline: {source: x}}}}`, namespace, name, f.serverlessName))
		f.patchStatus(fn, status)
		return fn
	}
	placedFunction := createFunction("placed", "{serverlessName: "+f.serverlessName+"}")
	movingFunction := createFunction("moving", "{serverlessName: other, leaving: [{driver: kyma, serverlessName: "+f.serverlessName+"}]}")
	createFunction("rejected", "{replicas: 0}")
	f.waitForStatus(s, func(t *assert.CollectT, status v1alpha1.ServerlessStatus) { assert.EqualValues(t, 2, status.Functions) })

	require.NoError(t, f.adminClient.Delete(t.Context(), s))
	status := f.waitForState(s, v1alpha1.StateDeleting, namespace+"/moving", namespace+"/placed")
	assert.NotEmpty(t, status.Exposure.URL, "Functions keep their address while deletion is blocked")

	require.NoError(t, f.adminClient.Delete(t.Context(), placedFunction))
	f.patchStatus(movingFunction, "{leaving: null}")
	testutil.WaitUntil(f, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(f.adminClient.Get(t.Context(), client.ObjectKeyFromObject(s), s)))
	})
}
