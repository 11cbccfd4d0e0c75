package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

// getPullLogin returns the registry credentials in the image pull Secret of a Function's pods.
func getPullLogin(s *harness.TestNamespace, name string) registryauth.Login {
	s.T.Helper()
	var secret corev1.Secret
	require.NoError(s.T, s.Client.Get(s.T.Context(), s.Key(s.ListReplicas(s.T, name)[0].Spec.ImagePullSecrets[0].Name), &secret))
	logins, err := registryauth.ParseLogins(secret.Data)
	require.NoError(s.T, err)
	require.Len(s.T, logins, 1)
	return slices.Collect(maps.Values(logins))[0]
}

func TestPullSecret_IsScopedToNamespace(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	shop, bank := harness.New(t), harness.New(t)
	_, digest, _ := strings.Cut(shop.Deploy(harness.NewNodeFunction("fn", "return 'same'")).Status.ImageDigest, "@")
	assert.Contains(t, bank.Deploy(harness.NewNodeFunction("fn", "return 'same'")).Status.ImageDigest, "/"+bank.Namespace+"@"+digest)

	tags, err := shop.OpenRepository(getPullLogin(shop, "fn")).ListTags(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, tags)
	_, err = shop.OpenRepository(getPullLogin(bank, "fn")).ListTags(t.Context())
	require.ErrorContains(t, err, "UNAUTHORIZED")
}

func TestDeletedImage_IsRebuiltWithoutRollout(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("fn", "return 'ok'", withLocalPackage("true")))
	pod := s.ListReplicas(t, "fn")[0]
	repository := s.OpenRepository(s.AdminLogin())
	tags, err := repository.ListTags(t.Context())
	require.NoError(t, err)
	for _, tag := range tags {
		require.NoError(t, repository.Delete(t.Context(), tag))
	}

	imageTag := tags[slices.IndexFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "image-") })]
	s.WaitUntil(func(t *assert.CollectT) {
		digest, err := repository.GetDigest(s.T.Context(), imageTag)
		require.NoError(t, err)
		assert.Contains(t, pod.Spec.Containers[0].Image, digest)
	})
	s.WaitReady("fn")
	assert.Equal(t, pod.UID, s.ListReplicas(t, "fn")[0].UID)
}

func TestExternalRegistry_StoresImagesAfterSecretIsFixed(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	address := harness.RequireRegistry(t) + "/external"
	unavailableRegistryURL := mirror.Serve(t, harness.RequireNodeAddress(t), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "closed for repairs", http.StatusServiceUnavailable)
	}))
	s := harness.New(t)
	secret := &corev1.Secret{StringData: map[string]string{"username": "robot", "password": "registry-token", "registryAddress": unavailableRegistryURL}}
	s.CreateInSystemNamespace(secret)
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) {
		spec.DockerRegistry = &v1alpha1.DockerRegistry{EnableInternal: new(false), SecretName: secret.Name}
	})
	s.Create(harness.NewNodeFunction("fn", "return require('local/package.json').name", withLocalPackage("true")))
	assert.NotContains(t, fmt.Sprint(s.WaitForFailure("fn", build.ReasonRegistryFailed, "closed for repairs").Status), "registry-token")

	secret.Data["registryAddress"] = []byte(address)
	require.NoError(t, s.Client.Update(t.Context(), secret))
	fn := s.WaitReady("fn")
	assert.Equal(t, "local", s.GetBody(fn.Status.URL))
	assert.Contains(t, fn.Status.ImageDigest, address+"/"+s.Namespace+"@")
}
