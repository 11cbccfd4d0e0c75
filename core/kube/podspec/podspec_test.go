package podspec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

func newFixture() (driver.Placement, driver.Revision) {
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("150m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	p := driver.Placement{Function: types.NamespacedName{Namespace: "shop", Name: "orders"}}
	p.Settings.Runtime = driver.RuntimeSettings{
		DefaultSize:           driver.Size{Profile: "XS", Resources: corev1.ResourceRequirements{Limits: limits}},
		DefaultTimeoutSeconds: 180,
		TracesEndpoint:        "http://collector/$(x)",
		PublisherProxy:        "http://proxy",
	}
	return p, driver.Revision{ID: "7c9f2ab", Template: driver.Template{Runtime: "nodejs26"}, Artifact: driver.Artifact{Image: "image"}}
}

func getEnvValues(pod corev1.PodTemplateSpec, name string) []string {
	var values []string
	for _, v := range pod.Spec.Containers[0].Env {
		if v.Name == name {
			values = append(values, v.Value)
		}
	}
	return values
}

func TestBuildLabels_IgnoresAuthorOverridesOfSelectorLabels(t *testing.T) {
	p, r := newFixture()
	assert.Equal(t, "orders", podspec.BuildTemplate(p, r).Labels["app"])

	r.Template.Labels = map[string]string{"app": "shop", meta.LabelFunction: "billing", meta.LabelRevision: "other"}
	assert.Subset(t, podspec.BuildTemplate(p, r).Labels, map[string]string{"app": "shop", meta.LabelFunction: "orders", meta.LabelRevision: r.ID})
}

func TestTemplate_SetsEachVariableOnce(t *testing.T) {
	p, r := newFixture()
	r.Template.TimeoutSeconds = 30
	r.Template.Env = []corev1.EnvVar{
		{Name: "A", Value: "first"}, {Name: "A", Value: "last"},
		{Name: shimenv.EnvPublisherProxy, Value: "http://mine"}, {Name: shimenv.EnvTimeout, Value: "5"},
	}
	r.Env = map[string]driver.EnvValue{shimenv.EnvMetricsEndpoint: {Value: "from envFrom"}}
	pod := podspec.BuildTemplate(p, r)

	assert.Equal(t, []string{"last"}, getEnvValues(pod, "A"))
	assert.Equal(t, []string{"http://mine"}, getEnvValues(pod, shimenv.EnvPublisherProxy))
	assert.Equal(t, []string{"30"}, getEnvValues(pod, shimenv.EnvTimeout))
	assert.Empty(t, getEnvValues(pod, shimenv.EnvMetricsEndpoint), "env would hide the author's envFrom")
	assert.Equal(t, []string{"http://collector/$$(x)"}, getEnvValues(pod, shimenv.EnvTracesEndpoint))
	assert.Equal(t, []string{"150"}, getEnvValues(pod, shimenv.EnvCPUMillis))
}

func TestSecretValues_AppearInResolvedEnvButNotInPodSpec(t *testing.T) {
	p, r := newFixture()
	r.Template.Env = []corev1.EnvVar{{Name: "PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "password"}}}}
	r.Env = map[string]driver.EnvValue{"PASSWORD": {Value: "correct horse", Secret: true}}
	pod := podspec.BuildTemplate(p, r)

	assert.NotContains(t, pod.String(), "correct horse")
	assert.Subset(t, podspec.BuildEnv(p, r), map[string]string{"PASSWORD": "correct horse", shimenv.EnvName: "orders"})
}

func TestTemplate_UsesConfiguredProgramPort(t *testing.T) {
	p, r := newFixture()
	r.Template = driver.Template{}
	assert.Equal(t, []string{"8080"}, getEnvValues(podspec.BuildTemplate(p, r), "PORT"))

	r.Env = map[string]driver.EnvValue{"PORT": {Value: "3000"}}
	container := podspec.BuildTemplate(p, r).Spec.Containers[0]
	assert.EqualValues(t, 3000, container.ReadinessProbe.TCPSocket.Port.IntVal)
	assert.NotNil(t, container.Lifecycle.PreStop, "a program may not drain")
}

func TestTemplate_GracePeriodExceedsRequestTimeout(t *testing.T) {
	p, r := newFixture()
	r.Env = map[string]driver.EnvValue{shimenv.EnvTimeout: {Value: "900"}}
	assert.Greater(t, *podspec.BuildTemplate(p, r).Spec.TerminationGracePeriodSeconds, int64(900))
}

func TestTemplate_MountsTokenOnlyForNamedServiceAccount(t *testing.T) {
	p, r := newFixture()
	pod := podspec.BuildTemplate(p, r).Spec
	assert.Equal(t, "orders-sa", pod.ServiceAccountName)
	assert.Equal(t, new(false), pod.AutomountServiceAccountToken)

	r.Template.ServiceAccountName = "reader"
	assert.Nil(t, podspec.BuildTemplate(p, r).Spec.AutomountServiceAccountToken)
}

func TestSecurityContexts_DefaultUnsetFields(t *testing.T) {
	p, r := newFixture()
	r.Template.PodSecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(2000))}
	r.Template.ContainerSecurityContext = &corev1.SecurityContext{ReadOnlyRootFilesystem: new(false)}
	pod := podspec.BuildTemplate(p, r).Spec

	assert.Empty(t, podspec.Validate(r.Template))
	assert.EqualValues(t, 2000, *pod.SecurityContext.RunAsUser)
	assert.EqualValues(t, 1000, *pod.SecurityContext.FSGroup)
	assert.False(t, *pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
	assert.Nil(t, r.Template.PodSecurityContext.FSGroup, "the revision was changed")
}

func TestValidate_EnforcesRestrictedLevel(t *testing.T) {
	for expected, template := range map[string]driver.Template{
		"spec.containerSecurityContext privileged": {ContainerSecurityContext: &corev1.SecurityContext{Privileged: new(true)}},
		"spec.containerSecurityContext SYS_TIME":   {ContainerSecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"SYS_TIME"}}}},
		"spec.podSecurityContext runAsUser=0":      {PodSecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(0))}},
		"spec.annotations AppArmor":                {Annotations: map[string]string{"container.apparmor.security.beta.kubernetes.io/function": "unconfined"}},
	} {
		path, detail, _ := strings.Cut(expected, " ")
		errs := podspec.Validate(template)
		require.Len(t, errs, 1, expected)
		assert.Equal(t, path, errs[0].Field)
		assert.Contains(t, errs[0].Detail, detail)
	}
}

