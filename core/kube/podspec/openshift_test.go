package podspec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

func parseRanges(userRange, groupRanges string) (*driver.AssignedIDs, error) {
	return podspec.ParseAssignedIDs(&corev1.Namespace{Name: "shop", Annotations: map[string]string{
		"openshift.io/sa.scc.uid-range": userRange, "openshift.io/sa.scc.supplemental-groups": groupRanges,
	}})
}

func TestParseAssignedIDs_ReturnsFirstIDOfEachRange(t *testing.T) {
	for _, test := range []struct {
		userRange, groupRanges string
		expected               *driver.AssignedIDs
	}{
		{"", "", nil},
		{"1000680000/10000", "", &driver.AssignedIDs{UserID: 1000680000, GroupID: 1000680000}},
		{"5000-5999", "7000/10,6000-6010", &driver.AssignedIDs{UserID: 5000, GroupID: 7000}},
		{"5000/1", "7000-7000", &driver.AssignedIDs{UserID: 5000, GroupID: 7000}},
		{"0/10000", "", &driver.AssignedIDs{UserID: 1, GroupID: 0}},
	} {
		ids, err := parseRanges(test.userRange, test.groupRanges)
		require.NoError(t, err)
		assert.Equal(t, test.expected, ids, test.userRange)
	}
}

func TestParseAssignedIDs_RejectsMalformedRange(t *testing.T) {
	for _, value := range []string{"5000", "5000/0", "5000-4999", "-1/10", "a/b", "2147483648/10", "99999999999999999999/1"} {
		_, err := parseRanges(value, "")
		require.ErrorContains(t, err, `openshift.io/sa.scc.uid-range="`+value+`" of namespace shop`)
		_, err = parseRanges("5000/10", value)
		require.ErrorContains(t, err, `openshift.io/sa.scc.supplemental-groups="`+value+`"`)
	}
}

func TestTemplate_UsesDefaultIDsWithoutAssignedIDs(t *testing.T) {
	pod := podspec.BuildTemplate(newFixture())
	security := pod.Spec.SecurityContext
	assert.Equal(t, []int64{1000, 1000, 1000}, []int64{*security.RunAsUser, *security.RunAsGroup, *security.FSGroup})
	assert.Equal(t, []int64{1000}, security.SupplementalGroups)
	assert.Empty(t, getEnvValues(pod, "HOME"))
}

func TestTemplate_UsesAssignedIDsInFunctionAndWarmPods(t *testing.T) {
	p, r := newFixture()
	p.AssignedIDs = &driver.AssignedIDs{UserID: 5000, GroupID: 7000}
	for _, pod := range []corev1.PodTemplateSpec{podspec.BuildTemplate(p, r), podspec.BuildWarmTemplate(p, r.Template, r.Artifact, corev1.ResourceRequirements{})} {
		security := pod.Spec.SecurityContext
		assert.Equal(t, []int64{5000, 7000}, []int64{*security.RunAsUser, *security.FSGroup})
		assert.Nil(t, security.RunAsGroup)
		assert.Equal(t, []int64{7000}, security.SupplementalGroups)
		assert.Equal(t, []string{"/tmp"}, getEnvValues(pod, "HOME"))
	}
}

func TestTemplate_PrefersAuthorValuesToAssignedIDs(t *testing.T) {
	p, r := newFixture()
	p.AssignedIDs = &driver.AssignedIDs{UserID: 5000, GroupID: 7000}
	r.Template.PodSecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(42)), RunAsGroup: new(int64(43))}
	r.Template.Env = []corev1.EnvVar{{Name: "HOME", Value: "/app"}}
	pod := podspec.BuildTemplate(p, r)
	security := pod.Spec.SecurityContext
	assert.Equal(t, []int64{42, 43, 7000}, []int64{*security.RunAsUser, *security.RunAsGroup, *security.FSGroup})
	assert.Equal(t, []string{"/app"}, getEnvValues(pod, "HOME"))

	r.Template.Env, r.Env = nil, map[string]driver.EnvValue{"HOME": {Value: "/from-env-from"}}
	assert.Empty(t, getEnvValues(podspec.BuildTemplate(p, r), "HOME"), "env would override envFrom")
	r.Template.Runtime, r.Env = "", nil
	assert.Empty(t, getEnvValues(podspec.BuildTemplate(p, r), "HOME"), "env would override the image's value")
}
