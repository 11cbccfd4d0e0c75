package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// callerIndex maps source IP addresses to pods.
type callerIndex struct {
	timeout time.Duration

	mu sync.RWMutex
	// pods is keyed by IP address. A reassigned address has several entries until the deletion of its previous pod is
	// observed.
	pods map[string][]*corev1.Pod
	// changed is closed and replaced when an address is assigned to a pod.
	changed chan struct{}
}

func newCallerIndex(timeout time.Duration) *callerIndex {
	return &callerIndex{timeout: timeout, pods: map[string][]*corev1.Pod{}, changed: make(chan struct{})}
}

func (x *callerIndex) updatePod(oldPod, newPod *corev1.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	oldIPs, newIPs := getPodIPs(oldPod), getPodIPs(newPod)
	for _, address := range oldIPs {
		x.pods[address.IP] = slices.DeleteFunc(x.pods[address.IP], func(pod *corev1.Pod) bool { return pod.UID == oldPod.UID })
		if len(x.pods[address.IP]) == 0 {
			delete(x.pods, address.IP)
		}
	}
	for _, address := range newIPs {
		x.pods[address.IP] = append(x.pods[address.IP], newPod)
	}
	if len(newIPs) > 0 && (len(oldIPs) == 0 || oldPod.UID != newPod.UID) {
		close(x.changed)
		x.changed = make(chan struct{})
	}
}

func getPodIPs(pod *corev1.Pod) []corev1.PodIP {
	if !hasOwnAddress(pod) {
		return nil
	}
	return pod.Status.PodIPs
}

// findOwner returns the pod that owns ip, if any.
func (x *callerIndex) findOwner(ip string) (owner *corev1.Pod, changed <-chan struct{}) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, pod := range x.pods[ip] {
		if owner == nil || supersedes(pod, owner) {
			owner = pod
		}
	}
	return owner, x.changed
}

func supersedes(pod, other *corev1.Pod) bool {
	if isActivePod(pod) != isActivePod(other) {
		return isActivePod(pod)
	}
	return other.CreationTimestamp.Before(&pod.CreationTimestamp)
}

// isInUse reports whether a pod that is not terminating owns ip.
func (x *callerIndex) isInUse(ip string) bool {
	owner, _ := x.findOwner(ip)
	return isActivePod(owner)
}

// resolveNamespace returns the namespace of the pod that owns ip, or "" if there is none. It waits up to x.timeout if
// ip is unknown, since a pod can send requests before the kubelet reports its address. It also waits if the owner is
// terminating and fails isAllowed, since ip may have been reassigned.
func (x *callerIndex) resolveNamespace(ctx context.Context, ip string, isAllowed func(namespace string) bool) string {
	var timeout <-chan time.Time
	for {
		var namespace string
		owner, changed := x.findOwner(ip)
		if owner != nil {
			if namespace = owner.Namespace; isActivePod(owner) || isAllowed(namespace) {
				return namespace
			}
		}
		if timeout == nil {
			timeout = time.After(x.timeout)
		}
		select {
		case <-changed:
		case <-timeout:
			return namespace
		case <-ctx.Done():
			return namespace
		}
	}
}
