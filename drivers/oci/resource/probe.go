package resource

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	maxProbeResponseBytes = 8 << 10
	// loadFailureRetryInterval is the delay before a function whose handler failed to load is probed again. It is long
	// because each probe is billed and a load failure is rarely transient.
	loadFailureRetryInterval = maxRetryDelay
)

// loadError is a probe response which indicates that the function cannot serve requests.
type loadError string

func (f loadError) Error() string { return string(f) }

// prober invokes each generation of a revision's FunctionsFunction once to verify that its handler loads. It is a
// separate controller because a cold start can take minutes.
type prober struct {
	*accountProvider
	client    client.Client
	apiReader client.Reader
}

func (p *prober) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var fn v1beta1.FunctionsFunction
	if err := p.apiReader.Get(ctx, request.NamespacedName, &fn); err != nil {
		if apierrors.IsNotFound(err) {
			p.deleteState(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	lastProbe := fn.LastProbe()
	hasLoadedBefore := lastProbe != nil && lastProbe.Failure == ""
	if !IsReady(&fn) || hasLoadedBefore && lastProbe.ObservedGeneration == fn.Generation {
		return reconcile.Result{}, nil
	}

	resultErr := p.runWithAccount(ctx, &fn, func(account *cloud.Account, _ string) error { return probeFunction(ctx, account, &fn) })
	var result reconcile.Result
	_, isLoadFailure := errors.AsType[loadError](resultErr)
	switch {
	case resultErr == nil:
		p.backoff.Forget(request.NamespacedName)
	case isLoadFailure:
		result.RequeueAfter = loadFailureRetryInterval
	case errors.Is(resultErr, errQueued):
		return reconcile.Result{RequeueAfter: maxRetryDelay}, nil
	default:
		result.RequeueAfter = p.backoff.When(request.NamespacedName)
		// Throttling, or a probe that cannot reach a previously loaded function, must not remove the function from
		// routing.
		if cloud.IsThrottled(resultErr) || hasLoadedBefore && cloud.GetStatusCode(resultErr) != http.StatusBadGateway {
			return result, nil
		}
	}
	return result, p.recordResult(ctx, &fn, resultErr)
}

func (p *prober) recordResult(ctx context.Context, fn *v1beta1.FunctionsFunction, resultErr error) error {
	storedFunction := fn.DeepCopy()
	fn.Status.Probe = &v1beta1.Probe{ObservedGeneration: fn.Generation, OCID: fn.Status.Lifecycle.OCID}
	if resultErr != nil {
		fn.Status.Probe.Failure = resultErr.Error()
	}
	return client.IgnoreNotFound(p.client.Status().Patch(ctx, fn, client.MergeFrom(storedFunction)))
}

func probeFunction(ctx context.Context, account *cloud.Account, fn *v1beta1.FunctionsFunction) error {
	ctx, cancel := context.WithTimeout(ctx, cloud.MaxTimeout+time.Minute)
	defer cancel()
	url := cloud.InvokeURL(fn.Status.InvokeEndpoint, string(fn.Status.Lifecycle.OCID))
	response, err := account.Invoke(ctx, url, http.Header{shimenv.FnProbeHeader: {"1"}}, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProbeResponseBytes))
	switch status := response.Header.Get(shimenv.FnStatusHeader); {
	case err != nil || status == "204":
		return err
	case status == "500":
		return loadError("the handler did not load: " + strings.ToValidUTF8(strings.TrimSpace(string(body)), ""))
	default:
		return loadError("the probe response is not from the shim: OCI may have dropped the headers that carry requests and responses")
	}
}
