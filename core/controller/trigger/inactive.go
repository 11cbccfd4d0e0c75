package trigger

import (
	"context"
	"errors"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/eventsource"
)

// Inactive is the Scheduler and Subscriber of a control plane that has no CronJobs and no brokers.
type Inactive struct{}

// Schedule only validates the schedules.
func (Inactive) Schedule(_ context.Context, _ driver.Placement, scheduleSpec eventsource.ScheduleSpec) ([]v1alpha2.ScheduleStatus, error) {
	var errs []error
	for i, schedule := range scheduleSpec.Schedules {
		if err := validateSchedule(schedule); err != nil {
			errs = append(errs, wrapScheduleError(i, err))
		}
	}
	return nil, errors.Join(errs...)
}

// Subscribe does nothing.
func (Inactive) Subscribe(context.Context, driver.Placement, eventsource.Subscriptions) error {
	return nil
}
