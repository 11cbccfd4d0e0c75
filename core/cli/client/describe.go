package client

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// ResourceNode is an object that belongs to a Function.
type ResourceNode struct {
	Kind, Name string
	// Health is empty for a kind without a status.
	Health string
	// Children are the objects that this one owns.
	Children []ResourceNode
}

// Description lists a Function's objects and events.
type Description struct {
	Resources []ResourceNode
	// Events are the events of the Function itself, oldest first.
	Events []corev1.Event
	// Hidden lists the kinds that the user has no permission to list.
	Hidden []string
}

// Describe lists function's events and objects. It queries backendKinds and the kinds common to all backends.
func (c *Client) Describe(ctx context.Context, function *Function, backendKinds []schema.GroupVersionKind) (Description, error) {
	kinds := []schema.GroupVersionKind{
		batchv1.SchemeGroupVersion.WithKind("CronJob"), batchv1.SchemeGroupVersion.WithKind("Job"),
		corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Service"),
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"), corev1.SchemeGroupVersion.WithKind("Secret"),
		routing.GroupVersion.WithKind("FunctionRoute"),
	}
	// The backend's own kinds come first, so that the workload is at the top of the description.
	kinds = append(slices.DeleteFunc(slices.Clone(backendKinds), func(kind schema.GroupVersionKind) bool {
		return slices.Contains(kinds, kind)
	}), kinds...)

	var (
		group         errgroup.Group
		description   Description
		objectsByKind = make([][]unstructured.Unstructured, len(kinds))
		failures      = make([]error, len(kinds))
	)
	for i, kind := range kinds {
		group.Go(func() error {
			objectsByKind[i], failures[i] = c.listLabelledObjects(ctx, function, kind)
			return nil
		})
	}
	group.Go(func() (err error) {
		description.Events, err = c.listEvents(ctx, function)
		return err
	})
	if err := group.Wait(); err != nil {
		return description, err
	}
	for i, err := range failures {
		if apierrors.IsForbidden(err) {
			description.Hidden = append(description.Hidden, kinds[i].Kind)
		} else if err != nil && !apimeta.IsNoMatchError(err) {
			return description, err
		}
	}
	description.Resources = buildOwnerTree(slices.Concat(objectsByKind...))
	return description, nil
}

func (c *Client) listLabelledObjects(ctx context.Context, function *Function, kind schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	list, err := c.dynamic.Resource(mapping.Resource).Namespace(function.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: meta.LabelFunction + "=" + function.Name})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c *Client) listEvents(ctx context.Context, function *Function) ([]corev1.Event, error) {
	list, err := c.kube.CoreV1().Events(function.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(function.UID)).String(),
	})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if event := &list.Items[i]; event.LastTimestamp.IsZero() { // events.k8s.io sets EventTime or Series instead.
			event.LastTimestamp.Time = cmp.Or(event.Series, &corev1.EventSeries{LastObservedTime: event.EventTime}).LastObservedTime.Time
		}
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return list.Items, nil
}

// buildOwnerTree nests each object under its controller. An object whose controller is not in objects is a root.
func buildOwnerTree(objects []unstructured.Unstructured) []ResourceNode {
	presentUIDs := map[types.UID]bool{}
	for _, object := range objects {
		presentUIDs[object.GetUID()] = true
	}
	objectsByOwner := map[types.UID][]*unstructured.Unstructured{}
	for i := range objects {
		var parent types.UID
		if owner := metav1.GetControllerOf(&objects[i]); owner != nil && presentUIDs[owner.UID] {
			parent = owner.UID
		}
		objectsByOwner[parent] = append(objectsByOwner[parent], &objects[i])
	}
	var buildChildren func(types.UID) []ResourceNode
	buildChildren = func(parent types.UID) (nodes []ResourceNode) {
		for _, object := range objectsByOwner[parent] {
			node := ResourceNode{Kind: object.GetKind(), Name: object.GetName(), Health: describeHealth(object), Children: buildChildren(object.GetUID())}
			if node.Kind != "ReplicaSet" || len(node.Children) > 0 { // A ReplicaSet without pods is only rollout history.
				nodes = append(nodes, node)
			}
		}
		return nodes
	}
	return buildChildren("")
}
