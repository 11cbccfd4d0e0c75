package apiserver

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FinalizeNamespaces completes the deletion of namespaces until the test ends, since this server has no
// namespace controller. Unlike that controller, it does not delete their contents.
func FinalizeNamespaces(t testing.TB, c client.Client) {
	t.Helper()
	var waitGroup sync.WaitGroup
	t.Cleanup(waitGroup.Wait)
	waitGroup.Go(func() {
		// Failed requests are retried in the next iteration.
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			var terminatingNamespaces corev1.NamespaceList
			_ = c.List(ctx, &terminatingNamespaces, client.MatchingFields{"status.phase": string(corev1.NamespaceTerminating)})
			for _, namespace := range terminatingNamespaces.Items {
				namespace.Spec.Finalizers = nil
				_ = c.SubResource("finalize").Update(ctx, &namespace)
			}
		}, 100*time.Millisecond)
	})
}
