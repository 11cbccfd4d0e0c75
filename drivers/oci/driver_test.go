package oci_test

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/oci"
	ociresource "github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/ocifixture"
	"github.com/polyfn/polyfn/test/ocisim"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// newEchoHandler fakes the shim: it fails to load if LOAD_ERROR is set, and otherwise echoes the request's headers
// and body. The conformance suite runs the real shim.
func newEchoHandler(c ocisim.Container) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := cmp.Or(r.Header.Get(shimenv.FnHeaderPrefix+"Status"), "200")
		if r.Header.Get(shimenv.FnProbeHeader) != "" {
			if status, body = "204", []byte(c.Env["LOAD_ERROR"]); len(body) > 0 {
				status = "500"
			}
		}
		maps.Copy(w.Header(), r.Header)
		w.Header().Del("Content-Length")
		w.Header().Set(shimenv.FnHeaderPrefix+"Request-Line", r.Header.Get(shimenv.FnMethodHeader)+" "+r.Header.Get(shimenv.FnURLHeader))
		w.Header().Set(shimenv.FnStatusHeader, status)
		_, _ = w.Write(body)
	})
}

type fixture struct {
	*ocifixture.Fixture
	t         *testing.T
	driver    *oci.Driver
	placement driver.Placement
	revision  driver.Revision
}

func resolveSettings(serverless *v1alpha1.Serverless) driver.Settings {
	settings, _ := resolve.Settings(serverless)
	settings.Driver, settings.Registry.SecretName = oci.Name, "ocir"
	return settings
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	base := ocifixture.New(t, apiserver.GetControlPlane(t), ocisim.Options{Runtime: ocisim.NewInProcessRuntime(newEchoHandler)})
	base.Start(ociresource.Options{})
	return &fixture{
		Fixture: base, t: t, driver: oci.New(base.Admin, base.Writer, ocifixture.InstallID),
		placement: driver.Placement{
			Function: types.NamespacedName{Namespace: base.Namespace, Name: "orders"},
			Owner:    metav1.OwnerReference{APIVersion: v1alpha2.GroupVersion.String(), Kind: "Function", Name: "orders", UID: "uid", Controller: new(true)},
			Scale:    driver.Scale{Min: 1, Max: 1},
			Settings: resolveSettings(base.Serverless),
		},
		revision: driver.Revision{
			ID: "7c9f2ab", Template: driver.Template{Runtime: "nodejs26", Size: resolve.Preset("S")}, Env: map[string]driver.EnvValue{},
			Artifact: driver.Artifact{Image: "repository@" + base.Push(ocifixture.Image), TaggedImage: ocifixture.Image},
		},
	}
}

func (f *fixture) applyRevision(t require.TestingT) (driver.RevisionState, driver.Observed) {
	observed, err := f.driver.Apply(f.t.Context(), f.placement, []driver.Revision{f.revision})
	require.NoError(t, err)
	return observed.Revisions[f.revision.ID], observed
}

func (f *fixture) waitForRollout() (state driver.RevisionState) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		state, _ = f.applyRevision(t)
		assert.True(t, state.Ready && state.RolloutComplete, state.Cause)
	})
	return state
}

func (f *fixture) waitForFailure(message string) (state driver.RevisionState) {
	f.t.Helper()
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		state, _ = f.applyRevision(t)
		require.ErrorContains(t, state.Cause, message)
		assert.True(t, driver.IsFailure(state.Cause))
	})
	return state
}

func TestDriver_CreatesAndDeletesFunctionAndSharedApplication(t *testing.T) {
	f := newFixture(t)
	f.revision.Env["GREETING"] = driver.EnvValue{Value: "hello"}
	f.placement.Settings.Runtime.TracesEndpoint = "http://collector.kyma-system.svc.cluster.local:4318/v1/traces"
	f.placement.Settings.Runtime.MetricsEndpoint = "https://otlp.example.com/v1/metrics"
	createdFunction := f.GetFunction(t, f.waitForRollout().FunctionID)
	assert.EqualValues(t, 256, *createdFunction.MemoryInMBs)
	assert.Equal(t, 210, *createdFunction.TimeoutInSeconds)
	assert.Nil(t, createdFunction.ProvisionedConcurrencyConfig)
	assert.Subset(t, createdFunction.Config, map[string]string{"GREETING": "hello", "FUNC_RUNTIME": "nodejs26", "FUNC_TIMEOUT": "180", shimenv.EnvMetricsEndpoint: "https://otlp.example.com/v1/metrics"})
	assert.NotContains(t, createdFunction.Config, shimenv.EnvTracesEndpoint)

	writeCount := len(f.Writes.All())
	_, observed := f.applyRevision(t)
	assert.Len(t, f.Writes.All(), writeCount)
	assert.Contains(t, strings.Join(observed.Notes, "\n"), "collector.kyma-system.svc.cluster.local:4318/v1/traces is not used")

	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		isDeleted, err := f.driver.Delete(f.t.Context(), f.placement)
		require.NoError(t, err)
		assert.True(t, isDeleted)
		assert.Empty(t, f.ListApplications(t))
	})
}

