package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// startGracePeriod is how long after its creation a pod may fail to pull its image, or a DaemonSet fail to
// create pods, before the install fails. It covers the kubelet's first retry.
const startGracePeriod = 30 * time.Second

// hostNetworkFix is the suggested fix for a cluster that rejects the registry proxy's objects or pods.
const hostNetworkFix = "allow host-network pods in the namespace " + meta.NodeNamespace +
	", or pass --no-registry-proxy and --registry-secret to use an external registry"

var registryProxyKey = client.ObjectKey{Namespace: meta.NodeNamespace, Name: meta.RegistryProxyName}

// getPendingRollout returns the name of the first component that has not rolled out, with the cause if one is known. It
// returns an error if the cause requires a configuration change.
func (i Installer) getPendingRollout(ctx context.Context) (string, error) {
	for _, component := range []string{"controller", "gateway", "registry"} {
		if pendingStep, err := i.checkDeployment(ctx, "polyfn-"+component); pendingStep != "" || err != nil {
			return pendingStep, err
		}
	}
	return i.checkRegistryProxy(ctx)
}

func (i Installer) checkDeployment(ctx context.Context, name string) (string, error) {
	var deployment appsv1.Deployment
	if err := i.Client.Get(ctx, client.ObjectKey{Namespace: meta.SystemNamespace, Name: name}, &deployment); err != nil {
		return "", err
	}
	status, desiredReplicas := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if status.ObservedGeneration >= deployment.Generation &&
		status.Replicas == desiredReplicas && status.UpdatedReplicas == desiredReplicas && status.AvailableReplicas == desiredReplicas {
		return "", nil
	}
	if rejection := podspec.FindAdmissionError(&deployment); rejection != nil {
		return name + ": " + rejection.Error(), nil
	}
	pods, err := i.listPods(ctx, deployment.Namespace, deployment.Spec.Selector)
	if err != nil {
		return "", err
	}
	return describePods(name, pods, deployment.Spec.Template.Spec.Containers[0].Image)
}

// checkRegistryProxy ignores the pods of nodes that are not Ready, which would block the install indefinitely.
func (i Installer) checkRegistryProxy(ctx context.Context) (string, error) {
	var daemonSet appsv1.DaemonSet
	if err := i.Client.Get(ctx, registryProxyKey, &daemonSet); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	pods, err := i.listPods(ctx, daemonSet.Namespace, daemonSet.Spec.Selector)
	if err != nil {
		return "", err
	}
	if len(pods) == 0 {
		return daemonSet.Name, i.checkPodAdmission(ctx, &daemonSet)
	}
	var unreadyPods []corev1.Pod
	for _, pod := range pods {
		if podspec.IsServing(&pod) {
			continue
		}
		if isDown, err := i.isNodeDown(ctx, pod.Spec.NodeName); err != nil {
			return "", err
		} else if !isDown {
			unreadyPods = append(unreadyPods, pod)
		}
	}
	if len(unreadyPods) == 0 {
		return "", nil
	}
	return describePods(daemonSet.Name, unreadyPods, daemonSet.Spec.Template.Spec.Containers[0].Image)
}

// checkPodAdmission reads events, since a DaemonSet has no condition for rejected pods.
func (i Installer) checkPodAdmission(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	if time.Since(daemonSet.CreationTimestamp.Time) < startGracePeriod {
		return nil
	}
	var events corev1.EventList
	err := i.Client.List(ctx, &events, client.InNamespace(daemonSet.Namespace),
		client.MatchingFields{"involvedObject.uid": string(daemonSet.UID), "reason": "FailedCreate"})
	if err != nil || len(events.Items) == 0 {
		return err
	}
	return fmt.Errorf("the cluster rejects the pods of %s, through which nodes pull function images: %s\nFix: %s",
		daemonSet.Name, events.Items[0].Message, hostNetworkFix)
}

func (i Installer) isNodeDown(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	var node corev1.Node
	if err := i.Client.Get(ctx, client.ObjectKey{Name: name}, &node); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}), nil
}

// listPods returns the selected pods that are not terminating.
func (i Installer) listPods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := i.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(selector.MatchLabels))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), err
}

// describePods returns component followed by the first failure among pods. A pod whose image differs from image never
// causes an error, because this rollout replaces it.
func describePods(component string, pods []corev1.Pod, image string) (string, error) {
	var description string
	for _, pod := range pods {
		failure := podspec.FindFailure(&pod, driver.Revision{})
		if failure == nil {
			continue
		}
		if failure.Reason == podspec.ReasonPullFailed && pod.Spec.Containers[0].Image == image && time.Since(pod.CreationTimestamp.Time) > startGracePeriod {
			fix := "pass --image with an image that nodes can reach and pull with no pull Secret"
			if strings.Contains(failure.Error(), "x509:") {
				fix = "add the registry's CA certificate to the container runtime of each node, or " + fix
			}
			return "", fmt.Errorf("%s: %w\nFix: %s", component, failure, fix)
		}
		description = cmp.Or(description, component+": "+failure.Error())
	}
	return cmp.Or(description, component), nil
}
