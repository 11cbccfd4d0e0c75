// Package eventsource defines the schedules and subscriptions that the Function reconciler passes to the
// trigger controllers.
package eventsource

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// ScheduleSpec holds a Function's schedules and the parameters needed to invoke it.
type ScheduleSpec struct {
	Schedules []v1alpha2.Schedule
	// Timeout is the maximum duration of an invocation.
	Timeout            time.Duration
	EndpointSecretName string
}

// Subscriptions are a Function's desired event subscriptions. Stale ones are deleted immediately. New ones wait
// for the current revision, because an older revision would acknowledge events that it cannot handle.
type Subscriptions struct {
	Eventing *v1alpha2.Eventing
	Dapr     *v1alpha2.Dapr
	// Built is true if the current spec has a revision, and Serving if the Function's Service routes to it.
	Built, Serving bool
	// Installed reports whether the API server serves kind. If it does, events on objects of kind enqueue their
	// Function.
	Installed func(kind client.Object) (bool, error)
}
