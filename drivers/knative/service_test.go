package knative

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/driver"
)

func TestBuildPodTemplate_SelectsArchitectureOnlyIfANodeHasAnother(t *testing.T) {
	for _, test := range []struct {
		nodeArchitectures           []string
		imageArchitecture, expected string
	}{
		{[]string{"amd64"}, "amd64", ""},
		{[]string{"amd64", "arm64"}, "arm64", "arm64"},
		{[]string{"arm64"}, "amd64", "amd64"},
		{[]string{"amd64", "arm64"}, "", ""},
	} {
		spec, _ := renderService(t, "{}")
		placement := driver.Placement{Settings: driver.Settings{NodeArchitectures: test.nodeArchitectures}}
		pod := buildPodTemplate(placement, driver.Revision{Template: spec.Template, Artifact: driver.Artifact{Architecture: test.imageArchitecture}})
		assert.Equal(t, test.expected, pod.Spec.NodeSelector[corev1.LabelArchStable], test)
	}
}
