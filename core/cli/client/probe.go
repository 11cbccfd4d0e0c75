package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

const probeCleanupTimeout = 10 * time.Second

// Probe tests the installation end to end: it creates a Function in namespace, waits until it is Ready,
// invokes it and deletes it. The source is unique, so an image is always pushed and pulled. The error
// names the cause and the setting that fixes it.
func (c *Client) Probe(ctx context.Context, namespace string) (err error) {
	key := types.NamespacedName{Namespace: namespace, Name: "polyfn-probe-" + rand.String(8)}
	if err := c.createProbe(ctx, key); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeCleanupTimeout)
		defer cancel()
		if deleteErr := c.Delete(ctx, key); deleteErr != nil && !IsNotFound(deleteErr) {
			err = errors.Join(err, fmt.Errorf("delete the probe Function %s: %w", key, deleteErr))
		}
	}()
	function, err := c.waitForProbe(ctx, key)
	if err != nil {
		return err
	}
	return c.invokeProbe(ctx, function)
}

// createProbe creates a Function that responds with its own name.
func (c *Client) createProbe(ctx context.Context, key types.NamespacedName) error {
	source := fmt.Sprintf("module.exports = { main: () => %q };\n", key.Name)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha2.Function{
		Namespace: key.Namespace, Name: key.Name,
		Spec: v1alpha2.FunctionSpec{Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: source}}},
	})
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(manifest.FunctionKind)
	_, err = c.getFunctionClient(key.Namespace).Create(ctx, object, metav1.CreateOptions{})
	return err
}

// waitForProbe returns the Function once it is Ready. It fails when Ready stays False with one reason for
// longer than that reason's grace period.
func (c *Client) waitForProbe(ctx context.Context, key types.NamespacedName) (*Function, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	graceTimer := time.AfterFunc(time.Hour, cancel)
	defer graceTimer.Stop()

	var function *Function
	var readyCondition *metav1.Condition
	var failureReason string
	err := c.watchUntil(ctx, key, func(currentFunction *Function) (bool, error) {
		if currentFunction == nil {
			return false, fmt.Errorf("the probe Function %s was deleted", key)
		}
		function, readyCondition = currentFunction, currentFunction.Condition(v1alpha2.ConditionReady)
		if !hasFailed(function) {
			failureReason = ""
			graceTimer.Stop()
		} else if readyCondition.Reason != failureReason {
			failureReason = readyCondition.Reason
			graceTimer.Reset(getGracePeriod(readyCondition.Reason))
		}
		return readyCondition != nil && readyCondition.Status == metav1.ConditionTrue, nil
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return function, err
	case readyCondition == nil:
		return nil, errors.New("no controller reconciled the probe Function; see `kubectl -n polyfn-system logs deployment/polyfn-controller`")
	default:
		return nil, &ProbeError{Reason: readyCondition.Reason, Message: readyCondition.Message}
	}
}

func (c *Client) invokeProbe(ctx context.Context, function *Function) error {
	response, err := c.Invoke(ctx, function, Request{})
	if err != nil {
		return fmt.Errorf("the probe Function is Ready, but its invocation failed: %w\n"+
			"Fix: allow the API server to reach port 8000 of the polyfn-gateway pods, and the gateways to reach function pods", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if err != nil {
		return fmt.Errorf("read the probe Function's response: %w", err)
	}
	if actual := strings.TrimSpace(string(body)); actual != function.Name {
		return fmt.Errorf("the probe Function responded with %s and body %q, expected %q", response.Status, actual, function.Name)
	}
	return nil
}
