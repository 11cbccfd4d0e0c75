package harness

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/test/testca"
)

// ReadClusterCA returns the PEM certificate of the test cluster's CA, or "" outside testcluster exec.
func ReadClusterCA(t testing.TB) string {
	t.Helper()
	file := os.Getenv(testca.EnvCertificateFile)
	if file == "" {
		return ""
	}
	certificate, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(certificate)
}

// TrustCA configures the namespace's Serverless to trust the PEM-encoded certificate. The test cluster's
// installation already trusts the cluster CA. For any other certificate, TrustCA creates a dedicated Serverless.
func (s *TestNamespace) TrustCA(certificate string) {
	s.T.Helper()
	clusterCA := ReadClusterCA(s.T)
	if s.Dev == nil && certificate == clusterCA {
		return
	}
	s.CreateInSystemNamespace(&corev1.ConfigMap{Data: map[string]string{"ca.crt": clusterCA + certificate}})
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) { spec.Build = &v1alpha1.Build{CABundleConfigMapName: s.Namespace} })
}
