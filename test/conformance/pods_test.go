package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

const hostnameHandler = "return require('os').hostname()"

func withResources(cpu, memory string) harness.Mutation {
	resourceList := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	return func(f *v1alpha2.FunctionSpec) {
		f.Resources = &corev1.ResourceRequirements{Requests: resourceList, Limits: resourceList}
	}
}

func TestPod_MatchesFunctionSpec(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.PodSecurity)
	s := harness.New(t)
	s.ApplySecret("db", map[string]string{"password": "from a file"})
	fn := s.Deploy(harness.NewNodeFunction("orders", `const fs = require('fs');
		console.log('a line in the log');
		fs.writeFileSync('/tmp/scratch', 'x');
		return [fs.readFileSync('/etc/db/password'), process.getuid(), process.env.PORT, process.env.POD === require('os').hostname(),
			fs.existsSync('/var/run/secrets/kubernetes.io')].join()`,
		func(f *v1alpha2.FunctionSpec) {
			f.ResourceProfile = "M"
			f.Labels, f.Annotations = map[string]string{"team": "shop"}, map[string]string{"description": "takes orders"}
			f.SecretMounts = []v1alpha2.SecretMount{{SecretName: "db", MountPath: "/etc/db"}}
			f.PodSecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(2000))}
			f.Env = []corev1.EnvVar{
				{Name: "PORT", Value: "5432"},
				{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			}
		}))

	s.WaitForBody(fn.Status.InternalURL, "from a file,2000,5432,true,false")
	pod := s.ListReplicas(t, "orders")[0]
	assert.Equal(t, "orders-sa", pod.Spec.ServiceAccountName)
	assert.Equal(t, "shop", pod.Labels["team"])
	assert.Equal(t, "takes orders", pod.Annotations["description"])
	assert.Equal(t, "512Mi", pod.Spec.Containers[0].Resources.Limits.Memory().String())
	assert.Contains(t, s.Kubectl("logs", "-l", "app=orders"), "a line in the log")
}

func TestPrivilegedFunction_IsRejected(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.ProcessSecurity)
	s := harness.New(t)
	s.Create(harness.NewNodeFunction("orders", hostnameHandler, func(f *v1alpha2.FunctionSpec) {
		f.ContainerSecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}))
	s.WaitForFailure("orders", "spec.containerSecurityContext", "privileged")
}

func TestServiceAccount_RequiresOptInLabel(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.ServiceAccount)
	s := harness.New(t)
	s.Create(&corev1.ServiceAccount{Name: "reader"},
		harness.NewNodeFunction("orders", hostnameHandler, func(f *v1alpha2.FunctionSpec) { f.ServiceAccountName = "reader" }))
	s.WaitForFailure("orders", "polyfn.io/functions=allowed")

	s.Kubectl("label", "serviceaccount", "reader", "polyfn.io/functions=allowed")
	s.WaitReady("orders")
	assert.Equal(t, "reader", s.Kubectl("get", "pods", "--selector=app=orders", "--output=jsonpath={.items[0].spec.serviceAccountName}"))
}

func TestPodFailure_IsReportedWhilePreviousRevisionServes(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Pods)
	withMemoryLeak := func(f *v1alpha2.FunctionSpec) {
		f.Source.Inline.Source = "const kept = []; for (;;) kept.push(Buffer.alloc(1 << 24, 1));"
	}
	for cause, mutations := range map[string][]harness.Mutation{
		"OutOfMemory":      {withMemoryLeak, withResources("500m", "96Mi")},
		"Insufficient cpu": {withResources("900", "128Mi")},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			url := s.Deploy(harness.NewNodeFunction("orders", "return 'old'")).Status.URL
			stopLoad := s.StartLoad(url)
			s.Edit("orders", mutations...)
			s.WaitForFailure("orders", cause)
			assert.Equal(t, "old", s.GetBody(url))

			s.Edit("orders", harness.WithBody("return 'new'"), withResources("200m", "128Mi"))
			s.WaitForBody(url, "new")
			stopLoad()
		})
	}
}

func TestQuota_IsReportedAndFunctionRecoversAfterDeletion(t *testing.T) {
	t.Parallel()
	harness.RequireKind(t, "Deployment.apps")
	s := harness.New(t)
	s.Kubectl("create", "quota", "none", "--hard=pods=0")
	s.Create(harness.NewNodeFunction("orders", hostnameHandler))
	s.WaitForFailure("orders", "quota: none")
	s.Kubectl("delete", "quota", "none")
	s.WaitReady("orders")
}

