package build

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
)

func newBuildWithIDs(t *testing.T, ids *driver.AssignedIDs) *imageBuild {
	t.Helper()
	b := &imageBuild{Service: &Service{}}
	b.Placement = driver.Placement{AssignedIDs: ids}
	var err error
	b.partRepository.Name, err = name.NewRepository("registry.example.com/shop")
	require.NoError(t, err)
	return b
}

func TestBuildpacksTask_RunsLifecycleAsPodUser(t *testing.T) {
	for _, test := range []struct {
		assignedIDs                 *driver.AssignedIDs
		expectedUser, expectedGroup int64
		expectedEnv                 []corev1.EnvVar
	}{
		{nil, 1001, 1002, []corev1.EnvVar{{Name: "CNB_USER_ID", Value: "1001"}, {Name: "CNB_GROUP_ID", Value: "1002"}}},
		{&driver.AssignedIDs{UserID: 5000, GroupID: 7000}, 5000, 7000, []corev1.EnvVar{{Name: "CNB_USER_ID", Value: "5000"}, {Name: "CNB_GROUP_ID", Value: "7000"}}},
	} {
		task := newBuildWithIDs(t, test.assignedIDs).newBuildpacksTask(store.Builder{User: 1001, Group: 1002}, "image", "source", "cache", "")
		securityContext := task.BuildPodSpec().SecurityContext
		assert.Equal(t, []int64{test.expectedUser, test.expectedGroup, test.expectedGroup}, []int64{*securityContext.RunAsUser, *securityContext.RunAsGroup, *securityContext.FSGroup})
		for _, phase := range task.Steps[1 : len(task.Steps)-1] {
			assert.Subset(t, phase.Env, test.expectedEnv, phase.Name)
		}
	}
}

func TestDependencyTask_RestartsWithAssignedIDs(t *testing.T) {
	buildWithoutIDs, buildWithIDs := newBuildWithIDs(t, nil), newBuildWithIDs(t, &driver.AssignedIDs{UserID: 5000, GroupID: 7000})
	buildWithoutIDs.Template.Runtime, buildWithIDs.Template.Runtime = "nodejs26", "nodejs26"
	task := buildWithIDs.newDependencyTask("dependencies", "source")
	securityContext := task.BuildPodSpec().SecurityContext
	assert.Equal(t, []int64{5000, 7000, 7000}, append([]int64{*securityContext.RunAsUser, *securityContext.FSGroup}, securityContext.SupplementalGroups...))
	assert.Nil(t, securityContext.RunAsGroup)
	assert.NotEqual(t, buildWithoutIDs.ComputeRetryKey(), buildWithIDs.ComputeRetryKey(), "a build whose pod was rejected must be cancelled")
	assert.NotEqual(t, buildWithoutIDs.newDependencyTask("dependencies", "source").Name, task.Name, "its Job must not be resumed")
}
