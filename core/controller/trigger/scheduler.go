// Package trigger connects Functions to schedules and event sources. It only configures other systems, so invocations
// continue while Polyfn's controller is down: a schedule is a CronJob whose pod runs `polyfn fire`, and events are
// delivered by a Knative Trigger, a Kyma Subscription or Dapr Subscriptions.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/model/eventsource"
)

// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;create;patch;delete

// Scheduler implements function.Scheduler.
type Scheduler struct {
	writer  *apply.Writer
	results *resultReader
	image   string
}

// NewScheduler returns a Scheduler whose pods run image, the Polyfn image. liveReader must bypass the cache.
func NewScheduler(cachedClient client.Client, liveReader client.Reader, image string) *Scheduler {
	return &Scheduler{writer: apply.NewWriter(cachedClient, liveReader), results: newResultReader(cachedClient, liveReader), image: image}
}

// Schedule implements function.Scheduler. An invalid schedule is reported and its CronJob is left unchanged; the other
// schedules are still applied.
func (s *Scheduler) Schedule(ctx context.Context, p driver.Placement, scheduleSpec eventsource.ScheduleSpec) ([]v1alpha2.ScheduleStatus, error) {
	_, err := s.writer.Prune(ctx, p, &batchv1.CronJobList{}, func(cronJob client.Object) bool {
		return slices.ContainsFunc(scheduleSpec.Schedules, func(schedule v1alpha2.Schedule) bool {
			return formatCronJobName(p.Function.Name, schedule) == cronJob.GetName()
		})
	})
	if err != nil {
		return nil, fmt.Errorf("delete CronJobs: %w", err)
	}

	var statuses []v1alpha2.ScheduleStatus
	var errs []error
	for i, schedule := range scheduleSpec.Schedules {
		status, err := s.ensureCronJob(ctx, p, scheduleSpec, schedule)
		if err != nil {
			if driver.IsTransient(err) {
				return nil, err
			}
			errs = append(errs, wrapScheduleError(i, err))
			status = v1alpha2.ScheduleStatus{Name: schedule.Name, Message: err.Error()}
		}
		statuses = append(statuses, status)
	}
	return statuses, errors.Join(errs...)
}

func (s *Scheduler) ensureCronJob(ctx context.Context, p driver.Placement, scheduleSpec eventsource.ScheduleSpec, schedule v1alpha2.Schedule) (v1alpha2.ScheduleStatus, error) {
	if err := validateSchedule(schedule); err != nil {
		return v1alpha2.ScheduleStatus{}, err
	}
	if scheduleSpec.EndpointSecretName == "" {
		return v1alpha2.ScheduleStatus{}, driver.InProgress("AwaitingEndpoint", "the Function has no endpoint Secret yet")
	}
	cronJob := buildCronJob(p, scheduleSpec, schedule, s.image)
	if err := s.writer.Ensure(ctx, cronJob); err != nil {
		return v1alpha2.ScheduleStatus{}, err
	}
	return s.results.getLastResult(ctx, schedule.Name, cronJob)
}

func wrapScheduleError(i int, err error) error { return fmt.Errorf("spec.schedules[%d]: %w", i, err) }
