package function

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/eventsource"
	"github.com/polyfn/polyfn/core/model/publish"
)

// Publisher routes requests to a Function, independently of its driver.
type Publisher interface {
	// Publish applies the FunctionRoute, the stable Service and the endpoint Secret. After a classified error the route
	// accepts only the credentials that could be read, and the result still describes the applied route.
	Publish(ctx context.Context, p driver.Placement, r publish.Routing) (publish.Result, error)
	driver.StateCleaner
}

// Gateways reports the state of the gateways.
type Gateways interface {
	// IsAcknowledged reports whether every gateway has applied generation, or a later one, of the function's
	// route. If not, function is enqueued when they have.
	IsAcknowledged(function types.NamespacedName, generation int64) bool
	// IsDrained reports whether no gateway has an in-flight or queued request for revision. If one has,
	// function is enqueued when the revision is drained.
	IsDrained(function types.NamespacedName, revision string) bool
}

// Autoscaler sets the replica counts of drivers that implement driver.Scaler.
type Autoscaler interface {
	// Track receives the result of every Apply call.
	Track(d driver.Driver, p driver.Placement, o driver.Observed)
	driver.StateCleaner
}

// Scheduler invokes Functions on cron schedules.
type Scheduler interface {
	// Schedule applies the schedules in spec, deletes all others, and returns their latest results.
	Schedule(ctx context.Context, p driver.Placement, spec eventsource.ScheduleSpec) ([]v1alpha2.ScheduleStatus, error)
}

// Subscriber subscribes Functions to events.
type Subscriber interface {
	// Subscribe applies the subscriptions in s and deletes all others. A classified error reports why events are not
	// delivered yet.
	Subscribe(ctx context.Context, p driver.Placement, s eventsource.Subscriptions) error
}