func TestSharedApplication_RetainedForUnreconciledFunction(t *testing.T) {
	f := newFixture(t)
	f.waitForRollout()
	restoredFunction := &v1alpha2.Function{
		Namespace: f.Namespace, Name: "restored",
		Spec: v1alpha2.FunctionSpec{Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: "1"}}},
	}
	require.NoError(t, f.Admin.Create(t.Context(), restoredFunction))
	testutil.WaitUntil(f.t, func(t *assert.CollectT) {
		isDeleted, err := f.driver.Delete(f.t.Context(), f.placement)
		require.NoError(t, err)
		assert.True(t, isDeleted)
	})
	assert.Never(t, func() bool { return len(f.ListApplications(t)) == 0 }, 7*time.Second, 500*time.Millisecond)
	require.NoError(t, f.Admin.Delete(t.Context(), restoredFunction))
	testutil.WaitUntil(f.t, func(t *assert.CollectT) { assert.Empty(t, f.ListApplications(t)) })
}

func TestApply_RoundsMinReplicasUpToOCIIncrement(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		profile               string
		minReplicas, expected int32
	}{{"S", 2, 20}, {"S", 21, 40}, {"M", 10, 10}, {"M", 0, 0}} {
		f.revision.Template.Size, f.placement.Scale = resolve.Preset(c.profile), driver.Scale{Min: c.minReplicas, Max: 50}
		assert.Equal(t, c.expected, f.waitForRollout().Replicas)
	}
}

func TestApply_UsesBoundApplication(t *testing.T) {
	f := newFixture(t)
	id := f.CreateApplication(functions.CreateApplicationDetails{DisplayName: new("bound")})
	f.placement.Settings.Spec.OCI.ApplicationID = id
	assert.Equal(t, id, *f.GetFunction(t, f.waitForRollout().FunctionID).ApplicationId)
	assert.Len(t, f.ListApplications(t), 1)
}

func TestApply_NotReadyUntilHandlerLoads(t *testing.T) {
	f := newFixture(t)
	f.revision.Env["LOAD_ERROR"] = driver.EnvValue{Value: "SyntaxError at handler.js:3"}
	assert.False(t, f.waitForFailure("SyntaxError at handler.js:3").Ready)
	delete(f.revision.Env, "LOAD_ERROR")
	f.waitForRollout()
}

func TestApply_ReportsMissingInvokePermission(t *testing.T) {
	f := newFixture(t)
	clearFault := f.Inject(ocisim.Fault{Operation: "InvokeFunction", Status: http.StatusNotFound, Code: "NotAuthorizedOrNotFound"})
	assert.False(t, f.waitForFailure("NotAuthorizedOrNotFound").Ready)
	clearFault()
	f.waitForRollout()
}

func TestApply_UnsupportedEnvLeavesFunctionUnchanged(t *testing.T) {
	f := newFixture(t)
	id := f.waitForRollout().FunctionID
	originalFunction := f.GetFunction(t, id)
	for message, env := range map[string]map[string]driver.EnvValue{
		"in clear":        {"PASSWORD": {Value: "hunter2", Secret: true}},
		"OCI allows 4096": {"BIG": {Value: strings.Repeat("x", 4000)}},
		"underscores":     {"from.config.map": {}},
		"at most 300":     {"FUNC_TIMEOUT": {Value: "301"}},
	} {
		f.revision.Env = env
		assert.True(t, f.waitForFailure(message).Ready)
	}
	assert.Equal(t, originalFunction, f.GetFunction(t, id))
}

