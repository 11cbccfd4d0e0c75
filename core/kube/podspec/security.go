package podspec

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/polyfn/polyfn/core/driver"
)

// defaultID is the default user ID and group ID of a pod.
const defaultID int64 = 1000

var getEvaluator = sync.OnceValues(func() (policy.Evaluator, error) {
	return policy.NewEvaluator(policy.DefaultChecks(), nil)
})

// Validate rejects a template whose pod would not pass the restricted Pod Security level. This applies in every
// namespace, so that permission to write a Function gives no access to the node.
func Validate(t driver.Template) field.ErrorList {
	spec := field.NewPath("spec")
	// Each field is evaluated separately, so that the error names it.
	return slices.Concat(
		validateRestricted(spec.Child("annotations"), driver.Template{Annotations: t.Annotations}),
		validateRestricted(spec.Child("podSecurityContext"), driver.Template{PodSecurityContext: t.PodSecurityContext}),
		validateRestricted(spec.Child("containerSecurityContext"), driver.Template{ContainerSecurityContext: t.ContainerSecurityContext}),
		validateDapr(t),
	)
}

func validateRestricted(path *field.Path, t driver.Template) field.ErrorList {
	evaluator, err := getEvaluator()
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	pod := BuildTemplate(driver.Placement{}, driver.Revision{Template: t})
	level := podsecurity.LevelVersion{Level: podsecurity.LevelRestricted, Version: podsecurity.LatestVersion()}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, "Functions run at the restricted Pod Security level: "+result.ForbiddenDetail())}
}

// BuildPodSecurityContext returns a copy of base with defaults for its unset fields. If assignedIDs is not nil, it
// replaces defaultID, and RunAsGroup has no default, because images built for OpenShift grant access to group 0.
func BuildPodSecurityContext(base *corev1.PodSecurityContext, assignedIDs *driver.AssignedIDs) *corev1.PodSecurityContext {
	c := cmp.Or(base.DeepCopy(), &corev1.PodSecurityContext{})
	ids := cmp.Or(assignedIDs, &driver.AssignedIDs{UserID: defaultID, GroupID: defaultID})
	c.RunAsUser = cmp.Or(c.RunAsUser, new(ids.UserID))
	if assignedIDs == nil {
		c.RunAsGroup = cmp.Or(c.RunAsGroup, new(ids.GroupID))
	}
	c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(true))
	c.FSGroup = cmp.Or(c.FSGroup, new(ids.GroupID))
	c.SeccompProfile = cmp.Or(c.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	if c.SupplementalGroups == nil {
		c.SupplementalGroups = []int64{ids.GroupID}
	}
	return c
}

// BuildContainerSecurityContext returns a copy of base with defaults for its unset fields.
func BuildContainerSecurityContext(base *corev1.SecurityContext) *corev1.SecurityContext {
	c := cmp.Or(base.DeepCopy(), &corev1.SecurityContext{})
	c.Privileged = cmp.Or(c.Privileged, new(false))
	c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, new(false))
	c.ReadOnlyRootFilesystem = cmp.Or(c.ReadOnlyRootFilesystem, new(true))
	c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(true))
	c.Capabilities = cmp.Or(c.Capabilities, &corev1.Capabilities{})
	if len(c.Capabilities.Drop) == 0 {
		c.Capabilities.Drop = []corev1.Capability{"ALL"}
	}
	return c
}
