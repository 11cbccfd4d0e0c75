// Package account provides the service account that a revision's pods run as.
package account

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/core/kube/refcache"
)

// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;patch;delete

// ReasonNotAllowed is the reason for a revision whose service account is missing or not allowed.
const ReasonNotAllowed = "ServiceAccountNotAllowed"

// Functions may run as a service account that has the label allowLabel=allowLabelValue.
const allowLabel, allowLabelValue = "polyfn.io/functions", "allowed"

// Ensure creates the Function's service account, which all drivers share and which is deleted with the Function.
// If t names another account, Ensure checks its label instead, so that an author cannot gain the permissions of
// any account in the namespace.
func Ensure(ctx context.Context, writer *apply.Writer, reader *refcache.Reader, p driver.Placement, t driver.Template) error {
	name := t.ServiceAccountName
	if name == "" {
		return writer.Ensure(ctx, &corev1.ServiceAccount{
			ObjectMeta:                   p.ObjectMeta(podspec.AccountName(p.Function.Name)),
			AutomountServiceAccountToken: new(false),
		})
	}
	account, err := reader.GetServiceAccount(ctx, p.Function, types.NamespacedName{Namespace: p.Function.Namespace, Name: name})
	switch {
	case apierrors.IsNotFound(err):
		return driver.Blocked(ReasonNotAllowed, "spec.serviceAccountName: ServiceAccount %q does not exist", name)
	case err == nil && account.Labels[allowLabel] != allowLabelValue:
		return driver.Blocked(ReasonNotAllowed, "spec.serviceAccountName: ServiceAccount %q lacks the label %s=%s", name, allowLabel, allowLabelValue)
	}
	return err
}

// IsNotAllowed reports whether an error from Ensure means that the revision must not run.
func IsNotAllowed(err error) bool {
	classifiedErr, ok := driver.AsClassified(err)
	return ok && classifiedErr.Reason == ReasonNotAllowed
}
