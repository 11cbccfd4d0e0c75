package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/build/host"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/buildtest"
	"github.com/polyfn/polyfn/test/mirror"
)

func startPackager(f *buildtest.Fixture, dir string) driver.Packager {
	return f.StartPackager(host.New(host.Options{Dir: dir, Reader: f.Objects, Enqueue: func(types.NamespacedName) {}, Interpreter: buildtest.FindInterpreter}))
}

func TestPackage_CachesInstallAndReinstallsFromLock(t *testing.T) {
	t.Parallel()
	for _, language := range buildtest.Languages {
		t.Run(string(language.Runtime), func(t *testing.T) {
			t.Parallel()
			f, cacheDir, template := buildtest.NewFixture(t), t.TempDir(), buildtest.NewInlineTemplate(language.Runtime, language.Code, language.Dependencies)
			packager := startPackager(f, cacheDir)
			language.Publish(f.Mirror, "1.0.0")
			firstArtifact := f.Build(packager, template)
			assert.Equal(t, "1.0.0 supplied", f.RunHandler(language.Runtime, firstArtifact.Dir))

			language.Publish(f.Mirror, "1.1.0")
			requestCount := f.Mirror.Requests.Load()
			editedArtifact := f.Build(startPackager(f, cacheDir), buildtest.NewInlineTemplate(language.Runtime, language.Code+"\n", language.Dependencies))
			assert.NotEqual(t, firstArtifact.Dir, editedArtifact.Dir)
			assert.Equal(t, requestCount, f.Mirror.Requests.Load(), "an edit installs nothing, even after a restart")

			require.NoError(t, os.RemoveAll(cacheDir))
			assert.Equal(t, "1.1.0 supplied", f.RunHandler(language.Runtime, f.Build(startPackager(f, cacheDir), template).Dir))
			rebuiltArtifact, err := buildtest.WaitForResult(f, func() (driver.Artifact, error) {
				return packager.Package(t.Context(), f.Placement, template, replaceDirWithMissing(firstArtifact))
			})
			require.NoError(t, err)
			assert.Equal(t, "1.0.0 supplied", f.RunHandler(language.Runtime, rebuiltArtifact.Dir), "a revision keeps the versions that it recorded")
		})
	}
}

func replaceDirWithMissing(a driver.Artifact) driver.Artifact {
	a.Dir += "-lost"
	return a
}

func TestPackage_ReportsFailedInstallAndRecovers(t *testing.T) {
	t.Parallel()
	for _, language := range buildtest.Languages {
		t.Run(string(language.Runtime), func(t *testing.T) {
			t.Parallel()
			f := buildtest.NewFixture(t)
			packager := startPackager(f, t.TempDir())
			_, err := f.TryBuild(packager, buildtest.NewInlineTemplate(language.Runtime, "1", language.MissingDependencies))
			f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonInstallFailed, "no-such")
			assert.NotContains(t, err.Error(), mirror.Token)

			f.Mirror.PublishNPM("no-such", "1.0.0", "")
			f.Mirror.PublishWheel("no_such", "1.0.0", "")
			config := f.Mirror.SecretData()
			config["changed"] = nil
			f.Objects.Store(build.PackageRegistrySecret, config)
			f.Build(packager, buildtest.NewInlineTemplate(language.Runtime, "1", language.MissingDependencies), buildtest.AcceptAny)
		})
	}
}

func TestInstall_DoesNotInheritDeveloperEnvironment(t *testing.T) {
	t.Setenv("CLOUD_TOKEN", "the developer's own")
	f := buildtest.NewFixture(t)
	template := buildtest.NewInlineTemplate(v1alpha2.NodeJS26, "console.log(require('local'), require('./lib/seen.js'))",
		`{"dependencies":{"local":"file:./local"},"scripts":{"postinstall":"env > node_modules/env"}}`)
	template.Source.Inline.Files = map[string]string{
		"local/package.json": `{"name":"local","version":"1.0.0"}`, "local/index.js": "module.exports = 'local'", "lib/seen.js": "module.exports = 'sibling'",
	}
	artifact := f.Build(startPackager(f, t.TempDir()), template)
	assert.Equal(t, "local sibling", f.RunHandler(v1alpha2.NodeJS26, artifact.Dir))
	env, err := os.ReadFile(filepath.Join(artifact.Dir, "node_modules", "env"))
	require.NoError(t, err)
	assert.Contains(t, string(env), "PATH=")
	assert.NotContains(t, string(env), "CLOUD_TOKEN")
}

func TestResolveSource_TracksGitBranch(t *testing.T) {
	t.Parallel()
	f := buildtest.NewFixture(t)
	packager, template := startPackager(f, t.TempDir()), f.NewGitTemplate("fn")
	hasCommit := func(commit string) func(driver.Artifact) bool {
		return func(a driver.Artifact) bool { return a.Origin.Commit == commit }
	}
	f.Git.Commit(map[string]string{"README": ""})
	_, err := f.TryBuild(packager, template)
	f.RequireErrorClass(err, driver.ClassStalled, build.ReasonInvalidSource, `baseDir "fn"`)

	firstArtifact := f.Build(packager, template, hasCommit(f.Git.Commit(map[string]string{"fn/handler.js": "console.log('one')"})))
	assert.Equal(t, "one", f.RunHandler(v1alpha2.NodeJS26, firstArtifact.Dir))
	afterOutsideCommit := f.Build(packager, template, hasCommit(f.Git.Commit(map[string]string{"README": "changed"})))
	assert.Equal(t, firstArtifact.Origin.SourceDigest, afterOutsideCommit.Origin.SourceDigest)
	assert.Equal(t, firstArtifact.Dir, afterOutsideCommit.Dir)
	afterInsideCommit := f.Build(packager, template, hasCommit(f.Git.Commit(map[string]string{"fn/handler.js": "console.log('two')"})))
	assert.Equal(t, "two", f.RunHandler(v1alpha2.NodeJS26, afterInsideCommit.Dir))

	f.Objects.Delete("git")
	_, err = f.TryBuild(packager, template)
	f.RequireErrorClass(err, driver.ClassBlocked, build.ReasonSourceFailed, `secrets "git" not found`)
	recordedArtifact, err := packager.Package(t.Context(), f.Placement, template, firstArtifact)
	require.NoError(t, err, "a revision that is built needs no credentials")
	assert.Equal(t, firstArtifact, recordedArtifact)
}
