// Package buildtest has the fixtures that the tests of the image packager and the host packager share.
package buildtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/mirror"
	"github.com/polyfn/polyfn/test/testutil"
)

// LoopbackHost is the address that the fixture's servers listen on.
const LoopbackHost = "127.0.0.1"

// FakeReader serves Secrets and ConfigMaps by name, ignoring the namespace. It maps names to their data.
type FakeReader struct{ sync.Map }

// GetSecret returns the Secret stored under key.Name.
func (o *FakeReader) GetSecret(_ context.Context, _, key types.NamespacedName) (*corev1.Secret, error) {
	if data, ok := o.Load(key.Name); ok {
		return &corev1.Secret{Data: data.(map[string][]byte)}, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
}

// GetConfigMap returns the ConfigMap stored under key.Name.
func (o *FakeReader) GetConfigMap(_ context.Context, _, key types.NamespacedName) (*corev1.ConfigMap, error) {
	if data, ok := o.Load(key.Name); ok {
		return &corev1.ConfigMap{Data: data.(map[string]string)}, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
}

// Fixture is a private package mirror and git server, and a Placement that is configured to use them.
type Fixture struct {
	*testing.T
	Objects   *FakeReader
	Mirror    *mirror.Mirror
	Git       *gitserver.Server
	Placement driver.Placement
}

// NewFixture starts the servers, which stop when the test ends.
func NewFixture(t *testing.T) *Fixture {
	t.Helper()
	f := &Fixture{T: t, Objects: &FakeReader{}, Mirror: mirror.Start(t, LoopbackHost), Git: gitserver.Start(t, LoopbackHost)}
	f.Objects.Store(build.PackageRegistrySecret, f.Mirror.SecretData())
	f.Objects.Store("git", map[string][]byte{"username": []byte(gitserver.Username), "password": []byte(gitserver.Password)})
	f.Placement.Function = types.NamespacedName{Namespace: "shop", Name: "orders"}
	f.Placement.Settings = driver.Settings{Name: "default", Namespace: meta.SystemNamespace, AllowLocalAddresses: true}
	f.Placement.Settings.CABundle = f.Mirror.CABundle + f.Git.CABundle
	f.Placement.Settings.Build = driver.BuildSettings{MaxParallel: 3, GitPollInterval: time.Second, Env: []corev1.EnvVar{
		{Name: "NPM_CONFIG_CACHE", Value: t.TempDir()}, {Name: "PIP_NO_CACHE_DIR", Value: "1"},
	}}
	return f
}

type runnablePackager interface {
	driver.Packager
	Start(context.Context) error
}

// StartPackager runs a packager until the test ends.
func (f *Fixture) StartPackager(packager runnablePackager) driver.Packager {
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() { _ = packager.Start(f.Context()) })
	f.Cleanup(waitGroup.Wait)
	return packager
}

// WaitForResult calls poll until it returns success or an error that does not have ClassInProgress.
func WaitForResult[T any](f *Fixture, poll func() (T, error)) (result T, err error) {
	f.Helper()
	require.Eventually(f, func() bool {
		result, err = poll()
		classifiedErr, isClassified := driver.AsClassified(err)
		return !isClassified || classifiedErr.Class != driver.ClassInProgress
	}, testutil.Timeout, 5*time.Millisecond)
	return result, err
}

// TryBuild resolves and packages t as for a new revision, and returns the artifact or the first failure.
func (f *Fixture) TryBuild(packager driver.Packager, t driver.Template) (driver.Artifact, error) {
	f.Helper()
	return WaitForResult(f, func() (driver.Artifact, error) {
		origin, err := packager.ResolveSource(f.Context(), f.Placement, t, driver.Origin{})
		if err != nil {
			return driver.Artifact{}, err
		}
		return packager.Package(f.Context(), f.Placement, t, driver.Artifact{Origin: origin})
	})
}

// Build returns the artifact of t and stops the test on a failure. If predicates is not empty, it instead retries
// until predicates[0] returns true for an artifact.
func (f *Fixture) Build(packager driver.Packager, t driver.Template, predicates ...func(driver.Artifact) bool) driver.Artifact {
	f.Helper()
	for deadline := time.Now().Add(testutil.Timeout); ; time.Sleep(5 * time.Millisecond) {
		artifact, err := f.TryBuild(packager, t)
		if err == nil && (len(predicates) == 0 || predicates[0](artifact)) {
			return artifact
		}
		if len(predicates) == 0 || time.Now().After(deadline) {
			require.FailNow(f, "no artifact", "%v", err)
		}
	}
}

// AcceptAny makes Build retry until the first success.
func AcceptAny(driver.Artifact) bool { return true }

// RequireErrorClass stops the test unless err has class and reason, and contains message.
func (f *Fixture) RequireErrorClass(err error, class driver.ErrorClass, reason, message string) {
	f.Helper()
	require.ErrorContains(f, err, message)
	classifiedErr, isClassified := driver.AsClassified(err)
	require.True(f, isClassified)
	require.Equal(f, []any{class, reason}, []any{classifiedErr.Class, classifiedErr.Reason}, err)
}

// NewInlineTemplate returns a template with an inline source.
func NewInlineTemplate(runtime v1alpha2.Runtime, source, dependencies string) driver.Template {
	return driver.Template{Runtime: runtime, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: source, Dependencies: dependencies}}}
}

// NewGitTemplate returns a Node.js template for baseDir in the fixture's repository.
func (f *Fixture) NewGitTemplate(baseDir string) driver.Template {
	auth := &v1alpha2.GitAuth{Type: v1alpha2.GitAuthBasic, SecretName: "git"}
	return driver.Template{Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{GitRepository: &v1alpha2.GitSource{URL: f.Git.HTTPS, BaseDir: baseDir, Auth: auth}}}
}
