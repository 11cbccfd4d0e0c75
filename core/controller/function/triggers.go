package function

import (
	"cmp"
	"context"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/model/eventsource"
)

func (r *Reconciler) reconcileSchedules(ctx context.Context, d deployment, plan rollout, route publishedRoute) ([]v1alpha2.ScheduleStatus, error) {
	return r.Scheduler.Schedule(ctx, d.Placement, eventsource.ScheduleSpec{
		Schedules:          plan.spec.Triggers.Schedules,
		Timeout:            d.Settings.ResolveTimeout(d.revisions[cmp.Or(plan.latestID, plan.targetID)]),
		EndpointSecretName: route.EndpointSecretName,
	})
}

func (r *Reconciler) reconcileSubscriptions(ctx context.Context, d deployment, plan rollout, route publishedRoute) error {
	return r.Subscriber.Subscribe(ctx, d.Placement, eventsource.Subscriptions{
		Eventing:  plan.spec.Triggers.Eventing,
		Dapr:      plan.spec.Template.Dapr,
		Built:     plan.targetID != "",
		Serving:   plan.targetID != "" && plan.targetID == plan.latestID && route.InternalURL != "",
		Installed: r.kindWatcher.ensureWatch,
	})
}