func TestFindFailure_NamesCause(t *testing.T) {
	p, r := newFixture()
	r.Env = map[string]driver.EnvValue{"DB": {Value: "postgres://me:hunter2@db\n", Secret: true}, "ON": {Value: "1", Secret: true}}
	newWaitingState := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	newTerminatedState := func(code int32, reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}}
	}
	runningState, syntaxErrorState := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, newTerminatedState(1, "Error", "SyntaxError at handler.js:1\n")

	for name, c := range map[string]struct {
		state, last     corev1.ContainerState
		reason, message string
	}{
		"creating":     {state: newWaitingState("ContainerCreating", "")},
		"loading":      {state: runningState},
		"pull":         {state: newWaitingState("ImagePullBackOff", "not found"), reason: podspec.ReasonPullFailed, message: "not found"},
		"config":       {state: newWaitingState("CreateContainerConfigError", "no key"), reason: podspec.ReasonStartFailed, message: "no key"},
		"load":         {state: syntaxErrorState, reason: podspec.ReasonHandlerFailed, message: "handler.js:1"},
		"backing off":  {state: newWaitingState("CrashLoopBackOff", ""), last: syntaxErrorState, reason: podspec.ReasonHandlerFailed, message: "handler.js:1"},
		"trying again": {state: runningState, last: syntaxErrorState, reason: podspec.ReasonHandlerFailed, message: "handler.js:1"},
		"memory":       {state: newTerminatedState(1, "OOMKilled", "the worker died"), reason: podspec.ReasonOutOfMemory, message: "256Mi"},
		"silent":       {state: newTerminatedState(2, "Error", ""), reason: podspec.ReasonCrashed, message: "status 2"},
		"secret":       {state: newTerminatedState(1, "Error", "1: no postgres://me:hunter2@db here"), reason: podspec.ReasonHandlerFailed, message: "1: no $(DB) here"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: podspec.BuildTemplate(p, r).Spec}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: podspec.ContainerName, State: c.state, LastTerminationState: c.last}}
			failure := podspec.FindFailure(pod, r)
			if c.reason == "" {
				assert.Nil(t, failure)
				return
			}
			require.NotNil(t, failure)
			assert.Equal(t, c.reason, failure.Reason)
			assert.ErrorContains(t, failure, c.message)
		})
	}
}
