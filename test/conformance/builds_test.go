package conformance

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

func createPackageRegistrySecret(s *harness.TestNamespace, packageMirror *mirror.Mirror) {
	s.Create(&corev1.Secret{Name: build.PackageRegistrySecret, Data: packageMirror.SecretData()})
}

func withDependencies(dependencies string) harness.Mutation {
	return func(spec *v1alpha2.FunctionSpec) { spec.Source.Inline.Dependencies = dependencies }
}

// withLocalPackage adds a file: dependency, which needs no registry, with script as the postinstall script.
func withLocalPackage(script string) harness.Mutation {
	return func(spec *v1alpha2.FunctionSpec) {
		spec.Source.Inline.Dependencies = fmt.Sprintf(`{"dependencies": {"local": "file:./local"}, "scripts": {"postinstall": %q}}`, script)
		spec.Source.Inline.Files = map[string]string{"local/package.json": `{"name": "local", "version": "1.0.0"}`}
	}
}

func listBuildJobs(t require.TestingT, s *harness.TestNamespace) []batchv1.Job {
	var jobs batchv1.JobList
	require.NoError(t, s.Client.List(s.T.Context(), &jobs, client.InNamespace(s.Namespace), client.HasLabels{meta.LabelBuild}))
	return jobs.Items
}

func TestDependencies_InstallOnceFromPrivateRegistryThroughProxy(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	for runtime, c := range map[v1alpha2.Runtime]struct{ code, dependencies, unknownDependencies string }{
		v1alpha2.NodeJS26:  {"exports.main = () => require('greeter') + require('axios')\n", `{"dependencies": {"greeter": "1"}}`, `{"dependencies": {"no-such": "1"}}`},
		v1alpha2.Python312: {"import greeter, requests\ndef main(event, context):\n    return greeter.word + requests.word\n", "greeter==1.0", "no-such"},
	} {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			packageMirror := mirror.Start(t, harness.RequireNodeAddress(t))
			packageMirror.PublishNPM("greeter", "1.0.0", "module.exports = 'declared, '")
			packageMirror.PublishNPM("axios", "1.0.0", "module.exports = 'supplied'")
			packageMirror.PublishWheel("greeter", "1.0", "word = 'declared, '")
			packageMirror.PublishWheel("requests", "2.0", "word = 'supplied'")
			proxyURL, tunnelCount := packageMirror.StartProxy()
			s := newNamespaceWithCA(t, packageMirror.CABundle, corev1.EnvVar{Name: "HTTPS_PROXY", Value: proxyURL}, corev1.EnvVar{Name: "NO_PROXY", Value: "none.example.com"})
			createPackageRegistrySecret(s, packageMirror)

			url := s.Deploy(harness.NewInlineFunction("fn", runtime, c.code, withDependencies(c.dependencies))).Status.URL
			assert.Equal(t, "declared, supplied", s.GetBody(url))
			assert.Positive(t, tunnelCount.Load())

			previousRequestCount := packageMirror.Requests.Load()
			s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Source.Inline.Source += "\n" })
			s.WaitReady("fn")
			s.Deploy(harness.NewInlineFunction("twin", runtime, c.code, withDependencies(c.dependencies)))
			assert.Equal(t, previousRequestCount, packageMirror.Requests.Load(), "an edit, a second Function and a pod start must not reinstall dependencies")

			s.Edit("fn", withDependencies(c.unknownDependencies))
			failedFunction := s.WaitForFailure("fn", build.ReasonInstallFailed, "no-such")
			assert.NotContains(t, fmt.Sprint(failedFunction.Status), mirror.Token)
			assert.Equal(t, "declared, supplied", s.GetBody(url))
		})
	}
}

func TestInstallScript_HasNoCredentialsAndIsLogged(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.Pods)
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("fn", "return 'ok'", withLocalPackage("env; ls /var/run/secrets /etc/polyfn; echo done installing")))
	log := s.Kubectl("logs", "--tail=-1", "--selector=app=fn")
	assert.Contains(t, log, "done installing")
	assert.NotContains(t, log, "PASSWORD")
	assert.NotContains(t, log, "kubernetes.io")
}

