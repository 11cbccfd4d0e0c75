package install_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	polyfn "github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestVerify_NamesCauseAndFixAndCleansUp(t *testing.T) {
	installer, c := newInstaller(t)
	require.NoError(t, installer.Apply(t.Context(), ephemeralOptions))
	prober, err := polyfn.New(apiserver.GetControlPlane(t).Admin)
	require.NoError(t, err)
	installer.Prober = prober
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- installer.Verify(ctx) }()

	var functions v1alpha2.FunctionList
	testutil.WaitUntilTrue(t, func() bool {
		return c.List(ctx, &functions, client.InNamespace("polyfn-probe")) == nil && len(functions.Items) == 1
	})
	function := &functions.Items[0]
	function.Status.ObservedGeneration = function.Generation
	function.Status.Conditions = []metav1.Condition{{
		Type: v1alpha2.ConditionReady, Status: metav1.ConditionFalse, LastTransitionTime: metav1.Now(),
		Reason: "BaseImageFailed", Message: "x509: certificate signed by unknown authority",
	}}
	require.NoError(t, c.Status().Update(ctx, function))

	err = <-result
	assert.ErrorContains(t, err, "(BaseImageFailed): x509: certificate signed by unknown authority")
	assert.ErrorContains(t, err, "--ca-bundle")
	assert.NoError(t, ctx.Err(), "the probe fails before the timeout")
	require.NoError(t, c.List(ctx, &functions, client.InNamespace("polyfn-probe")))
	assert.Empty(t, functions.Items)
	var namespace corev1.Namespace
	require.NoError(t, c.Get(ctx, client.ObjectKey{Name: "polyfn-probe"}, &namespace))
	assert.NotNil(t, namespace.DeletionTimestamp)
}
