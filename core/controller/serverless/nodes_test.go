package serverless

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

func TestSummarizeNodes_CountsNodesThatAdmitPods(t *testing.T) {
	newNode := func(architecture string, storageGiB int64, taintKeys ...string) nodeInfo {
		node := nodeInfo{labels: labels.Set{corev1.LabelArchStable: architecture, "pool": architecture}, storageBytes: storageGiB << 30}
		for _, key := range taintKeys {
			node.taints = append(node.taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		return node
	}
	mixedNodes := []nodeInfo{newNode("arm64", 8), newNode("amd64", 100)}
	taintedNodes := []nodeInfo{newNode("arm64", 8), newNode("amd64", 100, "dedicated")}
	bothArchitectures := []string{"amd64", "arm64"}
	for name, test := range map[string]struct {
		nodes                 []nodeInfo
		pods                  v1alpha1.Pods
		expectedArchitectures []string
		expectedStorage       string
	}{
		"mixed":               {mixedNodes, v1alpha1.Pods{}, bothArchitectures, "4Gi"},
		"selector":            {mixedNodes, v1alpha1.Pods{NodeSelector: map[string]string{"pool": "arm64"}}, []string{"arm64"}, "1Gi"},
		"pool scaled to zero": {mixedNodes, v1alpha1.Pods{NodeSelector: map[string]string{"pool": "empty"}}, bothArchitectures, "4Gi"},
		"taint":               {taintedNodes, v1alpha1.Pods{}, []string{"arm64"}, "1Gi"},
		"tolerated taint":     {taintedNodes, v1alpha1.Pods{Tolerations: []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}}, bothArchitectures, "4Gi"},
		"cordon":              {[]nodeInfo{newNode("arm64", 8), newNode("amd64", 100, corev1.TaintNodeUnschedulable)}, v1alpha1.Pods{}, bothArchitectures, "4Gi"},
		"scale-down":          {[]nodeInfo{newNode("arm64", 8), newNode("amd64", 100, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")}, v1alpha1.Pods{}, bothArchitectures, "4Gi"},
		"node startup":        {[]nodeInfo{newNode("arm64", 8), newNode("amd64", 100, "node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready")}, v1alpha1.Pods{}, bothArchitectures, "4Gi"},
		"storage unreported":  {[]nodeInfo{newNode("arm64", 0)}, v1alpha1.Pods{}, []string{"arm64"}, "0"},
		"no nodes":            {nil, v1alpha1.Pods{}, []string{"amd64"}, "0"},
	} {
		architectures, storage := summarizeNodes(test.nodes, test.pods)
		assert.Equal(t, test.expectedArchitectures, architectures, name)
		assert.Equal(t, test.expectedStorage, storage.String(), name)
	}
}
