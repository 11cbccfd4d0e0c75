package cloud

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/polyfn/polyfn/core/driver"
)

// ServiceError is an error response from OCI.
type ServiceError struct {
	// Action is the attempted operation, such as "create the function".
	Action    string `json:"-"`
	Status    int    `json:"-"`
	RequestID string `json:"-"`
	Code      string `json:"code"`
	Message   string `json:"message"`
}

func (r *ServiceError) Error() string {
	return fmt.Sprintf("cannot %s: %s (OCI %d %s, request id %s)", r.Action, r.Message, r.Status, r.Code, r.RequestID)
}

// GetStatusCode returns the HTTP status of the ServiceError in err's chain, or 0.
func GetStatusCode(err error) int {
	if serviceErr, ok := errors.AsType[*ServiceError](err); ok {
		return serviceErr.Status
	}
	return 0
}

// Classify wraps an SDK error in the driver error class that determines how it is retried. It returns nil if err
// is nil.
func Classify(action string, err error) error {
	if err == nil {
		return nil
	}
	sdkErr, ok := common.IsServiceError(err)
	if !ok {
		return fmt.Errorf("cannot %s: %w", action, err)
	}
	serviceErr := &ServiceError{
		Action: action, Status: sdkErr.GetHTTPStatusCode(), RequestID: sdkErr.GetOpcRequestID(),
		Code: sdkErr.GetCode(), Message: sdkErr.GetMessage(),
	}
	switch serviceErr.Status {
	case http.StatusBadRequest:
		return driver.Stalled("Refused", "%w", serviceErr)
	case http.StatusUnauthorized:
		return driver.Stalled("NotAuthenticated", "%w", serviceErr)
	case http.StatusForbidden, http.StatusNotFound:
		// New policies and resources are eventually consistent.
		return driver.Blocked("NotAuthorizedOrNotFound", "%w", serviceErr)
	default:
		return serviceErr
	}
}
