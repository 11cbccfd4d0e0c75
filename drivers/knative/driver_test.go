package knative

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/serving/pkg/apis/serving"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/model/resolve"
)

func TestIsIngressPending_UntilProbeSucceedsOrDelayElapses(t *testing.T) {
	ingress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "probe", r.Header.Get("K-Network-Probe")); r.URL.Path != "/known" {
			http.NotFound(w, r)
		}
	}))
	defer ingress.Close()
	newServiceRoutedAt := func(transitionTime time.Time) *servingv1.Service {
		service := &servingv1.Service{}
		require.NoError(t, yaml.Unmarshal([]byte(`status: {conditions: [{type: RoutesReady, status: "True", lastTransitionTime: "`+transitionTime.Format(time.RFC3339)+`"}]}`), service))
		return service
	}
	recentTransition := time.Now().Add(time.Minute)
	assert.True(t, isIngressPending(t.Context(), newServiceRoutedAt(recentTransition), ingress.URL+"/new"))
	assert.False(t, isIngressPending(t.Context(), newServiceRoutedAt(time.Now().Add(-time.Minute)), ingress.URL+"/new"))
	assert.Eventually(t, func() bool {
		return !isIngressPending(t.Context(), newServiceRoutedAt(recentTransition), ingress.URL+"/known")
	}, 30*time.Second, probeInterval)
}

func renderService(t *testing.T, manifest string) (driver.Spec, *servingv1.Service) {
	fn := v1alpha2.Function{Spec: v1alpha2.FunctionSpec{Runtime: v1alpha2.NodeJS26}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), &fn.Spec))
	settings, _ := resolve.Settings(&v1alpha1.Serverless{Spec: v1alpha1.ServerlessSpec{Driver: Name}})
	spec, errs := resolve.Function(&fn, settings)
	require.Empty(t, errs)
	placement := driver.Placement{Function: types.NamespacedName{Namespace: "shop", Name: "orders"}, Scale: spec.Scale, Settings: settings}
	artifact := driver.Artifact{Image: "registry.example.com/orders@sha256:" + strings.Repeat("0", 64), Architecture: "amd64", PullSecretName: "pull"}
	return spec, buildService(placement, driver.Revision{ID: "a123456789", Template: spec.Template, Artifact: artifact})
}

// Each Service is checked by the validation code of Knative's webhook, with its default configuration.
func TestBuildService_PassesKnativeValidation(t *testing.T) {
	for _, manifest := range []string{
		"{}",
		"replicas: 3",
		"replicas: {min: 0, max: 5, idleSeconds: 1}",
		"replicas: {min: 0, max: 5, idleSeconds: 3600, targetConcurrency: 1}",
		"timeoutSeconds: 600",
		"{runtime: '', source: {image: {name: app}}}",
		"{labels: {app: shop}, annotations: {note: text}, serviceAccountName: reader, resourceProfile: XS}",
		"{secretMounts: [{secretName: tls, mountPath: /etc/tls}], containerSecurityContext: {runAsUser: 2000}}",
		"{env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: a}}}], envFrom: [{configMapRef: {name: all}}]}",
	} {
		spec, service := renderService(t, manifest)
		assert.Empty(t, Registration.Validate(spec), manifest)
		service.SetDefaults(t.Context())
		assert.Nil(t, service.Validate(t.Context()), manifest)
	}
}

func TestValidate_RejectsFieldsThatKnativeRejects(t *testing.T) {
	for manifest, expectedField := range map[string]string{
		"env: [{name: K_SERVICE}]": "spec.env[0].name",
		"env: [{name: PORT}]":      "spec.env[0].name",
		"env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]":                                       "spec.env.valueFrom",
		"podSecurityContext: {fsGroup: 2000}":                                                                       "spec.podSecurityContext",
		"source: {inline: null, image: {name: app}}\nruntime: ''\ndapr: {enabled: true, appID: app, appPort: 9090}": "spec.dapr.appPort",
		"timeoutSeconds: 601":                               "spec.timeoutSeconds",
		"replicas: {min: 0, idleSeconds: 3601}":             "spec.replicas.idleSeconds",
		"secretMounts: [{secretName: a, mountPath: /dev}]":  "spec.secretMounts[0].mountPath",
		"annotations: {autoscaling.knative.dev/window: 1s}": "spec.annotations[autoscaling.knative.dev/window]",
	} {
		spec, _ := renderService(t, manifest)
		if errs := Registration.Validate(spec); assert.Len(t, errs, 1, manifest) {
			assert.Equal(t, expectedField, errs[0].Field)
		}
	}
}

