package apiserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/test/testutil"
)

// WaitForKStatus waits until kstatus, the library behind the health checks of Flux, computes expected for
// the stored version of obj. It returns the message of that result.
func WaitForKStatus(t *testing.T, c client.Client, obj client.Object, expected status.Status) (message string) {
	t.Helper()
	kind, err := c.GroupVersionKindFor(obj)
	require.NoError(t, err)
	testutil.WaitUntil(t, func(collect *assert.CollectT) {
		var storedObject unstructured.Unstructured
		storedObject.SetGroupVersionKind(kind)
		require.NoError(collect, c.Get(t.Context(), client.ObjectKeyFromObject(obj), &storedObject))
		result, err := status.Compute(&storedObject)
		require.NoError(collect, err)
		require.Equal(collect, expected, result.Status, result.Message)
		message = result.Message
	})
	return message
}
