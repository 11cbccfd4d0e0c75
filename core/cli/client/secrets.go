package client

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// ReadSecretValues returns the values of the Secrets that function or any of its revisions references, so that the
// caller can redact them. It skips Secrets that do not exist or that the user may not read.
func (c *Client) ReadSecretValues(ctx context.Context, function *Function) ([]string, error) {
	history, err := c.loadHistory(ctx, function)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	spec, _ := resolve.Function(&function.Function, driver.Settings{}) // An invalid spec retains its Secret references.
	names := sets.New(function.Status.EndpointSecretName).Insert(resolve.ListSecretNames(spec)...)
	for _, record := range history {
		names.Insert(resolve.ListSecretNames(driver.Spec{Template: record.Template})...)
	}

	var values []string
	for name := range names.Delete("") {
		secret, err := c.kube.CoreV1().Secrets(function.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if name == function.Status.EndpointSecretName { // These two values are also public in status.
			delete(secret.Data, v1alpha2.SecretKeyInvokeEndpoint)
			delete(secret.Data, v1alpha2.SecretKeyFunctionID)
		}
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	}
	return values, nil
}
