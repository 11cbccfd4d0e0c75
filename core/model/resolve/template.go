package resolve

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
)

func resolveTemplate(fn *v1alpha2.Function, errs *errorCollector) driver.Template {
	s := &fn.Spec
	t := driver.Template{
		Runtime:                  s.Runtime,
		RuntimeImageOverride:     s.RuntimeImageOverride,
		Source:                   resolveSource(s, errs),
		Env:                      s.Env,
		EnvFrom:                  s.EnvFrom,
		SecretMounts:             s.SecretMounts,
		Labels:                   s.Labels,
		Annotations:              s.Annotations,
		PodSecurityContext:       s.PodSecurityContext,
		ContainerSecurityContext: s.ContainerSecurityContext,
		ServiceAccountName:       s.ServiceAccountName,
	}
	t.Size, t.BuildSize = resolveSizes(s, errs)
	if s.TimeoutSeconds != nil {
		t.TimeoutSeconds = *s.TimeoutSeconds
	}
	if s.Dapr != nil && s.Dapr.Enabled {
		t.Dapr = s.Dapr.DeepCopy()
		t.Dapr.AppID = cmp.Or(t.Dapr.AppID, fn.Name)
	}
	if t.RuntimeImageOverride != "" && !t.HasShim() {
		errs.add(field.Forbidden(specPath("runtimeImageOverride"), "needs a Node.js or Python runtime"))
	}
	checkEnv(t, errs)
	checkMounts(t.SecretMounts, errs)
	errs.add(metavalidation.ValidateLabels(t.Labels, specPath("labels"))...)
	errs.add(apivalidation.ValidateAnnotations(t.Annotations, specPath("annotations"))...)
	return t
}

func resolveSizes(s *v1alpha2.FunctionSpec, errs *errorCollector) (function, build driver.Size) {
	function = resolveSize(&v1alpha2.Size{Profile: s.ResourceProfile, Resources: s.Resources}, specPath("resources"), errs)
	if s.ResourceConfiguration == nil {
		return function, build
	}
	fieldPath := specPath("resourceConfiguration")
	if aliasSize := resolveSize(s.ResourceConfiguration.Function, fieldPath.Child("function", "resources"), errs); function.Profile == "" {
		function = aliasSize
	} else if aliasSize.Profile != "" && !equality.Semantic.DeepEqual(function, aliasSize) {
		errs.add(field.Forbidden(fieldPath.Child("function"), "disagrees with spec.resourceProfile or spec.resources; keep one"))
	}
	return function, resolveSize(s.ResourceConfiguration.Build, fieldPath.Child("build", "resources"), errs)
}

func resolveSize(s *v1alpha2.Size, fieldPath *field.Path, errs *errorCollector) driver.Size {
	switch {
	case s != nil && s.Profile != "":
		return Preset(s.Profile)
	case s == nil || s.Resources == nil || len(s.Resources.Requests)+len(s.Resources.Limits) == 0:
		return driver.Size{}
	}
	minimums := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	for _, name := range slices.Sorted(maps.Keys(s.Resources.Limits)) {
		limit, request, minimum := s.Resources.Limits[name], s.Resources.Requests[name], minimums[name]
		if request.Cmp(limit) > 0 {
			errs.addInvalid(fieldPath.Child("requests", string(name)), request.String(), "must not be above the limit of "+limit.String())
		}
		if limit.Cmp(minimum) < 0 {
			errs.addInvalid(fieldPath.Child("limits", string(name)), limit.String(), "must be at least "+minimum.String())
		}
	}
	if len(s.Resources.Claims) > 0 {
		errs.add(field.Forbidden(fieldPath.Child("claims"), "a Function's pods have no resource claims"))
	}
	return driver.Size{Profile: driver.CustomProfile, Resources: *s.Resources}
}

func checkMounts(mounts []v1alpha2.SecretMount, errs *errorCollector) {
	usedPaths := map[string]bool{}
	for i, mount := range mounts {
		fieldPath, dir := specPath("secretMounts").Index(i), path.Clean("/"+mount.MountPath)
		errs.addInvalid(fieldPath.Child("secretName"), mount.SecretName, validation.IsDNS1123Subdomain(mount.SecretName)...)
		switch {
		case dir == "/" || dir == "/tmp" || strings.Contains(dir, ":"):
			errs.addInvalid(fieldPath.Child("mountPath"), mount.MountPath, "must be a directory other than / and /tmp, with no colon")
		case usedPaths[dir]:
			errs.add(field.Duplicate(fieldPath.Child("mountPath"), mount.MountPath))
		}
		usedPaths[dir] = true
	}
}
