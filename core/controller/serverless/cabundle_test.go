package serverless_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestCABundle_StatusFollowsConfigMap(t *testing.T) {
	f := newFixture(t)
	_, defaultCertificate := mirror.ServeTLS(t, "127.0.0.1", http.NotFoundHandler())
	_, namedCertificate := mirror.ServeTLS(t, "127.0.0.1", http.NotFoundHandler())
	const configMapTemplate = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: polyfn-system, name: %s}, data: {ca.crt: %q}}"
	serverless := f.createServerless("{}")
	waitForBundle := func(expectedBundle, expectedMessage string) {
		t.Helper()
		f.waitForStatus(serverless, func(t *assert.CollectT, status v1alpha1.ServerlessStatus) {
			configuredCondition := apimeta.FindStatusCondition(status.Conditions, v1alpha1.ConditionConfigured)
			require.NotNil(t, configuredCondition)
			assert.Contains(t, configuredCondition.Reason+": "+configuredCondition.Message, expectedMessage)
			assert.Equal(t, expectedBundle, status.CABundle)
		})
	}
	waitForBundle("", "Configured: ")

	defaultBundle := f.createObject(fmt.Sprintf(configMapTemplate, v1alpha1.DefaultCABundleName, "\ufeff"+strings.ReplaceAll(defaultCertificate, "\n", "\r\n")))
	waitForBundle(defaultCertificate, "Configured: ")

	f.patchObject(serverless, "spec: {build: {caBundleConfigMapName: corp-ca}}")
	waitForBundle(defaultCertificate, "CABundleInvalid: spec.build.caBundleConfigMapName: ConfigMap polyfn-system/corp-ca does not exist")

	namedBundle := f.createObject(fmt.Sprintf(configMapTemplate, "corp-ca", namedCertificate))
	waitForBundle(namedCertificate, "Configured: ")

	f.patchObject(namedBundle, "data: {ca.crt: text}")
	waitForBundle(namedCertificate, "no valid PEM certificate")

	f.patchObject(serverless, "spec: {build: null}")
	waitForBundle(defaultCertificate, "Configured: ")

	require.NoError(t, f.adminClient.Delete(t.Context(), defaultBundle))
	waitForBundle("", "Configured: ")
}