func TestDeployment_RestartScaleAndDriftFailNoRequest(t *testing.T) {
	t.Parallel()
	harness.RequireKind(t, "Deployment.apps")
	s := harness.New(t)
	fn := s.Deploy(harness.NewNodeFunction("orders", hostnameHandler))
	deployment, firstPodName := "orders-"+fn.Status.Revision, s.GetBody(fn.Status.URL)
	s.WaitForBody(fn.Status.InternalURL, firstPodName)
	stopPublicLoad, stopDirectLoad := s.StartLoad(fn.Status.URL), s.StartLoad(fn.Status.InternalURL)
	waitForReplicas := func(replicaCount int) {
		s.WaitForFunction("orders", func(t *assert.CollectT, fn *v1alpha2.Function) {
			assert.EqualValues(t, replicaCount, fn.Status.Replicas)
			assert.Len(t, s.ListReplicas(t, "orders"), replicaCount)
		})
	}

	s.Kubectl("rollout", "restart", "deployment", "-l", "app=orders")
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Error(t, s.Client.Get(s.T.Context(), s.Key(firstPodName), &corev1.Pod{}))
	})
	assert.Contains(t, s.ListReplicas(t, "orders")[0].Annotations, "kubectl.kubernetes.io/restartedAt")

	s.Kubectl("scale", "fn", "orders", "--replicas=2")
	waitForReplicas(2)
	s.Kubectl("scale", "deployment", deployment, "--replicas=3")
	s.WaitUntil(func(t *assert.CollectT) {
		var d appsv1.Deployment
		require.NoError(t, s.Client.Get(s.T.Context(), s.Key(deployment), &d))
		assert.EqualValues(t, 2, *d.Spec.Replicas)
	})
	waitForReplicas(2)
	stopPublicLoad()
	stopDirectLoad()

	s.Kubectl("delete", "deployment", deployment, "--cascade=foreground")
	waitForReplicas(2)
}

func TestHPA_KeepsReplicaCountAcrossEdit(t *testing.T) {
	t.Parallel()
	harness.RequireKind(t, "Deployment.apps")
	s := harness.New(t)
	s.Deploy(harness.NewNodeFunction("orders", "return 'old'", func(f *v1alpha2.FunctionSpec) { f.ScaleOverride = new(int32(1)) }))
	// An HPA scales its target up to minReplicas even without metrics.
	out, err := s.TryKubectl(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: orders}
spec:
  scaleTargetRef: {apiVersion: serverless.kyma-project.io/v1alpha2, kind: Function, name: orders}
  minReplicas: 3
  maxReplicas: 5
`, "apply", "-f", "-")
	require.NoError(t, err, out)
	assertThreeReplicas := func(t *assert.CollectT, fn *v1alpha2.Function) { assert.EqualValues(t, 3, fn.Status.Replicas) }
	s.WaitForFunction("orders", assertThreeReplicas)

	s.Edit("orders", harness.WithBody("return 'new'"))
	s.WaitForBody(s.WaitReady("orders").Status.URL, "new")
	s.WaitForFunction("orders", assertThreeReplicas)
}

func TestRestartedPod_RunsItsRevision(t *testing.T) {
	t.Parallel()
	harness.RequireKind(t, "Deployment.apps")
	s := harness.New(t)
	fn := s.Deploy(harness.NewNodeFunction("orders", "return 'first'"))
	s.Edit("orders", func(f *v1alpha2.FunctionSpec) {
		f.Traffic = []v1alpha2.TrafficTarget{{Revision: fn.Status.Revision, Percent: 100}}
	})
	oldPod := s.ListReplicas(t, "orders")[0]
	for editIndex := range 2 {
		s.Edit("orders", harness.WithBody(fmt.Sprint("return ", editIndex)))
	}
	s.Kubectl("delete", "pod", oldPod.Name)
	s.WaitReady("orders")
	assert.Equal(t, "first", s.GetBody(fn.Status.URL))
}

func TestNamespaceDeletion_IsNotBlockedByFunctions(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Pods)
	s := harness.New(t)
	fn := s.Deploy(harness.NewNodeFunction("orders", hostnameHandler, func(f *v1alpha2.FunctionSpec) { f.TimeoutSeconds = new(int32(1)) }))
	assert.Empty(t, fn.Finalizers, "deletion must not depend on the controller")
	s.Kubectl("delete", "namespace", s.Namespace, "--timeout", harness.Timeout.String())
}
