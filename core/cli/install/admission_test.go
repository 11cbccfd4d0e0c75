package install_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// denyingClient rejects the objects of one kind with the status that the API server returns for a webhook's denial.
type denyingClient struct {
	client.Client

	deniedKind string
}

func (c denyingClient) Apply(ctx context.Context, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	if typed, ok := object.(interface{ GetKind() string }); ok && typed.GetKind() == c.deniedKind {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusBadRequest, Message: "admission webhook denied the request"}}
	}
	return c.Client.Apply(ctx, object, options...)
}

func TestApply_SuggestsNoRegistryProxyOnlyIfProxyIsDenied(t *testing.T) {
	installer, c := newInstaller(t)

	installer.Client = denyingClient{Client: c, deniedKind: "DaemonSet"}
	err := installer.Apply(t.Context(), ephemeralOptions)
	assert.ErrorContains(t, err, "admission webhook denied the request")
	assert.ErrorContains(t, err, "--no-registry-proxy")

	installer.Client = denyingClient{Client: c, deniedKind: "Deployment"}
	assert.EqualError(t, installer.Apply(t.Context(), ephemeralOptions), "apply Deployment polyfn-controller: admission webhook denied the request")
}
