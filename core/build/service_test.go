package build_test

import (
	"encoding/json"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/test/buildtest"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/mirror"
	"github.com/polyfn/polyfn/test/testutil"
)

func newPrintTemplate(text string) driver.Template {
	return buildtest.NewInlineTemplate(v1alpha2.NodeJS26, "console.log('"+text+"')", "")
}

func (f *serviceFixture) repackageArtifact(packager driver.Packager, t driver.Template, recordedArtifact driver.Artifact) driver.Artifact {
	f.Helper()
	artifact, err := buildtest.WaitForResult(f.Fixture, func() (driver.Artifact, error) {
		return packager.Package(f.Context(), f.Placement, t, recordedArtifact)
	})
	require.NoError(f, err)
	return artifact
}

func (f *serviceFixture) listTags(namespace string) []string {
	tags, err := f.newRepository(namespace).ListTags(f.Context())
	require.NoError(f, err)
	return tags
}

func getTag(a driver.Artifact) string { return a.TaggedImage[strings.LastIndex(a.TaggedImage, ":")+1:] }

func TestInlineSource_RunsNoTaskAndDownloadsBaseOnce(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	service := f.startService()
	firstArtifact := f.Build(service, newPrintTemplate("one"))
	assert.Equal(t, "one", f.RunHandler(v1alpha2.NodeJS26, f.unpackArtifact(service, firstArtifact)))
	assert.Contains(t, string(f.getSecretData(firstArtifact.PullSecretName)[registryauth.DockerConfigKey]), `"localhost:32137":{"username":"shop"`)
	image, err := f.newRepository("shop").FindImage(t.Context(), getTag(firstArtifact))
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, []string{"/polyfn-shim", "PATH=/bin"}, slices.Concat(config.Config.Entrypoint, config.Config.Cmd, config.Config.Env))

	downloadCount := f.upstreamDownloadCount.Load()
	secondArtifact := f.Build(service, newPrintTemplate("two"))
	assert.NotEqual(t, firstArtifact.Image, secondArtifact.Image)
	assert.Equal(t, firstArtifact.RuntimeImage, secondArtifact.RuntimeImage)
	f.Placement.Function.Namespace = "bank"
	otherNamespaceArtifact := f.Build(f.startService(), newPrintTemplate("one"))
	assert.Equal(t, strings.Replace(firstArtifact.Image, "/shop@", "/bank@", 1), otherNamespaceArtifact.Image, "the same code gives the same digest")
	assert.Equal(t, downloadCount, f.upstreamDownloadCount.Load())
	assert.Empty(t, f.listTasks())

	_, err = service.OpenLayer(t.Context(), "bank", f.Placement.Settings, firstArtifact, firstArtifact.CodeLayer)
	require.ErrorContains(t, err, "does not belong to namespace bank")
}

func TestDependencies_InstallOnceAndRebuildIdentically(t *testing.T) {
	t.Parallel()
	for _, language := range buildtest.Languages {
		t.Run(string(language.Runtime), func(t *testing.T) {
			t.Parallel()
			f, template := newServiceFixture(t), buildtest.NewInlineTemplate(language.Runtime, language.Code, language.Dependencies)
			f.options.CheckInterval = 500 * time.Millisecond
			service := f.startService()
			language.Publish(f.Mirror, "1.0.0")
			firstArtifact := f.Build(service, template)
			assert.Equal(t, "1.0.0 supplied", f.RunHandler(language.Runtime, f.unpackArtifact(service, firstArtifact)))
			editedArtifact := f.Build(f.startService(), buildtest.NewInlineTemplate(language.Runtime, language.Code+"\n", language.Dependencies))
			assert.Equal(t, firstArtifact.DependencyLayer, editedArtifact.DependencyLayer)
			require.Len(t, f.listTasks(), 1)

			language.Publish(f.Mirror, "1.1.0")
			f.pushBase("base:1", runtime.GOARCH)
			require.NoError(t, os.RemoveAll(f.storageDir))
			restartedService := f.startService()
			for deadline := time.Now().Add(testutil.Timeout); !slices.Contains(f.listTags("shop"), getTag(firstArtifact)); time.Sleep(50 * time.Millisecond) {
				require.Equal(t, firstArtifact, f.repackageArtifact(restartedService, template, firstArtifact))
				require.True(t, time.Now().Before(deadline), "the missing image was not rebuilt")
			}
		})
	}
}