func TestBuild_ReportsPodFailureAndRecovers(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	withBuildResources := func(cpu, memory string) harness.Mutation {
		return func(spec *v1alpha2.FunctionSpec) {
			resourceList := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
			spec.ResourceConfiguration = &v1alpha2.ResourceConfiguration{Build: &v1alpha2.Size{Resources: &corev1.ResourceRequirements{Requests: resourceList, Limits: resourceList}}}
		}
	}
	s.Kubectl("create", "quota", "none", "--hard=pods=0")
	s.Create(harness.NewNodeFunction("fn", "return 'ok'", withLocalPackage(`exec node -e "Buffer.alloc(400e6, 1)"`), withBuildResources("1000", "200Mi")))
	s.WaitForFailure("fn", "build pod", "exceeded quota")
	s.Kubectl("delete", "quota", "none")
	s.WaitForFailure("fn", "build pod", "Insufficient cpu")
	s.Edit("fn", withBuildResources("500m", "200Mi"))
	s.WaitForFailure("fn", build.ReasonInstallFailed, "OOMKilled")
	s.Edit("fn", withBuildResources("500m", "1Gi"))
	s.WaitReady("fn")
}

func TestBuild_QueuesUntilSupersededBuildReleasesSlot(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	s := harness.New(t)
	s.CreateServerless(func(spec *v1alpha1.ServerlessSpec) { spec.MaxParallelFunctionBuilds = new(int32(2)) })
	s.Create(harness.NewNodeFunction("endless", "return 'ok'", withLocalPackage("sleep 1000")))
	s.WaitUntil(func(t *assert.CollectT) { assert.Len(t, listBuildJobs(t, s), 1) })
	s.Create(harness.NewNodeFunction("queued", "return 'ok'", withLocalPackage("true")))
	s.WaitForFunction("queued", func(t *assert.CollectT, fn *v1alpha2.Function) {
		buildCondition := apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionBuildReady)
		require.NotNil(t, buildCondition)
		assert.Equal(t, build.ReasonQueued, buildCondition.Reason)
	})

	otherNamespace := harness.New(t)
	otherNamespace.Deploy(harness.NewNodeFunction("fn", "return 'ok'", withLocalPackage("true"), harness.WithServerless(s.Namespace)))
	s.Deploy(harness.NewNodeFunction("plain", "return 'needs no slot'"))
	require.Len(t, listBuildJobs(t, s), 1, "one namespace must not use every build slot, and a source-only build must not create a Job")

	s.Edit("endless", withDependencies(""))
	s.WaitReady("queued")
	for _, job := range listBuildJobs(t, s) {
		assert.True(t, strings.HasPrefix(job.Name, "queued-"), job.Name)
	}
}

func TestRuntimeImageOverride_BuildsOnce(t *testing.T) {
	t.Parallel()
	harness.RequireDefaultDriver(t)
	baseImage := harness.PushNodeImage(t, "", fstest.MapFS{"marker": {Data: []byte("from the override"), Mode: 0o644}})
	s := harness.New(t)
	fn := s.Deploy(harness.NewNodeFunction("fn", "return require('fs').readFileSync('/usr/src/app/node_modules/marker', 'utf8')",
		withLocalPackage("cp /marker node_modules/"), func(spec *v1alpha2.FunctionSpec) { spec.RuntimeImageOverride = baseImage }))
	assert.Equal(t, "from the override", s.GetBody(fn.Status.URL))
	jobs := listBuildJobs(t, s)
	require.Len(t, jobs, 1)

	s.Edit("fn", func(spec *v1alpha2.FunctionSpec) { spec.Env = []corev1.EnvVar{{Name: "AGAIN", Value: "1"}} })
	assert.Equal(t, fn.Status.ImageDigest, s.WaitReady("fn").Status.ImageDigest)
	assert.Equal(t, jobs[0].UID, listBuildJobs(t, s)[0].UID)
}