func TestApply_PausedRevisionIsNotUpdated(t *testing.T) {
	f := newFixture(t)
	previousState := f.waitForRollout()
	f.revision.Update, f.revision.Template.Size = driver.UpdatePaused, resolve.Preset("XL")
	assert.Equal(t, previousState, f.waitForRollout())
	f.placement.Settings.Spec.OCI = nil
	state, _ := f.applyRevision(t)
	assert.Equal(t, previousState.Upstream, state.Upstream)
	assert.Zero(t, f.CountRequests()["UpdateFunction"])
}

func TestApply_PreviousTargetServesUntilNewOneLoadsThenDrains(t *testing.T) {
	f := newFixture(t)
	stateBeforeMove := f.waitForRollout()
	otherCloud := ocifixture.NewCloud(t, ocisim.Options{Runtime: ocisim.NewInProcessRuntime(newEchoHandler)})
	f.placement.Settings = resolveSettings(f.AddServerless(otherCloud))
	stateDuringMove := f.waitForFailure("does not exist")
	assert.True(t, stateDuringMove.Ready)
	assert.Equal(t, stateBeforeMove.Upstream, stateDuringMove.Upstream)

	otherCloud.Push(ocifixture.Image) // The second image pushed to each registry has the same digest.
	stateAfterMove := f.waitForRollout()
	assert.Equal(t, f.placement.Settings.Name, stateAfterMove.Upstream.Serverless)
	assert.Contains(t, stateAfterMove.Upstream.URL, otherCloud.URL)
	_, observed := f.applyRevision(t)
	assert.Greater(t, observed.RecheckAfter, 3*time.Minute)
	assert.Zero(t, f.CountRequests()["DeleteFunction"])
}

func TestValidate_RejectsUnsupportedSpec(t *testing.T) {
	withCustomLimit := func(name corev1.ResourceName, amount string) func(*driver.Spec) {
		return func(s *driver.Spec) {
			s.Template.Size = driver.Size{Profile: driver.CustomProfile, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{name: resource.MustParse(amount)}}}
		}
	}
	validateSpec := func(mutate func(*driver.Spec)) error {
		serverless := &v1alpha1.Serverless{Spec: v1alpha1.ServerlessSpec{OCI: &v1alpha1.OCI{ApplicationID: "ocid1.fnapp.oc1..aaaa"}}}
		spec := driver.Spec{Template: driver.Template{Runtime: "nodejs26"}, Scale: driver.Scale{Max: 5}, Settings: resolveSettings(serverless)}
		mutate(&spec)
		return oci.Registration.Validate(spec).ToAggregate()
	}
	require.NoError(t, validateSpec(withCustomLimit(corev1.ResourceMemory, "3Gi")))
	for message, mutate := range map[string]func(*driver.Spec){
		"at most 3072 MiB":    withCustomLimit(corev1.ResourceMemory, "3073Mi"),
		"no setting for CPU":  withCustomLimit(corev1.ResourceCPU, "1"),
		"spec.timeoutSeconds": func(s *driver.Spec) { s.Template.TimeoutSeconds = 301 },
		"spec.replicas":       func(s *driver.Spec) { s.Scale.Max = 0 },
		"spec.env[0].name":    func(s *driver.Spec) { s.Template.Env = []corev1.EnvVar{{Name: "FN_MEMORY"}} },
		"config in clear": func(s *driver.Spec) {
			s.Template.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}}
		},
		"spec.source.image":    func(s *driver.Spec) { s.Template.Source.Image = &v1alpha2.ImageSource{} },
		"an external registry": func(s *driver.Spec) { s.Settings.Registry.SecretName = "" },
		"oci.compartmentId":    func(s *driver.Spec) { s.Settings.Spec.OCI.ApplicationID = "" },
	} {
		assert.ErrorContains(t, validateSpec(mutate), message)
	}
}

func TestCABundle_OmittedWithNoteWhenConfigIsFull(t *testing.T) {
	f := newFixture(t)
	f.placement.Settings.Runtime.MetricsEndpoint = "https://otlp.example.com/v1/metrics"
	f.placement.Settings.CABundle = "certificates"
	functionID := f.waitForRollout().FunctionID
	assert.Equal(t, "certificates", f.GetFunction(t, functionID).Config[shimenv.EnvCACertificates])

	f.placement.Settings.CABundle = strings.Repeat("x", 4096)
	testutil.WaitUntil(f.t, func(c *assert.CollectT) {
		_, observed := f.applyRevision(c)
		assert.Contains(c, strings.Join(observed.Notes, "\n"), "the CA bundle is not used")
		assert.NotContains(c, f.GetFunction(t, functionID).Config, shimenv.EnvCACertificates)
	})
}
