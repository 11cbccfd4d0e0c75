package serverless

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list

const (
	nodeRefreshInterval = time.Minute
	nodePageSize        = 100

	// The default ephemeral-storage request of a build pod is maxBuildStorageBytes, unless fewer than
	// minBuildsPerNode such pods would fit on the largest node.
	maxBuildStorageBytes = 4 << 30
	minBuildsPerNode     = 8
)

// transientTaintPrefixes match the taints that a node has while it starts, is unhealthy, is drained or is scaled down.
var transientTaintPrefixes = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cilium.io/", "karpenter.sh/", "ToBeDeletedByClusterAutoscaler",
}

// nodeInfo is the part of a Node that the status depends on.
type nodeInfo struct {
	labels       labels.Set
	taints       []corev1.Taint
	storageBytes int64
}

// nodeLister lists the Linux nodes at most once per nodeRefreshInterval. An informer would hold whole Nodes in memory.
type nodeLister struct {
	reader client.Reader

	mu       sync.Mutex
	nodes    []nodeInfo
	listedAt time.Time
}

func (l *nodeLister) listNodes(ctx context.Context) ([]nodeInfo, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.listedAt) < nodeRefreshInterval {
		return l.nodes, nil
	}
	var nodes []nodeInfo
	for continueToken, hasMore := "", true; hasMore; hasMore = continueToken != "" {
		var page corev1.NodeList
		if err := l.reader.List(ctx, &page, client.MatchingLabels{corev1.LabelOSStable: "linux"}, client.HasLabels{corev1.LabelArchStable},
			client.Limit(nodePageSize), client.Continue(continueToken)); err != nil {
			return nil, fmt.Errorf("list nodes: %w", err)
		}
		for _, node := range page.Items {
			nodes = append(nodes, nodeInfo{labels: node.Labels, taints: node.Spec.Taints, storageBytes: node.Status.Allocatable.StorageEphemeral().Value()})
		}
		continueToken = page.Continue
	}
	l.nodes, l.listedAt = nodes, time.Now()
	return nodes, nil
}

// updateNodeStatus records the node architectures and the default storage request of builds.
func (r *reconciler) updateNodeStatus(ctx context.Context, report *statusReport, pods v1alpha1.Pods) error {
	report.requestRecheck(nodeRefreshInterval)
	nodes, err := r.nodes.listNodes(ctx)
	if err != nil {
		return err
	}
	status := &report.serverless.Status
	status.NodeArchitectures, status.DefaultBuildEphemeralStorage = summarizeNodes(nodes, pods)
	return nil
}

// summarizeNodes returns the architectures of the nodes that admit pods, and the default ephemeral-storage request of a
// build on them. If no node admits pods, for example because their node pool is scaled to zero, it uses all nodes.
func summarizeNodes(nodes []nodeInfo, pods v1alpha1.Pods) (architectures []string, buildStorage *resource.Quantity) {
	if eligibleNodes := slices.DeleteFunc(slices.Clone(nodes), func(node nodeInfo) bool { return !node.admitsPods(pods) }); len(eligibleNodes) > 0 {
		nodes = eligibleNodes
	}
	architectureSet, maxStorageBytes := sets.New[string](), int64(0)
	for _, node := range nodes {
		architectureSet.Insert(node.labels[corev1.LabelArchStable])
		maxStorageBytes = max(maxStorageBytes, node.storageBytes)
	}
	if len(nodes) == 0 {
		architectureSet.Insert("amd64")
	}
	const mebibyte = 1 << 20
	requestBytes := min(maxStorageBytes/minBuildsPerNode, maxBuildStorageBytes) / mebibyte * mebibyte
	return sets.List(architectureSet), resource.NewQuantity(requestBytes, resource.BinarySI)
}

// admitsPods reports whether n satisfies the node selector and tolerations in pods. It ignores transientTaintPrefixes,
// so that a transient condition such as a cordon does not change any Function.
func (n nodeInfo) admitsPods(pods v1alpha1.Pods) bool {
	for _, taint := range n.taints {
		isTransient := slices.ContainsFunc(transientTaintPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
		isTolerated := slices.ContainsFunc(pods.Tolerations, func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(logr.Discard(), &taint, true)
		})
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !isTransient && !isTolerated {
			return false
		}
	}
	return labels.SelectorFromSet(pods.NodeSelector).Matches(n.labels)
}
