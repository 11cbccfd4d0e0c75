package client

import (
	"fmt"
	"strings"
	"time"
)

// ProbeError holds the reason and message of the Ready condition of a probe Function that did not become Ready.
type ProbeError struct {
	Reason, Message string
}

func (e *ProbeError) Error() string {
	text := fmt.Sprintf("the probe Function is not ready (%s): %s", e.Reason, e.Message)
	if fix := e.suggestFix(); fix != "" {
		text += "\nFix: " + fix
	}
	return text
}

// suggestFix returns the setting that fixes the failure, or "" if none is known.
func (e *ProbeError) suggestFix() string {
	const externalRegistry = "set spec.dockerRegistry.secretName in the Serverless to use an external registry"
	isCertificateError := strings.Contains(e.Message, "x509:")
	switch {
	case e.Reason == "ImagePullFailed" && isCertificateError:
		return "add the registry's CA certificate to the container runtime of each node"
	case e.Reason == "ImagePullFailed" && strings.Contains(e.Message, "HTTP response to HTTPS client"):
		return "the container runtime does not allow plain HTTP to this registry; for CRI-O, mark it insecure in /etc/containers/registries.conf.d/ on each node " +
			"(on OpenShift, in spec.registrySources.insecureRegistries of image.config.openshift.io/cluster), or " + externalRegistry + " with TLS"
	case e.Reason == "ImagePullFailed" && strings.Contains(e.Message, "localhost:"):
		return "nodes pull through the DaemonSet polyfn-registry-proxy; check `kubectl -n polyfn-node get pods -o wide`, or " + externalRegistry
	case e.Reason == "ImagePullFailed":
		return "allow nodes to reach the registry, and check the pull login beside the Secret in spec.dockerRegistry.secretName of the Serverless"
	case isCertificateError:
		return "pass the CA certificate with `polyfn install --ca-bundle FILE`, or name a ConfigMap in spec.build.caBundleConfigMapName of the Serverless"
	case e.Reason == "BaseImageFailed":
		return "allow the controller to reach that registry (HTTPS_PROXY in its environment sets a proxy), " +
			"or mirror the images of `polyfn install --list-images` and name them in spec.runtimes of the Serverless"
	case e.Reason == "RegistryFailed":
		return "check `kubectl -n polyfn-system get pods,pvc` for the internal registry, or the address and login in the Secret in spec.dockerRegistry.secretName of the Serverless"
	}
	return ""
}

// getGracePeriod returns how long Ready may stay False with reason before the probe fails. Each period
// covers at least one retry.
func getGracePeriod(reason string) time.Duration {
	switch reason {
	case "Unschedulable":
		return 5 * time.Minute // A cluster autoscaler may be adding a node.
	case "ImagePullFailed":
		return 30 * time.Second // The kubelet retries after 10 s, and reports the failure until the pull ends.
	case "BaseImageFailed":
		return 5 * time.Second
	default:
		return 15 * time.Second
	}
}
