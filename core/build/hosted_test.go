package build_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/test/buildtest"
	"github.com/polyfn/polyfn/test/testutil"
)

// hostedRegistry is a registry with token authentication that denies reads until the first upload.
type hostedRegistry struct {
	address string
	// secret is the accepted password or refresh token. Changing it also expires the access tokens.
	secret                          atomic.Pointer[string]
	requestCount, manifestReadCount atomic.Int32
	repositoryExists                atomic.Bool
}

func (f *serviceFixture) startHostedRegistry(secret string, missingStatus int) *hostedRegistry {
	hostedServer, backend := &hostedRegistry{}, newExternalRegistry()
	hostedServer.secret.Store(&secret)
	hostedServer.address = f.startServer(func(w http.ResponseWriter, r *http.Request) {
		hostedServer.requestCount.Add(1)
		secret := *hostedServer.secret.Load()
		rejectRequest := func(status int, message string) {
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="hosted"`, r.Host))
			}
			http.Error(w, message, status)
		}
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && (password == secret || r.PostFormValue("refresh_token") == secret):
			assert.NoError(f, json.NewEncoder(w).Encode(map[string]string{"token": "access-" + secret}))
		case r.Header.Get("Authorization") != "Bearer access-"+secret:
			rejectRequest(http.StatusUnauthorized, "incorrect username or password")
		case r.Method != http.MethodPost && !hostedServer.repositoryExists.Load():
			rejectRequest(missingStatus, "access to the resource is denied")
		default:
			hostedServer.repositoryExists.Store(true)
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
				hostedServer.manifestReadCount.Add(1)
			}
			backend.ServeHTTP(w, r)
		}
	})
	return hostedServer
}

func buildDockerConfig(address, key, value string) map[string][]byte {
	return map[string][]byte{registryauth.DockerConfigKey: fmt.Appendf(nil, `{"auths": {%q: {"username": "robot", %q: %q}}}`, address, key, value)}
}

func (f *serviceFixture) setExternalRegistry(secretData map[string][]byte) {
	f.Placement.Settings.Registry = driver.RegistrySettings{SecretName: "external"}
	f.Objects.Store("external", secretData)
}

// copyBaseTo copies the default base image to repository on hostedServer, and returns the name of the copy.
func (f *serviceFixture) copyBaseTo(hostedServer *hostedRegistry, repository string) string {
	source, err := store.NewInternalRepository(f.upstreamAddress, "base", registryauth.Login{}, http.DefaultTransport)
	require.NoError(f, err)
	image, err := source.FindImage(f.Context(), "1")
	require.NoError(f, err)
	destination, err := store.NewInternalRepository(hostedServer.address, repository, registryauth.Login{Username: "robot", Password: *hostedServer.secret.Load()}, http.DefaultTransport)
	require.NoError(f, err)
	require.NoError(f, destination.Push(f.Context(), "1", image))
	return destination.Name.Tag("1").Name()
}

func TestFirstPush_MissingRepositoryIsDenied(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			f := newServiceFixture(t)
			hostedServer, service := f.startHostedRegistry("valid", status), f.startService()
			f.setExternalRegistry(buildDockerConfig(hostedServer.address, "password", "invalid"))
			_, err := f.TryBuild(service, newPrintTemplate("one"))
			f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonRegistryFailed, "incorrect username or password")

			f.setExternalRegistry(buildDockerConfig(hostedServer.address, "password", "valid"))
			assert.Contains(t, f.Build(f.startService(), newPrintTemplate("one")).Image, hostedServer.address+"/shop@")
		})
	}
}

func TestIdentityToken_PushesButIsNotCopiedToPullSecret(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	hostedServer := f.startHostedRegistry("refresh", http.StatusUnauthorized)
	f.setExternalRegistry(buildDockerConfig(hostedServer.address, "identitytoken", "refresh"))
	assert.Empty(t, f.Build(f.startService(), newPrintTemplate("one")).PullSecretName)
}

func TestPullSecret_FollowsRotatedLogin(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	hostedServer, service := f.startHostedRegistry("first", http.StatusUnauthorized), f.startService()
	f.setExternalRegistry(buildDockerConfig(hostedServer.address, "password", "first"))
	artifact := f.Build(service, newPrintTemplate("one"))

	hostedServer.secret.Store(new("second"))
	f.setExternalRegistry(buildDockerConfig(hostedServer.address, "password", "second"))
	assert.Equal(t, artifact, f.repackageArtifact(service, newPrintTemplate("one"), artifact))
	assert.Contains(t, string(f.getSecretData(artifact.PullSecretName)[registryauth.DockerConfigKey]), `"password":"second"`)
}

// rotatingIdentity is a fake workload identity that always returns the registry's current secret.
type rotatingIdentity struct{ registry *hostedRegistry }

func (i rotatingIdentity) Authorization() (*authn.AuthConfig, error) {
	return &authn.AuthConfig{Username: "workload", Password: *i.registry.secret.Load()}, nil
}

func TestWorkloadIdentity_ServesOnlyTheOperatorsImages(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	hostedServer := f.startHostedRegistry("first", http.StatusForbidden)
	f.options.FindWorkloadIdentity = func(string) authn.Authenticator { return rotatingIdentity{hostedServer} }
	f.setExternalRegistry(map[string][]byte{"registryAddress": []byte(hostedServer.address + "/functions")})
	privateImage := f.copyBaseTo(hostedServer, "private")
	f.Placement.Settings.Images[v1alpha2.NodeJS26] = v1alpha1.RuntimeImages{Image: privateImage}
	service := f.startService()
	assert.Empty(t, f.Build(service, newPrintTemplate("one")).PullSecretName)
	hostedServer.secret.Store(new("second"))
	f.Build(service, newPrintTemplate("two"))

	_, err := f.TryBuild(service, driver.Template{Source: v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: privateImage}}})
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonSourceFailed, "incorrect username or password")
	overrideTemplate := newPrintTemplate("one")
	overrideTemplate.RuntimeImageOverride = privateImage
	_, err = f.TryBuild(service, overrideTemplate)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonBaseFailed, "incorrect username or password")
}

func TestBaseLogin_ServesControllerAndBuildPod(t *testing.T) {
	t.Parallel()
	f, node := newServiceFixture(t), buildtest.Languages[0]
	node.Publish(f.Mirror, "1.0.0")
	hostedServer := f.startHostedRegistry("read-only", http.StatusUnauthorized)
	privateImage := f.copyBaseTo(hostedServer, "private")
	f.Placement.Settings.Images[node.Runtime] = v1alpha1.RuntimeImages{Image: privateImage, BuildImage: privateImage}
	f.Placement.Settings.Build.BaseImagePullSecretName = "bases"
	template := buildtest.NewInlineTemplate(node.Runtime, node.Code, node.Dependencies)
	_, err := f.TryBuild(f.startService(), template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonMisconfigured, `"bases" not found`)

	f.Objects.Store("bases", buildDockerConfig(hostedServer.address, "password", "read-only"))
	service := f.startService()
	artifact := f.Build(service, template)
	assert.NotContains(t, string(f.getSecretData(artifact.PullSecretName)[registryauth.DockerConfigKey]), "read-only")
	task := f.listTasks()[0]
	assert.Contains(t, task.BuildPodSpec().ImagePullSecrets, corev1.LocalObjectReference{Name: task.BasePullSecretName})
	assert.JSONEq(t, string(buildDockerConfig(hostedServer.address, "password", "read-only")[registryauth.DockerConfigKey]),
		string(f.getSecretData(task.BasePullSecretName)[registryauth.DockerConfigKey]))

	f.Placement.Function.Name, template.RuntimeImageOverride = "override", privateImage
	_, err = f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonBaseFailed, "incorrect username or password")
}

func TestRetry_DoesNotQueryBaseRegistryAfterFailedPush(t *testing.T) {
	t.Parallel()
	for _, isOverride := range []bool{false, true} {
		t.Run(fmt.Sprintf("override=%t", isOverride), func(t *testing.T) {
			t.Parallel()
			f, template := newServiceFixture(t), newPrintTemplate("one")
			var baseRequestCount atomic.Int32
			backend := newExternalRegistry()
			f.upstreamAddress = f.startServer(func(w http.ResponseWriter, r *http.Request) {
				baseRequestCount.Add(1)
				backend.ServeHTTP(w, r)
			})
			if base := f.pushBase("base:1", runtime.GOARCH); isOverride {
				template.RuntimeImageOverride = base
			} else {
				f.Placement.Settings.Images[template.Runtime] = v1alpha1.RuntimeImages{Image: base}
			}
			hostedServer, service := f.startHostedRegistry("valid", http.StatusUnauthorized), f.startService()
			f.setExternalRegistry(buildDockerConfig(hostedServer.address, "password", "invalid"))
			_, err := f.TryBuild(service, template)
			f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonRegistryFailed, "incorrect username or password")

			expectedCount, requestsPerAttempt := baseRequestCount.Load(), hostedServer.requestCount.Load()
			testutil.WaitUntilTrue(t, func() bool {
				_, err := service.Package(t.Context(), f.Placement, template, driver.Artifact{})
				return err != nil && hostedServer.requestCount.Load() >= 2*requestsPerAttempt
			})
			assert.Equal(t, expectedCount, baseRequestCount.Load())
		})
	}
}

func TestBaseManifest_IsReadOnceForAllNamespacesAndNotAfterRestart(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	baseRegistry, targetRegistry := f.startHostedRegistry("bases", http.StatusUnauthorized), f.startHostedRegistry("target", http.StatusUnauthorized)
	f.Placement.Settings.Images[v1alpha2.NodeJS26] = v1alpha1.RuntimeImages{Image: f.copyBaseTo(baseRegistry, "node")}
	f.Placement.Settings.Build.BaseImagePullSecretName = "bases"
	f.Objects.Store("bases", buildDockerConfig(baseRegistry.address, "password", "bases"))
	f.setExternalRegistry(buildDockerConfig(targetRegistry.address, "password", "target"))
	service := f.startService()
	for _, f.Placement.Function.Namespace = range []string{"shop", "bank", "travel"} {
		f.Build(service, newPrintTemplate("one"))
	}
	f.Build(f.startService(), newPrintTemplate("two"))
	assert.EqualValues(t, 1, baseRegistry.manifestReadCount.Load())
}
