package oci

import (
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/drivers/oci/resource"
)

// revisionResources holds the FunctionsFunctions of one revision. OCI cannot move a function, so a new
// applicationTarget creates a new function, current, and previous serves until current has loaded.
type revisionResources struct {
	current, previous *v1beta1.FunctionsFunction
	// applyErr is the error that prevented current from being applied.
	applyErr error
}

func findRevisionResources(functions []v1beta1.FunctionsFunction, revision, currentName string) (s revisionResources) {
	for i := range functions {
		switch fn := &functions[i]; {
		case fn.Labels[meta.LabelRevision] != revision || fn.DeletionTimestamp != nil:
		case fn.Name == currentName:
			s.current = fn
		case isLoaded(fn) && (s.previous == nil || s.previous.CreationTimestamp.Before(&fn.CreationTimestamp)):
			s.previous = fn
		}
	}
	return s
}

func isLoaded(fn *v1beta1.FunctionsFunction) bool {
	return fn != nil && fn.LastProbe() != nil && fn.LastProbe().Failure == ""
}

func (s revisionResources) computeState() driver.RevisionState {
	state := driver.RevisionState{Cause: s.checkRollout()}
	state.RolloutComplete = state.Cause == nil
	servingFunction := s.current
	if !isLoaded(servingFunction) {
		servingFunction = s.previous
	}
	if servingFunction != nil {
		state.Ready = true
		state.FunctionID = string(servingFunction.Status.Lifecycle.OCID)
		state.Replicas, state.Desired = servingFunction.Status.ProvisionedConcurrency, ptr.Deref(servingFunction.Spec.ProvisionedConcurrency, 0)
		state.Upstream = driver.Upstream{
			URL: cloud.InvokeURL(servingFunction.Status.InvokeEndpoint, state.FunctionID), Transport: Name, Serverless: servingFunction.Spec.ServerlessName,
		}
	}
	return state
}

// checkRollout returns the reason why current is not running its latest spec, or nil.
func (s revisionResources) checkRollout() error {
	fn := s.current
	if s.applyErr != nil {
		return s.applyErr
	}
	if fn == nil || fn.Status.ObservedGeneration != fn.Generation {
		return driver.InProgress("Provisioning", "waiting for OCI")
	}
	if readyCondition := apimeta.FindStatusCondition(fn.Status.Conditions, v1beta1.ConditionReady); readyCondition != nil && !resource.IsReady(fn) {
		newError := driver.InProgress
		if readyCondition.Status == metav1.ConditionFalse {
			newError = driver.Blocked
		}
		return newError(readyCondition.Reason, "FunctionsFunction %s: %s", fn.Name, readyCondition.Message)
	}
	switch probe := fn.LastProbe(); {
	case probe == nil || probe.ObservedGeneration != fn.Generation:
		return driver.InProgress("Starting", "OCI is starting the function")
	case probe.Failure != "":
		return driver.Blocked(podspec.ReasonHandlerFailed, "%s", probe.Failure)
	default:
		return nil
	}
}
