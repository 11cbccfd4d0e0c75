package install

import (
	"context"
	"fmt"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/placement"
)

const pollInterval = time.Second / 4

// WaitReady returns once every component has rolled out and the controller has reconciled the default Serverless.
func (i Installer) WaitReady(ctx context.Context) error {
	if err := i.waitUntilDone(ctx, func() (string, error) { return i.getPendingRollout(ctx) }); err != nil {
		return err
	}
	var serverless *v1alpha1.Serverless
	err := i.waitUntilDone(ctx, func() (pendingStep string, err error) {
		if serverless, err = placement.GetServerless(ctx, i.Client, v1alpha1.DefaultName); err != nil {
			return "", err
		}
		if !apimeta.IsStatusConditionTrue(serverless.Status.Conditions, v1alpha1.ConditionInstalled) {
			return "the controller to report", nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	if readyCondition := apimeta.FindStatusCondition(serverless.Status.Conditions, v1alpha1.ConditionReady); readyCondition != nil {
		i.printProgress("Polyfn is installed. Serverless %s is in state %s: %s", serverless.Name, serverless.Status.State, readyCondition.Message)
	}
	return nil
}

// waitUntilDone polls getPendingStep until it returns an empty pendingStep or an error, and prints each new value of
// pendingStep.
func (i Installer) waitUntilDone(ctx context.Context, getPendingStep func() (pendingStep string, err error)) error {
	var lastPendingStep string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		pendingStep, err := getPendingStep()
		if err == nil && pendingStep != "" && pendingStep != lastPendingStep {
			lastPendingStep = pendingStep
			i.printProgress("Waiting for %s", pendingStep)
		}
		return pendingStep == "", err
	})
	if err != nil && ctx.Err() != nil && lastPendingStep != "" {
		return fmt.Errorf("stopped waiting for %s", lastPendingStep)
	}
	return err
}
