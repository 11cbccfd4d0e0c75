package client

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDescribeHealth_ReportsStateAndCause(t *testing.T) {
	const (
		deployment     = "apiVersion: apps/v1, kind: Deployment, "
		pod            = "apiVersion: v1, kind: Pod, "
		job            = "apiVersion: batch/v1, kind: Job, "
		knativeService = "apiVersion: serving.knative.dev/v1, kind: Service, "
	)
	for _, test := range []struct{ fields, expected string }{
		{deployment + `spec: {replicas: 2}, status: {readyReplicas: 1}`, "1/2 ready"},
		{deployment + `spec: {replicas: 1}, status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, "0/1 ready: Progress deadline exceeded"},
		{deployment + `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {replicas: 1}`, "Terminating"},
		{pod + `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, "Ready"},
		{pod + `status: {phase: Running, conditions: [{type: Ready, status: "False"}]}`, "PodRunningNotReady: Pod is running but is not Ready"},
		{pod + `status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`, "Pod has completed successfully"},
		{pod + `status: {phase: Unknown}`, "Unknown: unknown phase Unknown"},
		{pod + `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}`, "Unschedulable: no room"},
		{pod + `status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: not found}}}]}`, "ErrImagePull: not found"},
		{pod + `status: {phase: Running, containerStatuses: [{name: app, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]}`, "CrashLoopBackOff after 3 restarts"},
		{pod + `status: {phase: Failed, initContainerStatuses: [{name: install, state: {terminated: {reason: Error, exitCode: 1}}}]}`, "Error: install exited with 1"},
		{job + `status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}`, "DeadlineExceeded"},
		{job + `status: {succeeded: 1, conditions: [{type: Complete, status: "True"}]}`, "Job Completed. succeeded: 1/1"},
		{knativeService + `status: {conditions: [{type: Ready, status: "False", reason: RevisionMissing, message: no revision}]}`, "RevisionMissing: no revision"},
		{knativeService + `metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "LatestGenerationNotObserved: Service generation is 2, but latest observed generation is 1"},
		{`apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 3 * * *"}`, "0 3 * * *"},
		{`apiVersion: v1, kind: Secret, data: {apiKey: a2V5}`, ""},
	} {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+test.fields+"}"), object))
		assert.Equal(t, test.expected, describeHealth(object), test.fields)
	}
}
