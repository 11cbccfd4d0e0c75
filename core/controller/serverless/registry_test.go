package serverless_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

const istioModule = "istio.io/api@v1.32.0"

func (f *fixture) installIstioCRDs() {
	f.Helper()
	output, err := exec.CommandContext(f.Context(), "go", "mod", "download", "-json", istioModule).Output()
	require.NoError(f, err, string(output))
	var module struct{ Dir string }
	require.NoError(f, json.Unmarshal(output, &module))
	crds, err := os.ReadFile(filepath.Join(module.Dir, "kubernetes", "customresourcedefinitions.gen.yaml"))
	require.NoError(f, err)
	for crd := range strings.SplitSeq(string(crds), "\n---\n") {
		if strings.Contains(crd, "name: gateways.networking.istio.io") || strings.Contains(crd, "name: virtualservices.networking.istio.io") {
			f.createObject(crd)
		}
	}
}

func TestRegistryGateway_RequiresIstio(t *testing.T) {
	f := newFixture(t)
	namespace := apiserver.CreateNamespace(t)
	s := f.createServerless("{}")
	f.waitForState(s, v1alpha1.StateReady)

	f.patchObject(s, "spec: {dockerRegistry: {gateway: "+namespace+"/public}}")
	status := f.waitForState(s, v1alpha1.StateError, "IstioMissing")
	assert.Equal(t, "localhost:32137", status.RegistryPullAddress, "running Functions keep their images")
	f.installIstioCRDs()
	f.waitForState(s, v1alpha1.StateError, "GatewayNotFound", namespace+"/public")

	const httpServer = "{hosts: ['*.plain.example.com'], port: {name: http, number: 80, protocol: HTTP}}"
	gateway := f.createObject("{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {namespace: " + namespace + ", name: public}, spec: {servers: [" + httpServer + "]}}")
	f.waitForState(s, v1alpha1.StateError, "GatewayUnsuitable")
	f.patchObject(gateway, "spec: {servers: ["+httpServer+", {hosts: [shop.example.com, 'shop/*.shop.example.com', '*/*.example.com'], port: {name: https, number: 443, protocol: HTTPS}}]}")
	assert.Equal(t, "registry.example.com", f.waitForState(s, v1alpha1.StateReady).RegistryPullAddress)

	route := testutil.ParseYAML[*unstructured.Unstructured](t, "{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {namespace: polyfn-system, name: polyfn-registry-"+f.serverlessName+"}}")
	require.NoError(t, f.adminClient.Get(t.Context(), client.ObjectKeyFromObject(route), route))
	hosts, _, _ := unstructured.NestedStringSlice(route.Object, "spec", "hosts")
	gateways, _, _ := unstructured.NestedStringSlice(route.Object, "spec", "gateways")
	assert.Equal(t, []string{"registry.example.com"}, hosts)
	assert.Equal(t, []string{namespace + "/public"}, gateways)
	manifest, err := route.MarshalJSON()
	require.NoError(t, err)
	assert.Contains(t, string(manifest), `"host":"polyfn-registry.polyfn-system.svc.corp.example"`)

	f.patchObject(s, "spec: {dockerRegistry: null}")
	assert.Equal(t, "localhost:32137", f.waitForState(s, v1alpha1.StateReady).RegistryPullAddress)
	assert.True(t, apierrors.IsNotFound(f.adminClient.Get(t.Context(), client.ObjectKeyFromObject(route), route)))
}

func TestExternalRegistry_ValidatesSecret(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{dockerRegistry: {enableInternal: false}}")
	f.waitForState(s, v1alpha1.StateError, "externalDockerRegistrySecretName")
	f.patchObject(s, "spec: {dockerRegistry: {externalDockerRegistrySecretName: regcred, gateway: kyma-system/kyma-gateway}}")
	f.waitForState(s, v1alpha1.StateError, "RegistrySecretNotFound", "regcred")

	secret := f.createObject("{apiVersion: v1, kind: Secret, metadata: {namespace: polyfn-system, name: regcred}, stringData: {password: hunter2}}")
	errorStatus := f.waitForState(s, v1alpha1.StateError, "regcred", "registryAddress")
	assert.NotContains(t, fmt.Sprint(errorStatus), "hunter2")

	f.patchObject(secret, "stringData: {username: me, serverAddress: registry.example.com, registryAddress: registry.example.com/team}")
	status := f.waitForState(s, v1alpha1.StateReady)
	assert.Equal(t, "registry.example.com/team", status.DockerRegistry)
	assert.Equal(t, []string{"dockerRegistry.gateway has no effect: the internal registry is not used"}, status.Notes)
}

func (f *fixture) setReadyProxyCount(podCount string) *unstructured.Unstructured {
	f.Helper()
	proxy := testutil.ParseYAML[*unstructured.Unstructured](f.T, "{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: polyfn-node, name: polyfn-registry-proxy}}")
	f.patchStatus(proxy, "{desiredNumberScheduled: 2, numberReady: "+podCount+"}")
	return proxy
}

func TestRegistryProxy_NotReadyOrMissing(t *testing.T) {
	f := newFixture(t)
	s := f.createServerless("{}")
	f.waitForState(s, v1alpha1.StateReady)

	proxy := f.setReadyProxyCount("0")
	f.waitForState(s, v1alpha1.StateProcessing, "RegistryProxyNotReady", "polyfn-node/polyfn-registry-proxy", "hostNetwork")

	require.NoError(t, f.adminClient.Delete(t.Context(), proxy))
	status := f.waitForState(s, v1alpha1.StateError, "RegistryUnreachable", "install Polyfn with the registry proxy")
	assert.Equal(t, "localhost:32137", status.RegistryPullAddress, "running Functions keep their images")
}
