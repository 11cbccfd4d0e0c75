package kyma

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
)

// annotationScaledToZero marks a Deployment that the autoscaler has scaled to zero, which it does only to a revision
// that has served. A starting Deployment with this annotation is scaling from zero, and counts as ready.
const annotationScaledToZero = "polyfn.io/slept"

// replicaCounts holds the desired replicas of one Function's autoscaled revisions. Apply and Scale both write
// Deployments under its lock and from its values, so that neither reverts the other because of a stale cache.
type replicaCounts struct {
	sync.Mutex
	byRevision map[string]int32
}

func (d *Driver) getReplicaCounts(function types.NamespacedName) *replicaCounts {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.counts[function] == nil {
		d.counts[function] = &replicaCounts{}
	}
	return d.counts[function]
}

// recordDesiredReplicas replaces byRevision with the desired replicas in o, or clears it if scale is not autoscaled.
func (c *replicaCounts) recordDesiredReplicas(scale driver.Scale, o driver.Observed) {
	c.byRevision = nil
	if scale.Autoscaled() {
		c.byRevision = make(map[string]int32, len(o.Revisions))
		for id, state := range o.Revisions {
			c.byRevision[id] = state.Desired
		}
	}
}

// computeReplicas returns the desired replica count of r's Deployment. deployments are the Function's existing
// Deployments.
func (d *Driver) computeReplicas(ctx context.Context, p driver.Placement, r driver.Revision, c *replicaCounts, deployments []appsv1.Deployment) (int32, error) {
	// A new revision starts with the largest existing replica count, because it will receive that traffic, and with
	// at least one pod, to verify that its handler loads.
	name, replicaCount, deploymentExists := getDeploymentName(p.Function, r.ID), int32(1), false
	for i := range deployments {
		replicas := ptr.Deref(deployments[i].Spec.Replicas, 1)
		if deploymentExists = deployments[i].Name == name; deploymentExists {
			replicaCount = replicas
			break
		}
		replicaCount = max(replicaCount, replicas)
	}

	if p.Scale.Autoscaled() {
		if requestedReplicas, ok := c.byRevision[r.ID]; ok {
			replicaCount = requestedReplicas
		}
		return min(max(replicaCount, p.Scale.Min), p.Scale.Max), nil
	}
	if deploymentExists && replicaCount != p.Scale.Min && p.Scale.Min > 0 && replicaCount > 0 {
		if hasHPA, err := d.hasAutoscaler(ctx, p.Function.Namespace, name); hasHPA || err != nil {
			return replicaCount, err
		}
	}
	return p.Scale.Min, nil
}

// hasAutoscaler reports whether a HorizontalPodAutoscaler targets the Deployment directly, in which case a different
// replica count is not drift.
func (d *Driver) hasAutoscaler(ctx context.Context, namespace, deployment string) (bool, error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := d.APIReader.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return false, fmt.Errorf("list HorizontalPodAutoscalers: %w", err)
	}
	for i := range list.Items {
		if target := list.Items[i].Spec.ScaleTargetRef; target.Kind == "Deployment" && target.Name == deployment {
			return true, nil
		}
	}
	return false, nil
}

// Scale implements driver.Scaler. It ignores a revision that is no longer live or autoscaled.
func (d *Driver) Scale(ctx context.Context, function types.NamespacedName, revision string, replicas int32) error {
	if replicas > 0 {
		d.Prewarmer.ServeFromWarmPod(ctx, function, revision)
	}
	d.mu.Lock()
	c := d.counts[function]
	d.mu.Unlock()
	if c == nil {
		return nil
	}
	c.Lock()
	defer c.Unlock()
	previousReplicas, isAutoscaled := c.byRevision[revision]
	if !isAutoscaled {
		return nil
	}

	deployment := &appsv1.Deployment{}
	if err := d.Client.Get(ctx, types.NamespacedName{Namespace: function.Namespace, Name: getDeploymentName(function, revision)}, deployment); err != nil {
		return fmt.Errorf("get the Deployment of revision %s: %w", revision, err)
	}
	if deployment.Labels[meta.LabelFunction] != function.Name {
		return fmt.Errorf("the Deployment %s is not managed by Function %s (label %s=%q)", deployment.Name, function, meta.LabelFunction, deployment.Labels[meta.LabelFunction])
	}
	metadata := metav1.ObjectMeta{UID: deployment.UID} // The patch fails if the Deployment has been recreated.
	if replicas == 0 || previousReplicas == 0 {
		metadata.Annotations = map[string]string{annotationScaledToZero: "true"}
	}
	patch, err := json.Marshal(map[string]any{"metadata": metadata, "spec": map[string]int32{"replicas": replicas}})
	if err != nil {
		return err
	}
	c.byRevision[revision] = replicas
	return d.Client.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(apply.FieldManager))
}