func TestComputeRevisionState_ByServiceAndPodStatus(t *testing.T) {
	const (
		routedStatus = "address: {url: 'http://orders.shop.svc'}, traffic: [{percent: 100}], latestReadyRevisionName: r1, "
		readyStatus  = routedStatus + "latestCreatedRevisionName: r1, conditions: [{type: Ready, status: 'True'}]"
	)
	newPod := func(revision, status string) corev1.Pod {
		p := corev1.Pod{Labels: map[string]string{serving.RevisionLabelKey: revision}}
		require.NoError(t, yaml.UnmarshalStrict([]byte(status), &p.Status))
		return p
	}
	servingPod := newPod("r1", "conditions: [{type: Ready, status: 'True'}]")
	crashedStatus := "containerStatuses: [{name: " + podspec.ContainerName + ", state: {terminated: {exitCode: 1, message: SyntaxError}}}]"
	for name, c := range map[string]struct {
		generation                   int64
		status                       string
		pods                         []corev1.Pod
		readyStatus, rolloutComplete bool
		cause                        string
	}{
		"starting":                {1, "observedGeneration: 1", nil, false, false, "waiting for Knative"},
		"serving":                 {1, "observedGeneration: 1, " + readyStatus, []corev1.Pod{servingPod}, true, true, ""},
		"scaled to zero":          {1, "observedGeneration: 1, " + readyStatus, nil, true, true, ""},
		"generation not observed": {2, "observedGeneration: 1, " + readyStatus, []corev1.Pod{servingPod}, true, false, "waiting for Knative"},
		"handler fails to load":   {1, "observedGeneration: 1, latestCreatedRevisionName: r1", []corev1.Pod{newPod("r1", crashedStatus)}, false, false, "SyntaxError"},
		"scale from zero fails":   {1, "observedGeneration: 1, " + readyStatus, []corev1.Pod{newPod("r1", crashedStatus)}, false, true, "SyntaxError"},
		"latest revision fails":   {2, routedStatus + "observedGeneration: 2, latestCreatedRevisionName: r2", []corev1.Pod{servingPod, newPod("r2", crashedStatus)}, true, false, "SyntaxError"},
		"reason from Knative": {1, `observedGeneration: 1, conditions: [{type: Ready, status: 'False', message: no ready Revision},
			{type: ConfigurationsReady, status: 'False', reason: RevisionFailed, message: exceeded quota}]`, nil, false, false, "RevisionFailed: exceeded quota"},
	} {
		service := &servingv1.Service{Generation: c.generation}
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+c.status+"}"), &service.Status), name)
		state := computeRevisionState(service, c.pods, driver.Revision{Template: driver.Template{Runtime: v1alpha2.NodeJS26}})
		assert.Equal(t, []bool{c.readyStatus, c.rolloutComplete}, []bool{state.Ready, state.RolloutComplete}, name)
		if c.cause == "" {
			assert.NoError(t, state.Cause, name)
		} else {
			assert.ErrorContains(t, state.Cause, c.cause, name)
		}
	}
}

func TestBuildService_UsesAssignedIDs(t *testing.T) {
	placement := driver.Placement{AssignedIDs: &driver.AssignedIDs{UserID: 5000, GroupID: 7000}}
	pod := buildService(placement, driver.Revision{Template: driver.Template{Runtime: v1alpha2.NodeJS26}}).Spec.Template.Spec
	assert.Nil(t, pod.SecurityContext)
	assert.Equal(t, new(int64(5000)), pod.Containers[0].SecurityContext.RunAsUser)
	assert.Nil(t, pod.Containers[0].SecurityContext.RunAsGroup)
}
