package resource

import (
	"context"
	"net/http"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

func (r *reconciliation) trackWorkRequest(workID workRequestID) {
	r.status.WorkRequestID = v1beta1.OCID(ptr.Deref(workID, ""))
}

// handleWriteResult returns err if the write failed. Otherwise it tracks the work request and returns an
// InProgress error with message.
func (r *reconciliation) handleWriteResult(workID workRequestID, err error, message string) error {
	if err != nil {
		return err
	}
	r.trackWorkRequest(workID)
	return driver.InProgress(reasonInProgress, "%s", message)
}

// pollWorkRequest reads the tracked work request, if any, and returns an error if it is in progress or has failed.
func (r *reconciliation) pollWorkRequest(ctx context.Context) (hasSucceeded bool, err error) {
	id := string(r.status.WorkRequestID)
	if id == "" {
		return false, nil
	}
	workRequest, err := r.account.Work.GetWorkRequest(ctx, functions.GetWorkRequestRequest{WorkRequestId: &id})
	switch err := cloud.Classify("read work request "+id, err); {
	case cloud.GetStatusCode(err) == http.StatusNotFound:
		r.trackWorkRequest(nil) // The work request has expired or an IAM policy denies access, so rely on the resource's state.
		return false, nil
	case err != nil:
		return false, err
	}

	switch workRequest.Status {
	case functions.OperationStatusSucceeded:
		r.trackWorkRequest(nil)
		return true, nil
	case functions.OperationStatusFailed, functions.OperationStatusCanceled:
		r.trackWorkRequest(nil)
		r.status.Lifecycle.DeletedAt = nil
		return false, r.readWorkRequestError(ctx, workRequest.WorkRequest)
	case functions.OperationStatusNeedsAttention:
		return false, r.readWorkRequestError(ctx, workRequest.WorkRequest)
	default:
		return false, driver.InProgress(reasonInProgress, "waiting for %s, work request %s", workRequest.OperationType, id)
	}
}

func (r *reconciliation) readWorkRequestError(ctx context.Context, workRequest functions.WorkRequest) error {
	response, err := r.account.Work.ListWorkRequestErrors(ctx, functions.ListWorkRequestErrorsRequest{WorkRequestId: workRequest.Id})
	var causes []string
	for _, item := range response.Items {
		causes = append(causes, ptr.Deref(item.Message, ""))
	}
	if err != nil {
		causes = append(causes, cloud.Classify("read its errors", err).Error())
	}
	return driver.Blocked("WorkRequestFailed", "%s is %s (work request %s): %s", workRequest.OperationType, workRequest.Status, ptr.Deref(workRequest.Id, ""), strings.Join(causes, "; "))
}
