package knative

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"knative.dev/serving/pkg/apis/autoscaling"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// proxyPorts are the ports of Knative's queue-proxy sidecar.
var proxyPorts = []int32{8008, 8012, 8013, 8022, 8112, 9090, 9091}

// validateSpec returns a field error for each value in s that Knative's webhook would reject.
func validateSpec(s driver.Spec) field.ErrorList {
	errs := podspec.Validate(s.Template)
	specPath, t := field.NewPath("spec"), s.Template
	addForbiddenError := func(fieldPath *field.Path, format string, args ...any) {
		errs = append(errs, field.Forbidden(fieldPath, fmt.Sprintf(format, args...)))
	}

	for i, variable := range t.Env {
		if slices.Contains([]string{"PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"}, variable.Name) {
			addForbiddenError(specPath.Child("env").Index(i).Child("name"), "Knative sets %s itself", variable.Name)
		}
	}
	if t.Dapr != nil && !t.HasShim() && slices.Contains(proxyPorts, t.Dapr.AppPort) {
		addForbiddenError(specPath.Child("dapr", "appPort"), "Knative's proxy listens on %d", t.Dapr.AppPort)
	}
	for i, mount := range t.SecretMounts {
		if dir := path.Clean(mount.MountPath); !path.IsAbs(dir) || dir == "/dev" || dir == "/dev/log" {
			addForbiddenError(specPath.Child("secretMounts").Index(i).Child("mountPath"), "Knative requires an absolute path other than /dev and /dev/log")
		}
	}
	for _, metadata := range []struct {
		field string
		keys  map[string]string
	}{{"labels", t.Labels}, {"annotations", t.Annotations}} {
		for _, key := range slices.Sorted(maps.Keys(metadata.keys)) {
			if strings.Contains(key, "knative.dev/") {
				addForbiddenError(specPath.Child(metadata.field).Key(key), "Polyfn sets Knative's keys, from spec.replicas and spec.timeoutSeconds")
			}
		}
	}
	if s.Settings.ResolveTimeout(driver.Revision{Template: t}) > maxTimeout {
		addForbiddenError(specPath.Child("timeoutSeconds"), "Knative allows at most %.0f seconds", maxTimeout.Seconds())
	}
	if s.Scale.IdleTimeout > autoscaling.WindowMax {
		addForbiddenError(specPath.Child("replicas", "idleSeconds"), "Knative allows at most %.0f seconds", autoscaling.WindowMax.Seconds())
	}
	return errs
}
