package dev

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/kube/placement"
)

// startupTimeout is how long the "ready" line is delayed for Functions that are still building.
const startupTimeout = 2 * time.Minute

// watchStatus prints a line to out whenever a Function's formatted status changes.
func watchStatus(ctx context.Context, mgr manager.Manager, out io.Writer) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &v1alpha2.Function{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(oldObject, newObject any) {
		if line := formatStatus(newObject); line != "" && line != formatStatus(oldObject) {
			fmt.Fprintln(out, line)
		}
	}})
	return err
}

func formatStatus(obj any) string {
	fn, ok := obj.(*v1alpha2.Function)
	if !ok {
		return ""
	}
	name, readyCondition := client.ObjectKeyFromObject(fn), apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionReady)
	switch {
	case readyCondition == nil || readyCondition.Reason == "Pending":
		return ""
	case readyCondition.Status == metav1.ConditionTrue:
		return fmt.Sprintf("%s serves revision %s at %s", name, fn.Status.ServingRevision, fn.Status.URL)
	default:
		return fmt.Sprintf("%s %s: %s", name, readyCondition.Reason, strings.ReplaceAll(readyCondition.Message, "\n", "\n    "))
	}
}

// printWhenReady prints the "ready" line that scripts wait for, once every Function is Ready or has failed.
func printWhenReady(ctx context.Context, c client.Reader, address net.Addr, kubeconfig string, out io.Writer) error {
	startTime := time.Now()
	var functions v1alpha2.FunctionList
	err := wait.PollUntilContextCancel(ctx, time.Second/20, true, func(ctx context.Context) (bool, error) {
		serverless, err := placement.GetServerless(ctx, c, v1alpha1.DefaultName)
		if err == nil {
			err = c.List(ctx, &functions)
		}
		if err != nil {
			return false, err
		}
		doneWaiting := !slices.ContainsFunc(functions.Items, isPending) || time.Since(startTime) > startupTimeout
		return serverless.Status.ObservedGeneration > 0 && doneWaiting, nil
	})
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "ready on http://%s; Ctrl-C stops it\n  export KUBECONFIG=%s\n", address, kubeconfig)
	for _, fn := range functions.Items {
		if !apimeta.IsStatusConditionTrue(fn.Status.Conditions, v1alpha2.ConditionReady) {
			continue
		}
		if http := fn.Spec.HTTP; http == nil || http.Auth != nil && http.Auth.Type == v1alpha2.AuthNone {
			fmt.Fprintf(&text, "  curl %s\n", fn.Status.URL)
		} else {
			fmt.Fprintf(&text, "  polyfn invoke -n %s %s\n", fn.Namespace, fn.Name)
		}
	}
	_, err = io.WriteString(out, text.String())
	return err
}

func isPending(fn v1alpha2.Function) bool {
	readyCondition := apimeta.FindStatusCondition(fn.Status.Conditions, v1alpha2.ConditionReady)
	return readyCondition == nil || readyCondition.Status == metav1.ConditionUnknown || readyCondition.ObservedGeneration != fn.Generation
}
