package trigger

import (
	"cmp"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/eventsource"
)

// EnvInvokeToken is the environment variable that passes the Function's invoke token to a tick's pod.
const EnvInvokeToken = "POLYFN_INVOKE_TOKEN"

const (
	labelSchedule = "polyfn.io/schedule"
	containerName = "fire"

	// cronJobNameLimit is the maximum length of a CronJob name, which reserves 11 characters for the suffix of its
	// Jobs.
	cronJobNameLimit = 52
	// podStartTimeout is the time allowed for scheduling a tick's pod and pulling its image.
	podStartTimeout = 5 * time.Minute
	nonRootID       = int64(65532)
)

// formatCronJobName joins function and schedule.Name with two hyphens, so that schedule c of Function a-b and schedule
// b-c of Function a have different names.
func formatCronJobName(function string, schedule v1alpha2.Schedule) string {
	return driver.ChildNameWithin(cronJobNameLimit, function, "-"+schedule.Name)
}

func buildCronJob(p driver.Placement, scheduleSpec eventsource.ScheduleSpec, schedule v1alpha2.Schedule, image string) *batchv1.CronJob {
	objectMeta := p.ObjectMeta(formatCronJobName(p.Function.Name, schedule), map[string]string{labelSchedule: schedule.Name})
	// A request can be queued in the gateway for scheduleSpec.Timeout, and the handler can then run for the same
	// duration.
	deadline := podStartTimeout + 2*scheduleSpec.Timeout
	return &batchv1.CronJob{
		ObjectMeta: objectMeta,
		Spec: batchv1.CronJobSpec{
			Schedule:                   trimCronExpression(schedule),
			TimeZone:                   new(cmp.Or(schedule.TimeZone, "UTC")),
			ConcurrencyPolicy:          batchv1.ForbidConcurrent,
			SuccessfulJobsHistoryLimit: new(int32(1)),
			FailedJobsHistoryLimit:     new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: objectMeta.Labels},
				Spec: batchv1.JobSpec{
					// A second pod could run the handler a second time.
					BackoffLimit:          new(int32(0)),
					PodReplacementPolicy:  new(batchv1.Failed),
					ActiveDeadlineSeconds: new(int64(deadline.Seconds())),
					Template: corev1.PodTemplateSpec{
						ObjectMeta: metav1.ObjectMeta{
							Labels: map[string]string{labelSchedule: schedule.Name},
							// A sidecar that is not native would prevent the Job from completing.
							Annotations: map[string]string{"sidecar.istio.io/nativeSidecar": "true"},
						},
						Spec: buildFirePodSpec(p, schedule, scheduleSpec.EndpointSecretName, image),
					},
				},
			},
		},
	}
}

func buildFirePodSpec(p driver.Placement, schedule v1alpha2.Schedule, endpointSecret, image string) corev1.PodSpec {
	ids := cmp.Or(p.AssignedIDs, &driver.AssignedIDs{UserID: nonRootID, GroupID: nonRootID})
	return corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		NodeSelector:                 p.Settings.Runtime.Pods.NodeSelector,
		Tolerations:                  p.Settings.Runtime.Pods.Tolerations,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      new(ids.UserID),
			RunAsGroup:     new(ids.GroupID),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:            containerName,
			Image:           image,
			ImagePullPolicy: corev1.PullIfNotPresent,
			Command:         []string{"/polyfn", "fire"},
			Args: []string{
				"--namespace=" + p.Function.Namespace,
				"--function=" + p.Function.Name,
				"--schedule=" + schedule.Name,
				"--job=$(JOB_NAME)",
				// The kubelet would expand $(NAME) and $$ in schedule.Data.
				"--data=" + strings.ReplaceAll(schedule.Data, "$", "$$"),
			},
			Env: []corev1.EnvVar{
				{Name: "JOB_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{
					FieldPath: "metadata.labels['" + batchv1.JobNameLabel + "']",
				}}},
				{Name: EnvInvokeToken, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
					Name: endpointSecret, Key: v1alpha2.SecretKeyInvokeToken,
				}}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}
