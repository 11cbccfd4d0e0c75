package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errNotInstalled = errors.New("this cluster does not have Polyfn: run `polyfn install`, or pick another cluster with --context")

// ExplainError converts the errors that any request can return to one line with a suggested fix: unreachable cluster,
// Polyfn not installed, unauthorized and forbidden. A validation error gets one line per field. Other errors are
// returned unchanged.
func (c *Client) ExplainError(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok && strings.Contains(urlErr.URL, c.config.Host) && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("cannot reach the cluster at %s (%w); check `kubectl config current-context`, or start `polyfn dev`", c.config.Host, unwrapRootCause(urlErr))
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok:
		return err
	case isUnknownResource(err):
		return errNotInstalled
	case apierrors.IsNotFound(err) && status.Status().Details.Kind == functionResource.Resource:
		return fmt.Errorf("no Function %q in this namespace; `polyfn list -A` shows them all", status.Status().Details.Name)
	case apierrors.IsInvalid(err) && status.Status().Details != nil:
		return cmp.Or(joinFieldCauses(status.Status().Details), err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials; log in again", c.config.Host)
	case apierrors.IsForbidden(err):
		if parts := regexp.MustCompile(`User "(.*)" cannot (\w+) resource "(.*)" in API group ".*?" (.*)`).FindStringSubmatch(status.Error()); parts != nil {
			return fmt.Errorf("%s may not %s %s %s; ask an administrator for the role, or pick another namespace with -n", parts[1], parts[2], parts[3], parts[4])
		}
	}
	return err
}

// joinFieldCauses returns one line per invalid field in details, without the validator's boilerplate.
func joinFieldCauses(details *metav1.StatusDetails) error {
	var causes []error
	for _, cause := range details.Causes {
		message := strings.NewReplacer(`Invalid value: "object": `, "", cause.Field+" in body ", "").Replace(cause.Message)
		if cause.Field != "" && cause.Field != "<nil>" {
			causes = append(causes, errors.New(cause.Field+": "+message))
		}
	}
	return errors.Join(causes...)
}

// isUnknownResource reports whether err is a NotFound for a resource type rather than for an object.
func isUnknownResource(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.Status().Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

func unwrapRootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