func TestDependencies_AreNotSharedAcrossNamespaces(t *testing.T) {
	t.Parallel()
	f, node := newServiceFixture(t), buildtest.Languages[0]
	node.Publish(f.Mirror, "1.0.0")
	service := f.startService()
	f.Build(service, buildtest.NewInlineTemplate(node.Runtime, node.Code, node.Dependencies))

	f.Placement.Function.Namespace = "bank"
	f.Objects.Store(build.PackageRegistrySecret, map[string][]byte{".npmrc": []byte("registry=" + f.Mirror.URL + "/npm/")})
	_, err := f.TryBuild(service, buildtest.NewInlineTemplate(node.Runtime, node.Code, node.Dependencies))
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonInstallFailed, "E401")
}

func TestDependencies_IncludeLocalPackagesForEverySpecifier(t *testing.T) {
	t.Parallel()
	const lockWithLink = `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"local": "file:./local"}},
		"local": {"version": "1.0.0"}, "node_modules/local": {"resolved": "local", "link": true}}}`
	f := newServiceFixture(t)
	service := f.startService()
	for _, test := range []struct{ spec, lock string }{{"file:./local", ""}, {"file:local", ""}, {"./local", ""}, {"file:./local", lockWithLink}} {
		template := buildtest.NewInlineTemplate(v1alpha2.NodeJS26, "console.log(require('local'))", `{"dependencies": {"local": "`+test.spec+`"}}`)
		template.Source.Inline.Files = map[string]string{
			"local/package.json": `{"name": "local", "version": "1.0.0", "dependencies": {"inner": "file:../inner"}}`,
			"local/index.js":     "module.exports = require('inner')",
			"inner/package.json": `{"name": "inner", "version": "1.0.0"}`,
			"inner/index.js":     "module.exports = 'found'",
		}
		if test.lock != "" {
			template.Source.Inline.Files["package-lock.json"] = test.lock
		}
		assert.Equal(t, "found", f.RunHandler(v1alpha2.NodeJS26, f.unpackArtifact(service, f.Build(service, template))), test)
	}
}

func TestTaskSteps_GetOnlyRequiredCredentials(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	proxy, tunnelCount := f.Mirror.StartProxy()
	f.Mirror.PublishNPM("greeter", "1.0.0", "module.exports = 'proxied'")
	f.Objects.Store("corporate", map[string][]byte{"proxy": []byte(proxy)})
	f.Placement.Settings.Build.Env = append(f.Placement.Settings.Build.Env, corev1.EnvVar{Name: "HTTPS_PROXY", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{Name: "corporate", Key: "proxy"},
	}})
	f.Git.Commit(map[string]string{"$(HOME)/handler.js": "console.log(require('greeter'))", "$(HOME)/package.json": buildtest.Languages[0].Dependencies})
	service := f.startService()
	assert.Equal(t, "proxied", f.RunHandler(v1alpha2.NodeJS26, f.unpackArtifact(service, f.Build(service, f.NewGitTemplate("$(HOME)")))))
	assert.Positive(t, tunnelCount.Load())

	credentialsByStep := map[string][]string{}
	for _, task := range f.listTasks() {
		for _, step := range task.Steps {
			spec, err := json.Marshal(step)
			require.NoError(t, err)
			for _, credential := range []string{"/etc/polyfn/git", "/etc/polyfn/packages", "HTTPS_PROXY", "registry-password", proxy, mirror.Token, gitserver.Password, "$("} {
				if strings.Contains(string(spec), credential) {
					credentialsByStep[step.Name] = append(credentialsByStep[step.Name], credential)
				}
			}
		}
	}
	assert.Equal(t, map[string][]string{
		"fetch": {"/etc/polyfn/git", "HTTPS_PROXY"}, "install": {"/etc/polyfn/packages", "HTTPS_PROXY"},
		"stage": {"registry-password"}, "push-source": {"registry-password"}, "push-dependencies": {"registry-password"},
	}, credentialsByStep)
}

