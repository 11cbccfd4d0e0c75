package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

// newNamespaceWithCA returns a namespace whose Serverless trusts the PEM bundle certificates and the test
// cluster's CA, sets env for builds, and polls git every second.
func newNamespaceWithCA(t *testing.T, certificates string, env ...corev1.EnvVar) *harness.TestNamespace {
	t.Helper()
	s := harness.New(t)
	s.CreateInSystemNamespace(&corev1.ConfigMap{Data: map[string]string{"ca.crt": harness.ReadClusterCA(t) + certificates}})
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) {
		spec.Build = &v1alpha1.Build{CABundleConfigMapName: s.Namespace, GitPollSeconds: new(int32(1)), Env: env}
	})
	return s
}

func newGitFunction(name string, source v1alpha2.GitSource) *v1alpha2.Function {
	return harness.NewNodeFunction(name, "", func(spec *v1alpha2.FunctionSpec) { spec.Source = v1alpha2.Source{GitRepository: &source} })
}

func formatHandlerSource(expression string) string { return "exports.main = () => " + expression }

func waitForCommit(s *harness.TestNamespace, name, commit string) *v1alpha2.Function {
	s.T.Helper()
	s.WaitForFunction(name, func(t *assert.CollectT, fn *v1alpha2.Function) {
		require.NotNil(t, fn.Status.GitRepository, "%+v", fn.Status.Conditions)
		assert.Equal(t, commit, fn.Status.GitRepository.Commit, "%+v", fn.Status.Conditions)
	})
	return s.WaitReady(name)
}

func TestGit_TracksBranchAndIgnoresCommitOutsideBaseDir(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	server, packageMirror := gitserver.Start(t, harness.RequireNodeAddress(t)), mirror.Start(t, harness.RequireNodeAddress(t))
	s := newNamespaceWithCA(t, server.CABundle+packageMirror.CABundle)
	createPackageRegistrySecret(s, packageMirror)
	packageMirror.PublishNPM("greeter", "1.0.0", "module.exports = 'hello '")
	s.Create(&corev1.Secret{
		Name: "git", Annotations: map[string]string{"tekton.dev/git-0": server.HTTPS},
		Type:       corev1.SecretTypeBasicAuth,
		StringData: map[string]string{"username": gitserver.Username, "password": gitserver.Password},
	})
	server.Commit(map[string]string{
		"fn/handler.js":   formatHandlerSource("require('greeter') + require('./.lib/word.js')"),
		"fn/.lib/word.js": "module.exports = 'one'",
		"fn/package.json": `{"dependencies": {"greeter": "^1"}}`,
	})
	initialFunction := s.Deploy(newGitFunction("fn", v1alpha2.GitSource{
		URL: server.HTTPS, BaseDir: "/fn", Reference: "main", Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthBasic, SecretName: "git"},
	}))
	assert.Equal(t, "hello one", s.GetBody(initialFunction.Status.URL))
	downloadCount, packageRequestCount, listingCount := server.Downloads.Load(), packageMirror.Requests.Load(), server.Listings.Load()
	s.WaitUntil(func(t *assert.CollectT) { assert.Greater(t, server.Listings.Load(), listingCount+1) })
	assert.Equal(t, downloadCount, server.Downloads.Load(), "a poll must not download objects")

	afterUnrelatedCommit := waitForCommit(s, "fn", server.Commit(map[string]string{"README": "changed"}))
	assert.Equal(t, []string{initialFunction.Status.Revision, initialFunction.Status.ImageDigest}, []string{afterUnrelatedCommit.Status.Revision, afterUnrelatedCommit.Status.ImageDigest})

	stopLoad := s.StartLoad(initialFunction.Status.URL)
	server.Commit(map[string]string{"fn/.lib/word.js": "module.exports = 'two'"})
	s.WaitForBody(initialFunction.Status.URL, "hello two")
	stopLoad()
	assert.Equal(t, packageRequestCount, packageMirror.Requests.Load(), "a commit that changes only code installs nothing")
}

func TestGitSSH_VerifiesHostKeyAndResolvesTagOrCommit(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t, harness.RequireNodeAddress(t))
	s := newNamespaceWithCA(t, "")
	oldestCommit := server.Commit(map[string]string{"handler.js": formatHandlerSource("'oldest'")})
	server.Commit(map[string]string{"handler.js": formatHandlerSource("'tagged'")})
	server.Git("tag", "--annotate", "--message=Release", "v1")
	server.Commit(map[string]string{"handler.js": formatHandlerSource("'newest'")})

	s.ApplySecret("git", map[string]string{"key": server.EncryptedKey, "password": gitserver.Passphrase})
	s.Create(newGitFunction("fn", v1alpha2.GitSource{URL: server.SSH, Reference: "v1", Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthKey, SecretName: "git"}}))
	s.WaitForFailure("fn", "is unknown", server.KnownHosts)
	s.ApplySecret("git", map[string]string{"key": server.EncryptedKey, "password": gitserver.Passphrase, "known_hosts": server.KnownHosts})
	url := s.WaitReady("fn").Status.URL
	assert.Equal(t, "tagged", s.GetBody(url))

	s.ApplySecret("git", map[string]string{"ssh-privatekey": server.Key, "known_hosts": server.KnownHosts})
	s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Source.GitRepository.Reference = oldestCommit })
	s.WaitForBody(url, "oldest")
}

func TestGit_ReportsErrorsWhilePreviousRevisionServes(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	server := gitserver.Start(t, harness.RequireNodeAddress(t))
	s := newNamespaceWithCA(t, server.CABundle)
	setPassword := func(password string) {
		s.ApplySecret("git", map[string]string{"username": gitserver.Username, "password": password})
	}
	setPassword(gitserver.Password)
	server.Commit(map[string]string{"fn/handler.js": formatHandlerSource("'good'")})
	source := v1alpha2.GitSource{URL: server.HTTPS, BaseDir: "fn", Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthBasic, SecretName: "git"}}
	url := s.Deploy(newGitFunction("fn", source)).Status.URL
	stopLoad := s.StartLoad(url)

	for cause, invalidateSource := range map[string]func(*v1alpha2.GitSource){
		"repository not found":            func(g *v1alpha2.GitSource) { g.URL += "-typo" },
		`no branch or tag "mian"`:         func(g *v1alpha2.GitSource) { g.Reference = "mian" },
		`baseDir "nf" is not a directory`: func(g *v1alpha2.GitSource) { g.BaseDir = "nf" },
		"the source has no handler.js":    func(g *v1alpha2.GitSource) { g.BaseDir = "" },
	} {
		invalidSource := source
		invalidateSource(&invalidSource)
		s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Source.GitRepository = &invalidSource })
		s.WaitForFailure("fn", cause)
	}
	s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Source.GitRepository = &source })
	s.WaitReady("fn")

	setPassword("wrong-token")
	s.WaitForFailure("fn", "authentication failed")
	setPassword(gitserver.Password)
	s.WaitReady("fn")

	link := filepath.Join(server.Dir, "fn", "link")
	require.NoError(t, os.Symlink("../..", link))
	server.Commit(nil)
	s.WaitForFailure("fn", "link does not stay inside baseDir")
	require.NoError(t, os.Remove(link))
	waitForCommit(s, "fn", server.Commit(nil))
	assert.Len(t, stopLoad(), 1)
}
