package prewarm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
)

// indexPolicyScope indexes the NetworkPolicies that select pods in other namespaces.
const (
	indexPolicyScope    = "polyfn.reach"
	scopeCrossNamespace = "far"
)

// findBlockingReason returns the reason that a warm pod would behave differently from r's own pod, or "" if r can use a
// warm pod.
func (m *Manager) findBlockingReason(ctx context.Context, p driver.Placement, r driver.Revision) (string, error) {
	if reason := findTemplateBlockingReason(r); reason != "" {
		return reason, nil
	}
	var account corev1.ServiceAccount
	err := m.client.Get(ctx, types.NamespacedName{Namespace: p.Function.Namespace, Name: podspec.AccountName(p.Function.Name)}, &account)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	for _, key := range slices.Sorted(maps.Keys(account.Annotations)) {
		// The openshift.io/ prefix is ignored because OpenShift annotates every ServiceAccount, including the warm
		// pods' ServiceAccount, with its registry's pull secret.
		if !strings.HasPrefix(key, "polyfn.io/") && !strings.HasPrefix(key, "openshift.io/") {
			return fmt.Sprintf("the annotation %s may give its service account an identity", key), nil
		}
	}
	return m.findPolicyBlockingReason(ctx, p.Function.Namespace, podspec.BuildLabels(p, r))
}

func findTemplateBlockingReason(r driver.Revision) string {
	t := r.Template
	switch {
	case !t.HasShim() || r.Artifact.RuntimeImage == "":
		return "it runs its own server instead of a handler"
	case r.Update == driver.UpdateBlocked:
		return "a Secret or ConfigMap value that it references is missing"
	case t.Dapr != nil:
		return "it has a Dapr sidecar"
	case t.ServiceAccountName != "":
		return "it has its own service account"
	case len(t.SecretMounts) > 0:
		return "it mounts Secrets"
	case t.PodSecurityContext != nil || t.ContainerSecurityContext != nil:
		return "it has its own security context"
	case slices.Contains(driver.Spec{Template: t}.Features(), driver.PodFieldEnv):
		return "its env references fields of its pod"
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(t.Labels)), slices.Sorted(maps.Keys(t.Annotations))) {
		if strings.Contains(key, "inject") || strings.Contains(key, "cni") || strings.HasPrefix(key, "dapr.io/") || strings.Contains(key, "identity") {
			return key + " may add a sidecar, a network or an identity to its pod"
		}
	}
	return ""
}

// findPolicyBlockingReason describes a NetworkPolicy that treats a warm pod differently from a pod with podLabels,
// or returns "" if there is none.
func (m *Manager) findPolicyBlockingReason(ctx context.Context, namespace string, podLabels labels.Set) (string, error) {
	var localPolicies, crossNamespacePolicies networkingv1.NetworkPolicyList
	if err := m.client.List(ctx, &localPolicies, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	if err := m.client.List(ctx, &crossNamespacePolicies, client.MatchingFields{indexPolicyScope: scopeCrossNamespace}, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	namespaceMetadata := &metav1.PartialObjectMetadata{APIVersion: "v1", Kind: "Namespace"}
	if err := m.client.Get(ctx, types.NamespacedName{Name: namespace}, namespaceMetadata); err != nil {
		return "", err
	}

	var reasons []string
	for _, policy := range slices.Concat(localPolicies.Items, crossNamespacePolicies.Items) {
		switch {
		case !distinguishesWarmPod(&policy, namespaceMetadata, podLabels):
		case policy.Namespace == namespace:
			reasons = append(reasons, "NetworkPolicy "+policy.Name+" selects its pods by label")
		default:
			reasons = append(reasons, "a NetworkPolicy of another namespace selects its pods by label")
		}
	}
	if len(reasons) == 0 {
		return "", nil
	}
	return slices.Min(reasons), nil
}

// distinguishesWarmPod reports whether policy selects exactly one of a warm pod and a pod with podLabels, both in
// namespace.
func distinguishesWarmPod(policy *networkingv1.NetworkPolicy, namespace metav1.Object, podLabels labels.Set) bool {
	isDistinguishing := func(selector *metav1.LabelSelector) bool {
		selectsPod := matchesSelector(selector, podLabels)
		return selectsPod != matchesSelector(selector, buildPoolLabels("")) || selectsPod != matchesSelector(selector, buildDetachedLabels(podLabels[meta.LabelFunction]))
	}
	isSameNamespace := policy.Namespace == namespace.GetName()
	if isSameNamespace && isDistinguishing(&policy.Spec.PodSelector) {
		return true
	}
	return slices.ContainsFunc(listPeers(policy), func(peer networkingv1.NetworkPolicyPeer) bool {
		return isDistinguishing(peer.PodSelector) && (peer.NamespaceSelector == nil && isSameNamespace || matchesSelector(peer.NamespaceSelector, namespace.GetLabels()))
	})
}

// matchesSelector reports whether selector matches set. A nil selector matches nothing.
func matchesSelector(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

func listPeers(policy *networkingv1.NetworkPolicy) []networkingv1.NetworkPolicyPeer {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return peers
}

func getPolicyScopeIndexValues(obj client.Object) []string {
	isCrossNamespace := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.NamespaceSelector != nil && peer.PodSelector != nil
	}
	if policy, ok := obj.(*networkingv1.NetworkPolicy); ok && slices.ContainsFunc(listPeers(policy), isCrossNamespace) {
		return []string{scopeCrossNamespace}
	}
	return nil
}