func TestGitSource_CommitOutsideBaseDirKeepsImage(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	service, template := f.startService(), f.NewGitTemplate("fn")
	f.Git.Commit(map[string]string{"fn/index.js": ""})
	_, err := f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassStalled, build.ReasonInvalidSource, "no handler.js")

	f.Git.Commit(map[string]string{"fn/handler.js": "console.log('one')"})
	firstArtifact := f.Build(service, template, buildtest.AcceptAny)
	commit := f.Git.Commit(map[string]string{"README": ""})
	afterOutsideCommit := f.Build(service, template, func(a driver.Artifact) bool { return a.Origin.Commit == commit })
	assert.Equal(t, []string{firstArtifact.Image, firstArtifact.Origin.SourceDigest}, []string{afterOutsideCommit.Image, afterOutsideCommit.Origin.SourceDigest})

	taskCount := len(f.listTasks())
	f.Placement.Function.Name = "second"
	assert.Equal(t, firstArtifact.Image, f.Build(f.startService(), template).Image)
	assert.Len(t, f.listTasks(), taskCount, "a commit is fetched once in a namespace")
}

func TestRecordedRevision_RebuildsOnlyForNewShimOrBaseName(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	firstArtifact := f.Build(f.startService(), newPrintTemplate("one"))

	f.registryDown.Store(true)
	f.pushBase("base:1", runtime.GOARCH)
	afterRestart, err := f.startService().Package(t.Context(), f.Placement, newPrintTemplate("one"), firstArtifact)
	require.NoError(t, err, "a restart must not query a registry")
	assert.Equal(t, firstArtifact, afterRestart)

	f.registryDown.Store(false)
	f.setShim("second")
	service := f.startService()
	upgradedArtifact := f.repackageArtifact(service, newPrintTemplate("one"), firstArtifact)
	assert.NotEqual(t, firstArtifact.Image, upgradedArtifact.Image)
	assert.Equal(t, firstArtifact.Origin, upgradedArtifact.Origin, "the recorded base digest must not follow its tag")
	assert.NotEqual(t, firstArtifact.Origin.BaseImage, f.Build(service, newPrintTemplate("two")).Origin.BaseImage)

	f.Placement.Settings.Images[v1alpha2.NodeJS26] = v1alpha1.RuntimeImages{Image: f.pushBase("base:2", runtime.GOARCH)}
	assert.Contains(t, f.repackageArtifact(service, newPrintTemplate("one"), upgradedArtifact).Origin.BaseImage, "/base:2@")
}

func TestRegistryErrors_AreReportedAndRetried(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	service, template := f.startService(), newPrintTemplate("one")
	f.registryDown.Store(true)
	_, err := f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonRegistryFailed, f.options.RegistryAddress)
	f.registryDown.Store(false)
	f.Build(service, template, buildtest.AcceptAny)

	template.RuntimeImageOverride = f.pushBase("own:foreign", "s390x")
	_, err = f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonBaseFailed, "it is for linux/s390x")
	template.RuntimeImageOverride = f.upstreamAddress + "/own:later"
	_, err = f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonBaseFailed, `has no tag "later"`)
	f.pushBase("own:later", runtime.GOARCH)
	assert.Contains(t, f.Build(service, template, buildtest.AcceptAny).Origin.BaseImage, "/own:later@")
}

