package install_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

var registryProxyKey = client.ObjectKey{Namespace: meta.NodeNamespace, Name: meta.RegistryProxyName}

func assertNoRegistryProxy(t *testing.T, c client.Client) {
	t.Helper()
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), registryProxyKey, &appsv1.DaemonSet{})))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKey{Name: meta.NodeNamespace}, &corev1.Namespace{})))
}

func parseManifest(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &object))
	return &object
}

func getCertificatePEM(t *testing.T) string {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestApply_UpgradeFromNodePortService(t *testing.T) {
	installer, c := newInstaller(t)
	reservation := &corev1.Service{Namespace: meta.SystemNamespace, Name: "polyfn-registry-port"}
	require.NoError(t, client.IgnoreNotFound(c.Delete(t.Context(), reservation)))
	nodePortService := parseManifest(t, `{apiVersion: v1, kind: Service, metadata: {name: polyfn-registry, namespace: polyfn-system},
		spec: {type: NodePort, ports: [{name: http, port: 5000, targetPort: http, nodePort: 32137}]}}`)
	require.NoError(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(nodePortService), client.FieldOwner("polyfn-install")))

	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	var service corev1.Service
	require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-registry"), &service))
	assert.Equal(t, corev1.ServiceTypeClusterIP, service.Spec.Type)
	assert.Equal(t, nodePortService.GetUID(), service.UID)
	require.NoError(t, c.Get(t.Context(), registryProxyKey, &appsv1.DaemonSet{}))

	tenantService := &corev1.Service{Namespace: apiserver.CreateNamespace(t), Name: "tenant", Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: meta.RegistryProxyPort}},
	}}
	assert.ErrorContains(t, c.Create(t.Context(), tenantService), "already allocated")
}

func TestApply_NoRegistryProxyWithRegistrySecret(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	options := ephemeralOptions
	options.NoRegistryProxy, options.RegistrySecret = true, "regcred"
	require.NoError(t, installer.Apply(t.Context(), options))
	assertNoRegistryProxy(t, c)

	var serverless v1alpha1.Serverless
	require.NoError(t, c.Get(t.Context(), newSystemKey(v1alpha1.DefaultName), &serverless))
	assert.Equal(t, &v1alpha1.DockerRegistry{ExternalDockerRegistrySecretName: "regcred"}, serverless.Spec.DockerRegistry)
	require.NoError(t, c.Delete(t.Context(), &serverless))

	options.RegistrySecret = "Not A Name"
	assert.ErrorContains(t, installer.Apply(t.Context(), options), "is not a Secret name")
}

func TestApply_CABundleIsNormalizedAndRetained(t *testing.T) {
	installer, c := newInstaller(t)
	certificate := getCertificatePEM(t)
	options := ephemeralOptions
	options.CABundle = []byte(strings.Repeat("\ufeff"+strings.ReplaceAll(certificate, "\n", "\r\n"), 2))
	require.NoError(t, installer.Apply(t.Context(), options))
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	require.NoError(t, installer.Uninstall(t.Context()))

	var bundle corev1.ConfigMap
	require.NoError(t, c.Get(t.Context(), newSystemKey("polyfn-ca-bundle"), &bundle))
	assert.Equal(t, map[string]string{"ca.crt": certificate + certificate}, bundle.Data)
	require.NoError(t, c.Delete(t.Context(), &bundle))
}

func TestRender_InvalidCABundle(t *testing.T) {
	certificate := getCertificatePEM(t)
	encodeBlock := func(blockType string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: []byte("content")}))
	}
	for expected, bundle := range map[string]string{
		"contains no PEM certificate":        "",
		`PEM block 2 has type "PRIVATE KEY"`: certificate + encodeBlock("PRIVATE KEY"),
		"PEM block 1: x509":                  encodeBlock("CERTIFICATE"),
		"1 of 2 PEM blocks are malformed":    certificate + certificate[:100],
	} {
		_, err := install.Render(install.Options{Image: image, CABundle: []byte(bundle)})
		assert.ErrorContains(t, err, expected)
	}
}

func TestApply_DetectsOpenShift(t *testing.T) {
	installer, c := newInstaller(t)
	crd := parseManifest(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: securitycontextconstraints.security.openshift.io},
		spec: {group: security.openshift.io, scope: Cluster, names: {kind: SecurityContextConstraints, plural: securitycontextconstraints},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	require.NoError(t, c.Create(t.Context(), crd))
	t.Cleanup(func() { assert.NoError(t, c.Delete(context.Background(), crd)) })

	testutil.WaitUntil(t, func(collect *assert.CollectT) {
		require.NoError(collect, installer.Apply(t.Context(), ephemeralOptions))
		var registry appsv1.Deployment
		require.NoError(collect, c.Get(t.Context(), newSystemKey("polyfn-registry"), &registry))
		assert.Nil(collect, registry.Spec.Template.Spec.SecurityContext.FSGroup)
	})
}

func TestListImages_IncludesEveryRuntime(t *testing.T) {
	images, err := install.ListImages(image)
	require.NoError(t, err)
	assert.Subset(t, images, []string{image, "docker.io/library/node:26-slim", "docker.io/library/node:26", "docker.io/library/python:3.12-slim"})
	assert.Len(t, images, 5+2*len(v1alpha2.HandlerRuntimes()), "Polyfn, two builders, their run images, and two images per runtime")
	assert.NotContains(t, images, "")
	_, err = install.ListImages("Not An Image")
	assert.ErrorContains(t, err, "is not an image reference")
}
