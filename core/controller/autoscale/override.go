package autoscale

import (
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// setOverride sets whether the gateways queue or reject requests while the revision key has no ready replica. Callers
// are untrusted, so responses contain only the reason of state.Cause. Its message can quote the Function's source code,
// and appears only in the status.
func (a *Autoscaler) setOverride(key control.RevisionKey, scale driver.Scale, state driver.RevisionState) {
	failure, isClassified := driver.AsClassified(state.Cause)
	switch {
	case scale.Max == 0:
		a.gateways.SetFailure(key, "its replicas are set to 0")
	case state.Replicas > 0 || !isClassified || failure.Class == driver.ClassInProgress:
		a.gateways.SetFailure(key, "")
	case failure.LacksCapacity:
		// Capacity often appears within the request timeout: a node is added, or a terminating pod exits.
		a.gateways.SetDelayCause(key, formatPublicCause(failure))
	default:
		a.gateways.SetFailure(key, formatPublicCause(failure))
	}
}

func formatPublicCause(failure *driver.Error) string {
	return failure.Reason + " (the Function's status has the details)"
}
