package main

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/polyfn/polyfn/test/ocisim"
)

const (
	// labelFunction contains the last segment of the function's OCID, since the full OCID exceeds a label value's length
	// limit.
	labelFunction = "ocisim/function"
	socketDir     = "/tmp/iofs"
	fnUser        = 1000
)

// podRuntime runs a function's container as a pod on this node. The kubelet pulls the image and creates the sandbox.
type podRuntime struct {
	clientset          kubernetes.Interface
	namespace, hostDir string
}

// runContainer runs c as a pod until it exits or ctx is canceled. It retries during an API server outage, because OCI
// Functions does not depend on the API server.
func (p podRuntime) runContainer(ctx context.Context, c ocisim.Container) error {
	api, uncanceledCtx, pod := p.clientset.CoreV1().Pods(p.namespace), context.WithoutCancel(ctx), p.newPod(c)
	defer func() {
		if err := api.Delete(uncanceledCtx, pod.Name, metav1.DeleteOptions{}); err != nil {
			log.Print(err)
		}
	}()
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		_, err := api.Create(uncanceledCtx, pod, metav1.CreateOptions{})
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			return false, err
		}
		return err == nil || apierrors.IsAlreadyExists(err), nil
	})
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		currentPod, err := api.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, err
		} else if err != nil || currentPod.Status.Phase != corev1.PodFailed && currentPod.Status.Phase != corev1.PodSucceeded {
			return false, nil //nolint:nilerr // The next poll retries.
		}
		output, _ := api.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(20))}).DoRaw(ctx) // The logs are optional.
		return true, fmt.Errorf("pod %s %s: %s", pod.Name, currentPod.Status.Phase, output)
	})
}

// deleteAllPods deletes the pods of a previous process, whose functions existed only in its memory.
func (p podRuntime) deleteAllPods(ctx context.Context) error {
	return p.clientset.CoreV1().Pods(p.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: labelFunction})
}

// newPod replicates OCI's sandbox: user 1000, no capabilities, and a read-only file system except for /tmp,
// which is limited to a quarter of the memory.
func (p podRuntime) newPod(c ocisim.Container) *corev1.Pod {
	env := []corev1.EnvVar{{Name: "FN_LISTENER", Value: "unix:" + socketDir + "/" + ocisim.ListenerName}}
	for name, value := range c.Env {
		env = append(env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")})
	}
	memoryBytes := c.MemoryInMBs << 20
	return &corev1.Pod{
		Name: "fn-" + rand.String(10), Labels: map[string]string{labelFunction: strings.TrimPrefix(filepath.Ext(c.Env["FN_FN_ID"]), ".")},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			DNSPolicy:                     corev1.DNSDefault, // Functions on OCI cannot resolve Service names.
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: "function", Image: c.Image, Env: env,
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(memoryBytes, resource.BinarySI)},
				},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(fnUser)), RunAsGroup: new(int64(fnUser)),
					ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
				VolumeMounts: []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}, {Name: "socket", MountPath: socketDir}},
			}},
			Volumes: []corev1.Volume{
				{Name: "tmp", EmptyDir: &corev1.EmptyDirVolumeSource{
					Medium: corev1.StorageMediumMemory, SizeLimit: resource.NewQuantity(memoryBytes/4, resource.BinarySI),
				}},
				{Name: "socket", HostPath: &corev1.HostPathVolumeSource{
					Path: filepath.Join(p.hostDir, filepath.Base(c.SocketDir)),
				}},
			},
		},
	}
}
