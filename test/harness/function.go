package harness

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// NewInlineFunction returns a Function with inline source and an unauthenticated public URL, which is reachable on
// every driver and cluster. It applies mutations in order.
func NewInlineFunction(name string, runtime v1alpha2.Runtime, source string, mutations ...Mutation) *v1alpha2.Function {
	fn := &v1alpha2.Function{
		Name: name,
		Spec: v1alpha2.FunctionSpec{
			Runtime: runtime,
			Source:  v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: source}},
			HTTP:    &v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: v1alpha2.AuthNone}},
		},
	}
	for _, mutate := range mutations {
		mutate(&fn.Spec)
	}
	return fn
}

// NewNodeFunction returns a Node.js Function with body as the body of its main handler.
func NewNodeFunction(name, body string, mutations ...Mutation) *v1alpha2.Function {
	return NewInlineFunction(name, v1alpha2.NodeJS26, formatNodeSource(body), mutations...)
}

func formatNodeSource(body string) string {
	return fmt.Sprintf("module.exports = { main: async (event, context) => { %s } };\n", body)
}

// Deploy creates fn, waits until it is Ready, and returns its current state.
func (s *TestNamespace) Deploy(fn *v1alpha2.Function) *v1alpha2.Function {
	s.T.Helper()
	s.Create(fn)
	return s.WaitReady(fn.Name)
}

// Get returns the current state of a Function.
func (s *TestNamespace) Get(name string) *v1alpha2.Function {
	s.T.Helper()
	var fn v1alpha2.Function
	require.NoError(s.T, s.Client.Get(s.T.Context(), s.Key(name), &fn))
	return &fn
}

// Edit applies mutations to the spec of the Function name. It does not wait for reconciliation.
func (s *TestNamespace) Edit(name string, mutations ...Mutation) {
	s.T.Helper()
	require.NoError(s.T, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		fn := s.Get(name)
		for _, mutate := range mutations {
			mutate(&fn.Spec)
		}
		return s.Client.Update(s.T.Context(), fn)
	}))
}

// WaitForFunction waits until status.observedGeneration of the Function name is current and check passes, and
// returns the Function.
func (s *TestNamespace) WaitForFunction(name string, check func(*assert.CollectT, *v1alpha2.Function)) *v1alpha2.Function {
	s.T.Helper()
	var fn *v1alpha2.Function
	s.WaitUntil(func(t *assert.CollectT) {
		fn = &v1alpha2.Function{}
		require.NoError(t, s.Client.Get(s.T.Context(), s.Key(name), fn))
		require.Equal(t, fn.Generation, fn.Status.ObservedGeneration, "observed generation")
		check(t, fn)
	})
	return fn
}

// WaitReady waits until the current generation of the Function name is Ready, and returns the Function. It fails
// the test if Ready stays False for recoveryTimeout.
func (s *TestNamespace) WaitReady(name string) *v1alpha2.Function {
	s.T.Helper()
	var failingSince time.Time
	fn := s.WaitForFunction(name, func(t *assert.CollectT, fn *v1alpha2.Function) {
		readyCondition := getReadyCondition(fn)
		if readyCondition.Status != metav1.ConditionFalse || failingSince.IsZero() {
			failingSince = time.Now()
		}
		if time.Since(failingSince) < recoveryTimeout {
			assert.Equal(t, metav1.ConditionTrue, readyCondition.Status, "%s: %+v", name, readyCondition)
		}
	})
	require.Equal(s.T, metav1.ConditionTrue, getReadyCondition(fn).Status, "%s: %+v", name, getReadyCondition(fn))
	return fn
}

// WaitForFailure waits until the Function name has Ready=False with each of expectedParts in its reason or
// message, and returns the Function.
func (s *TestNamespace) WaitForFailure(name string, expectedParts ...string) *v1alpha2.Function {
	s.T.Helper()
	return s.WaitForFunction(name, func(t *assert.CollectT, fn *v1alpha2.Function) {
		readyCondition := getReadyCondition(fn)
		require.Equal(t, metav1.ConditionFalse, readyCondition.Status, "%s: %+v", name, readyCondition)
		for _, part := range expectedParts {
			assert.Contains(t, readyCondition.Reason+": "+readyCondition.Message, part)
		}
	})
}

func getReadyCondition(fn *v1alpha2.Function) metav1.Condition {
	if readyCondition := apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionReady); readyCondition != nil {
		return *readyCondition
	}
	return metav1.Condition{}
}

// GetEndpoint returns the invoke endpoint and the generated key, if any, from a Function's Secret.
func (s *TestNamespace) GetEndpoint(name string) (url, apiKey string) {
	s.T.Helper()
	var secret corev1.Secret
	require.NoError(s.T, s.Client.Get(s.T.Context(), s.Key(s.Get(name).Status.EndpointSecretName), &secret))
	return string(secret.Data[v1alpha2.SecretKeyInvokeEndpoint]), string(secret.Data[v1alpha2.SecretKeyAPIKey])
}