func TestExternalRegistry_ReusesDependenciesAndPrefersPullCredentials(t *testing.T) {
	t.Parallel()
	f, node, externalRegistry := newServiceFixture(t), buildtest.Languages[0], newExternalRegistry()
	address := f.startServer(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "may-push" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		externalRegistry.ServeHTTP(w, r)
	})
	node.Publish(f.Mirror, "1.0.0")
	f.Placement.Settings.Runtime.Pods.NodeSelector = map[string]string{corev1.LabelArchStable: runtime.GOARCH}
	service, template := f.startService(), buildtest.NewInlineTemplate(node.Runtime, node.Code, node.Dependencies)
	internalArtifact := f.Build(service, template)

	f.Placement.Settings.Registry = driver.RegistrySettings{SecretName: "cloud"}
	_, err := f.TryBuild(service, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonMisconfigured, `"cloud" not found`)
	newLoginData := func(password string) map[string][]byte {
		return map[string][]byte{"username": []byte("robot"), "password": []byte(password), "registryAddress": []byte(address + "/team")}
	}
	f.Objects.Store("cloud", newLoginData("may-push"))
	hostedArtifact := f.repackageArtifact(service.ForHostedBackend("amd64"), template, internalArtifact)
	assert.Equal(t, strings.Replace(internalArtifact.Image, "localhost:32137", address+"/team", 1), hostedArtifact.Image)
	assert.Equal(t, "1.0.0 supplied", f.RunHandler(node.Runtime, f.unpackArtifact(service, hostedArtifact)))
	assert.Empty(t, hostedArtifact.PullSecretName)
	assert.Len(t, f.listTasks(), 1)

	for _, secretName := range []string{"cloud-pull", "cloud.shop"} {
		f.Objects.Store(secretName, newLoginData("from "+secretName))
		pullSecretData := f.getSecretData(f.repackageArtifact(service, template, hostedArtifact).PullSecretName)
		assert.Contains(t, string(pullSecretData[registryauth.DockerConfigKey]), "from "+secretName)
	}
}

func TestPruneRegistry_DeletesOnlyUnusedTags(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	previousService := f.startService()
	retainedArtifact := f.Build(previousService, newPrintTemplate("kept"))
	f.Build(previousService, newPrintTemplate("expired"))
	f.Placement.Function.Namespace = "deleted"
	f.Build(previousService, newPrintTemplate("kept"))

	f.recordedArtifacts, f.options.CheckInterval = []driver.Artifact{retainedArtifact}, time.Millisecond
	f.startService()
	testutil.WaitUntilTrue(t, func() bool {
		return len(f.listTags("deleted")) == 0 && len(f.listTags("shop")) <= len(retainedArtifact.Tags)
	})
	assert.ElementsMatch(t, retainedArtifact.Tags, f.listTags("shop"))
}

func TestSourceImage_IsPinnedByDigest(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	newImageTemplate := func(name string) driver.Template {
		return driver.Template{Source: v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: name}}}
	}
	tag := f.pushBase("app:latest", runtime.GOARCH)
	firstArtifact := f.Build(f.startService(), newImageTemplate(tag))
	assert.Equal(t, tag+"@"+firstArtifact.Origin.SourceDigest, firstArtifact.Image)

	f.pushBase("app:latest", runtime.GOARCH)
	service := f.startService()
	pinnedOrigin, err := service.ResolveSource(t.Context(), f.Placement, newImageTemplate(tag), firstArtifact.Origin)
	require.NoError(t, err)
	assert.Equal(t, firstArtifact.Origin, pinnedOrigin, "a restart does not follow the tag")
	assert.NotEqual(t, firstArtifact.Image, f.Build(service, newImageTemplate(tag)).Image)

	_, err = f.TryBuild(service, newImageTemplate("localhost:32137/bank@"+firstArtifact.Origin.SourceDigest))
	f.RequireErrorClass(err, driver.ClassStalled, build.ReasonInvalidSource, "another namespace")
	_, err = f.TryBuild(service, newImageTemplate(f.upstreamAddress+"/app:typo"))
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonSourceFailed, `has no tag "typo"`)
}
