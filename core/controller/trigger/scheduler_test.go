package trigger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/trigger"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/eventsource"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

type fixture struct {
	t           *testing.T
	adminClient client.Client
	writes      *apiserver.Writes
	scheduler   *trigger.Scheduler
	placement   driver.Placement
}

func newFixture(t *testing.T, function string) fixture {
	t.Parallel()
	config, writes := apiserver.CountWrites(apiserver.GetControlPlane(t).ConfigFor("polyfn-controller"))
	controllerClient, err := client.New(config, client.Options{})
	require.NoError(t, err)
	f := fixture{t: t, adminClient: apiserver.NewAdminClient(t), writes: writes, scheduler: trigger.NewScheduler(controllerClient, controllerClient, "example.com/polyfn:1")}
	namespace := &corev1.Namespace{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	require.NoError(t, f.adminClient.Create(t.Context(), namespace))
	f.placement = driver.Placement{
		Function: types.NamespacedName{Namespace: namespace.Name, Name: function},
		Owner:    metav1.OwnerReference{APIVersion: v1alpha2.GroupVersion.String(), Kind: "Function", Name: function, UID: "uid", Controller: new(true)},
	}
	return f
}

func (f fixture) applySchedules(schedules ...v1alpha2.Schedule) ([]v1alpha2.ScheduleStatus, error) {
	return f.scheduler.Schedule(f.t.Context(), f.placement, eventsource.ScheduleSpec{Schedules: schedules, Timeout: time.Minute, EndpointSecretName: "endpoint"})
}

func (f fixture) listCronJobs() []batchv1.CronJob {
	var list batchv1.CronJobList
	require.NoError(f.t, f.adminClient.List(f.t.Context(), &list, client.InNamespace(f.placement.Function.Namespace)))
	return list.Items
}

func TestSchedule_CreatesAndPrunesCronJobs(t *testing.T) {
	f := newFixture(t, strings.Repeat("f", 63))
	hourlySchedule := v1alpha2.Schedule{Name: strings.Repeat("h", 30), Schedule: "@hourly\n"}
	nightlySchedule := v1alpha2.Schedule{Name: "nightly", Schedule: "0 2 * * *", TimeZone: "Europe/Berlin"}
	for range 2 {
		_, err := f.applySchedules(hourlySchedule, nightlySchedule)
		require.NoError(t, err)
	}
	assert.Len(t, f.writes.All(), 2)

	_, err := f.applySchedules(hourlySchedule)
	require.NoError(t, err)
	remainingCronJobs := f.listCronJobs()
	require.Len(t, remainingCronJobs, 1)
	assert.Equal(t, "UTC", *remainingCronJobs[0].Spec.TimeZone, "the schedule must not depend on the control plane's time zone")
	assert.Equal(t, batchv1.ForbidConcurrent, remainingCronJobs[0].Spec.ConcurrencyPolicy)
}

func TestSchedule_ReportsInvalidScheduleAndAppliesOthers(t *testing.T) {
	f := newFixture(t, "orders")
	for expectedError, invalidSchedule := range map[string]v1alpha2.Schedule{
		"is not a valid cron expression": {Schedule: "0 0 2 * * *"},
		"above maximum":                  {Schedule: "61 * * * *"},
		"never matches a date":           {Schedule: "0 0 30 2 *"},
		"once a minute":                  {Schedule: "@every 5s"},
		"belongs in timeZone":            {Schedule: "TZ=UTC"},
		"is not an IANA name":            {Schedule: "@daily", TimeZone: "Berlin"},
		"with no NUL":                    {Schedule: "@daily", Data: "a\x00"},
	} {
		invalidSchedule.Name = "bad"
		statuses, err := f.applySchedules(v1alpha2.Schedule{Name: "leap", Schedule: "0 0 29 2 *"}, invalidSchedule)
		require.ErrorContains(t, err, "spec.schedules[1]")
		classifiedErr, _ := driver.AsClassified(err)
		assert.Equal(t, trigger.ReasonInvalidSchedule, classifiedErr.Reason)
		assert.Contains(t, statuses[1].Message, expectedError)
		assert.Len(t, f.listCronJobs(), 1)
	}
}

func TestSchedule_ReportsLastResultAndFailureCause(t *testing.T) {
	f := newFixture(t, "orders")
	getStatus := func() v1alpha2.ScheduleStatus {
		statuses, err := f.applySchedules(v1alpha2.Schedule{Name: "nightly", Schedule: "@daily"})
		require.NoError(t, err)
		return statuses[0]
	}
	assert.Equal(t, v1alpha2.ScheduleStatus{Name: "nightly"}, getStatus())

	cronJob := f.listCronJobs()[0]
	job := &batchv1.Job{ObjectMeta: cronJob.Spec.JobTemplate.ObjectMeta, Spec: cronJob.Spec.JobTemplate.Spec}
	job.Namespace, job.Name = cronJob.Namespace, cronJob.Name+"-29980920"
	job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	require.NoError(t, f.adminClient.Create(t.Context(), job))
	assert.Equal(t, trigger.ResultRunning, getStatus().LastResult)
	assert.Equal(t, "2027-01-02T02:00:00Z", getStatus().LastScheduleTime.UTC().Format(time.RFC3339))

	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name = job.Namespace, job.Name
	require.NoError(t, f.adminClient.Create(t.Context(), pod), "the namespace admits restricted pods only")
	assert.False(t, *pod.Spec.AutomountServiceAccountToken)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "fire", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "the Function responded with 500\n"},
	}}}
	require.NoError(t, f.adminClient.Status().Update(t.Context(), pod))
	job.Status = batchv1.JobStatus{StartTime: new(metav1.Now()), Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue}, {Type: batchv1.JobFailed, Status: corev1.ConditionTrue},
	}}
	require.NoError(t, f.adminClient.Status().Update(t.Context(), job))
	assert.Equal(t, trigger.ResultFailed, getStatus().LastResult)
	assert.Equal(t, "the Function responded with 500", getStatus().Message)
}

func TestSchedule_UsesAssignedIDs(t *testing.T) {
	f := newFixture(t, "orders")
	getIDs := func() []int64 {
		_, err := f.applySchedules(v1alpha2.Schedule{Name: "hourly", Schedule: "@hourly"})
		require.NoError(t, err)
		securityContext := f.listCronJobs()[0].Spec.JobTemplate.Spec.Template.Spec.SecurityContext
		return []int64{*securityContext.RunAsUser, *securityContext.RunAsGroup}
	}
	assert.Equal(t, []int64{65532, 65532}, getIDs())
	f.placement.AssignedIDs = &driver.AssignedIDs{UserID: 5000, GroupID: 7000}
	assert.Equal(t, []int64{5000, 7000}, getIDs())
}
