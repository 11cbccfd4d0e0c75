package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

// staleFailureTimeout is how long WaitReady ignores a Ready=False that predates the write.
const staleFailureTimeout = 2 * time.Second

// ListConditionTypes returns the condition types in the order in which a rollout satisfies them.
func ListConditionTypes() []string {
	return []string{v1alpha2.ConditionConfigurationReady, v1alpha2.ConditionBuildReady, v1alpha2.ConditionRunning}
}

// WaitReady watches function until its current spec is Ready or has failed, or ctx is done. It passes each state to
// reportProgress, which may be nil. It returns the last observed state even with an error.
func (c *Client) WaitReady(ctx context.Context, function *Function, reportProgress func(*Function)) (*Function, error) {
	key := function.Key()
	if hasFailed(function) {
		// The failure predates the write, which may have been applied together with its fix, such as a Secret.
		graceCtx, cancel := context.WithTimeout(ctx, staleFailureTimeout)
		_ = c.watchUntil(graceCtx, key, func(currentFunction *Function) (bool, error) {
			return currentFunction == nil || !hasFailed(currentFunction), nil
		})
		cancel()
	}
	err := c.watchUntil(ctx, key, func(currentFunction *Function) (bool, error) {
		if currentFunction == nil {
			return false, fmt.Errorf("%s was deleted", key.Name)
		}
		function = currentFunction
		if reportProgress != nil {
			reportProgress(function)
		}
		readyCondition := function.Condition(v1alpha2.ConditionReady)
		if hasFailed(function) {
			return false, newNotReadyError(function, readyCondition)
		}
		return readyCondition != nil && readyCondition.Status == metav1.ConditionTrue, nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		if readyCondition := function.Condition(v1alpha2.ConditionReady); readyCondition != nil {
			return function, fmt.Errorf("timed out: %w", newNotReadyError(function, readyCondition))
		}
		return function, fmt.Errorf("timed out: no controller has reconciled %s; `polyfn doctor` may show the cause", key.Name)
	}
	return function, err
}

func hasFailed(function *Function) bool {
	readyCondition := function.Condition(v1alpha2.ConditionReady)
	return readyCondition != nil && readyCondition.Status == metav1.ConditionFalse
}

func newNotReadyError(function *Function, readyCondition *metav1.Condition) error {
	return fmt.Errorf("%s is not ready (%s): %s", function.Name, readyCondition.Reason, readyCondition.Message)
}

// WaitDeleted returns when a Function no longer exists.
func (c *Client) WaitDeleted(ctx context.Context, key types.NamespacedName) error {
	err := c.watchUntil(ctx, key, func(function *Function) (bool, error) {
		return function == nil || function.DeletionTimestamp == nil, nil // Without a DeletionTimestamp, the Function was recreated.
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out: %s is still being deleted; `polyfn describe %[1]s` shows the remaining objects", key.Name)
	}
	return err
}

// watchUntil calls isDone with each state of a Function, or nil once it is deleted, until isDone returns true or an
// error.
func (c *Client) watchUntil(ctx context.Context, key types.NamespacedName, isDone func(*Function) (bool, error)) error {
	functions, nameSelector := c.getFunctionClient(key.Namespace), fields.OneTermEqualSelector("metadata.name", key.Name).String()
	list, err := functions.List(ctx, metav1.ListOptions{FieldSelector: nameSelector})
	if err != nil {
		return err
	}
	var function *Function
	if len(list.Items) > 0 {
		if function, err = decodeFunction(&list.Items[0], nil); err != nil {
			return err
		}
	}
	if finished, err := isDone(function); finished || err != nil {
		return err
	}
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = nameSelector
		return functions.Watch(ctx, options)
	}}
	_, err = watchtools.Until(ctx, list.GetResourceVersion(), source, func(event watch.Event) (bool, error) {
		raw, ok := event.Object.(*unstructured.Unstructured)
		switch {
		case event.Type == watch.Error || !ok:
			return false, apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			return isDone(nil)
		}
		function, err := decodeFunction(raw, nil)
		if err != nil {
			return false, err
		}
		return isDone(function)
	})
	return err
}
