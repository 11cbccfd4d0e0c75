package route

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/model/publish"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestWriteEndpointSecret_DoesNotRestoreRevokedKey(t *testing.T) {
	ctx, admin := t.Context(), apiserver.NewAdminClient(t)
	removeKey := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/data/apiKey"}]`))
	for name, revokeKey := range map[string]func(*corev1.Secret) error{
		"key removed":    func(secret *corev1.Secret) error { return admin.Patch(ctx, secret, removeKey) },
		"Secret deleted": func(secret *corev1.Secret) error { return admin.Delete(ctx, secret) },
	} {
		t.Run(name, func(t *testing.T) {
			publisher := &Publisher{Identity: identity.New(), writer: apply.NewWriter(admin, admin), liveReader: admin}
			placement := driver.Placement{
				Function: types.NamespacedName{Namespace: apiserver.CreateNamespace(t), Name: "orders"},
				Owner:    metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Function", Name: "orders", UID: "uid", Controller: new(true)},
			}
			routing := publish.Routing{Triggers: driver.Triggers{HTTP: &v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey}}}}
			readSecret := func() endpointSecret {
				secret, err := publisher.readEndpointSecret(ctx, placement, routing)
				require.NoError(t, err)
				return secret
			}
			require.NoError(t, publisher.writeEndpointSecret(ctx, placement, routing, readSecret(), "url"))

			staleSecret := readSecret()
			require.NoError(t, revokeKey(&corev1.Secret{ObjectMeta: placement.ObjectMeta("orders")}))
			err := publisher.writeEndpointSecret(ctx, placement, routing, staleSecret, "url")
			assert.True(t, apierrors.IsConflict(err), "error: %v", err)

			require.NoError(t, publisher.writeEndpointSecret(ctx, placement, routing, readSecret(), "url"))
			assert.NotEqual(t, staleSecret.keys, readSecret().keys)
		})
	}
}
