package conformance

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/harness"
)

func TestBuildpacks_BuildFromGitUnprivilegedWithCache(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Buildpacks)
	builderImage := harness.RequireRegistry(t) + "/buildpacks:builder"
	tag, err := name.NewTag(builderImage)
	require.NoError(t, err)
	if _, err := remote.Head(tag); err != nil {
		t.Skipf("this needs testcluster up --with buildpacks: %v", err)
	}
	server, s := gitserver.Start(t, harness.RequireNodeAddress(t)), harness.New(t)
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) {
		spec.Build = &v1alpha1.Build{BuilderImage: builderImage, GitPollSeconds: new(int32(1)), Env: []corev1.EnvVar{{Name: "MIRROR", Value: "operator's"}}}
	})
	s.ApplySecret("git", map[string]string{"ssh-privatekey": server.Key, "known_hosts": server.KnownHosts})
	const directory, envValue = "$(params.x) `id`", "$(context.taskRun.name) $(HOME) `id`"
	newScriptFiles := func(script string) map[string]string { return map[string]string{directory + "/make-site": script} }
	const countingScript = `echo >>"$CACHE/builds"; printf '%s' "build $(wc -l <"$CACHE/builds") by $(id -u), $BP_WORD, $MIRROR$(env | grep REGISTRY)"`

	server.Commit(newScriptFiles(countingScript))
	fn := newGitFunction("fn", v1alpha2.GitSource{URL: server.SSH, BaseDir: directory, Auth: &v1alpha2.GitAuth{Type: v1alpha2.GitAuthKey, SecretName: "git"}})
	fn.Spec.Runtime, fn.Spec.Env = v1alpha2.Buildpacks, []corev1.EnvVar{{Name: "BP_WORD", Value: envValue}}
	s.Create(fn)
	url := waitForCommit(s, "fn", server.Git("rev-parse", "HEAD")).Status.URL
	firstBuildBody := "build 1 by 1001, " + envValue + ", operator's"
	assert.Equal(t, firstBuildBody, s.GetBody(url))

	server.Commit(newScriptFiles("echo the compiler complains >&2; exit 1"))
	s.WaitForFailure("fn", "build failed", "the compiler complains")
	assert.Equal(t, firstBuildBody, s.GetBody(url))

	server.Commit(newScriptFiles(countingScript + "\n"))
	s.WaitForBody(url, strings.Replace(firstBuildBody, "1", "2", 1))

	s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Source.GitRepository.BaseDir = "" })
	s.WaitForFailure("fn", "no buildpack")
}
