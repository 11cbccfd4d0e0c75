package podspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	// daprMetricsPort replaces Dapr's default, 9090, because Knative's queue-proxy listens on 9090 and 9091.
	daprMetricsPort = 9095
	// daprShutdownSeconds is the part of the pod's termination grace period reserved for the sidecar's shutdown.
	daprShutdownSeconds = 10
)

// daprPorts lists the sidecar's HTTP, health, metrics, gRPC and internal gRPC ports.
var daprPorts = []int32{3500, 3501, daprMetricsPort, 50001, 50002}

// buildDaprAnnotations returns the annotations that request a sidecar from Dapr's injector. The Function's
// annotations override them.
func buildDaprAnnotations(p driver.Placement, r driver.Revision) map[string]string {
	dapr := r.Template.Dapr
	if dapr == nil {
		return nil
	}
	annotations := map[string]string{
		"dapr.io/enabled":      "true",
		"dapr.io/app-id":       dapr.AppID,
		"dapr.io/app-port":     strconv.Itoa(int(cmp.Or(dapr.AppPort, ResolvePort(r)))),
		"dapr.io/metrics-port": strconv.Itoa(daprMetricsPort),
		// For this duration, a terminating sidecar accepts no new events, but serves in-flight requests.
		"dapr.io/block-shutdown-duration": fmt.Sprintf("%ds", ComputeGraceSeconds(p, r)-daprShutdownSeconds),
		// Without a seccomp profile, the injector's default, the restricted Pod Security level rejects the pod.
		"dapr.io/sidecar-seccomp-profile-type": "RuntimeDefault",
	}
	if r.Template.ServiceAccountName == "" {
		// The Kubernetes secret store requires a service account token to start, and the pod mounts none.
		annotations["dapr.io/disable-builtin-k8s-secret-store"] = "true"
	}
	if r.Template.HasShim() {
		// The health check lets the sidecar detect that the shim has exited, and stop before the block duration ends.
		annotations["dapr.io/enable-app-health-check"] = "true"
		annotations["dapr.io/app-health-check-path"] = shimenv.DaprHealthPath
		annotations["dapr.io/app-health-probe-interval"] = "3"
		annotations["dapr.io/app-health-probe-timeout"] = "3000"
	}
	return annotations
}

func validateDapr(t driver.Template) field.ErrorList {
	if t.Dapr == nil {
		return nil
	}
	path, port := field.NewPath("spec", "dapr"), t.Dapr.AppPort
	var errs field.ErrorList
	if violations := validation.IsDNS1035Label(t.Dapr.AppID + "-dapr"); len(violations) > 0 {
		errs = append(errs, field.Invalid(path.Child("appID"), t.Dapr.AppID, "Dapr names a Service <appID>-dapr: "+violations[0]))
	}
	switch {
	case slices.Contains(daprPorts, port):
		errs = append(errs, field.Invalid(path.Child("appPort"), port, "the sidecar listens on this port"))
	case t.HasShim() && port != 0 && port != shimenv.DefaultPort:
		errs = append(errs, field.Invalid(path.Child("appPort"), port, fmt.Sprintf("a handler is served on port %d", shimenv.DefaultPort)))
	}
	return errs
}
