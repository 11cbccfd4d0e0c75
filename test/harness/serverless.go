package harness

import (
	"context"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/placement"
)

// CreateServerless creates a copy of the target's Serverless named s.Namespace, with mutate applied to its spec,
// and annotates the namespace to use it.
func (s *TestNamespace) CreateServerless(mutate func(*v1alpha1.ServerlessSpec)) {
	s.T.Helper()
	sharedServerless, err := placement.GetServerless(s.T.Context(), s.Client, s.Serverless)
	require.NoError(s.T, err)
	dedicatedServerless := &v1alpha1.Serverless{Spec: sharedServerless.Spec}
	mutate(&dedicatedServerless.Spec)
	s.CreateInSystemNamespace(dedicatedServerless)
	s.Kubectl("annotate", "--overwrite", "namespace", s.Namespace, v1alpha2.ServerlessAnnotation+"="+dedicatedServerless.Name)
}

// CreateInSystemNamespace creates obj in meta.SystemNamespace with the name s.Namespace, and deletes it when the test ends.
func (s *TestNamespace) CreateInSystemNamespace(obj client.Object) {
	s.T.Helper()
	obj.SetNamespace(meta.SystemNamespace)
	obj.SetName(s.Namespace)
	s.Create(obj)
	s.T.Cleanup(func() {
		_ = s.Client.Delete(context.Background(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground))
	})
}
