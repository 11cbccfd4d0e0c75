package resource

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/enqueue"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
)

const (
	minRetryDelay = 250 * time.Millisecond
	maxRetryDelay = 5 * time.Minute
)

// errQueued indicates that the limiter has no free slot. The object is enqueued when one is available.
var errQueued = errors.New("queued by the OCI concurrency limiter")

// accountProvider resolves the OCI account for each object of one controller, subject to the concurrency limit.
type accountProvider struct {
	cache    client.Reader
	accounts *cloud.Accounts
	limiters *limiterRegistry
	enqueuer *enqueue.Enqueuer
	secrets  *refcache.Reader
	backoff  workqueue.TypedRateLimiter[types.NamespacedName]
}

func newAccountProvider(cache client.Reader, options Options, limiters *limiterRegistry) *accountProvider {
	enqueuer := &enqueue.Enqueuer{}
	return &accountProvider{
		cache: cache, accounts: options.Accounts, limiters: limiters, enqueuer: enqueuer,
		secrets: options.References.NewReader(enqueuer.Enqueue),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](minRetryDelay, maxRetryDelay),
	}
}

// runWithAccount calls operation with the account of obj and the name of its Serverless, or returns errQueued.
func (a *accountProvider) runWithAccount(ctx context.Context, obj object, operation func(account *cloud.Account, serverless string) error) (err error) {
	serverless, region, err := a.resolveServerless(ctx, obj)
	if err != nil {
		return err
	}
	key, limiter := client.ObjectKeyFromObject(obj), a.limiters.getOrCreate(serverless.Name)
	if !limiter.tryAcquire(obj.GetUID(), func() { a.enqueuer.Enqueue(key) }) {
		return errQueued
	}
	defer func() { limiter.release(isRateLimited(err)) }()

	account, err := a.accounts.Open(ctx, serverless, region, func(ctx context.Context, secret types.NamespacedName) (*corev1.Secret, error) {
		return a.secrets.GetSecret(ctx, key, secret)
	})
	if err != nil {
		return err
	}
	return operation(account, serverless.Name)
}

// resolveServerless returns the Serverless and the region of obj. An empty region selects spec.oci.region. An existing
// resource keeps the Serverless and region in its status, because a lookup in another tenancy or region would report it
// as deleted.
func (a *accountProvider) resolveServerless(ctx context.Context, obj object) (serverless *v1alpha1.Serverless, region string, err error) {
	name, status := obj.ResourceSpec().ServerlessName, obj.ResourceStatus()
	if status.MayExist() {
		name, region = cmp.Or(name, status.ServerlessName), status.Region
	}
	if obj.GetDeletionTimestamp() != nil && name != "" && name == status.ServerlessName {
		// A namespace that is no longer admitted may still delete its resources.
		serverless, err = placement.GetServerless(ctx, a.cache, name)
	} else {
		serverless, err = placement.SelectServerless(ctx, a.cache, obj.GetNamespace(), name)
	}
	return serverless, region, err
}

func (a *accountProvider) deleteState(key types.NamespacedName) {
	a.secrets.DeleteState(key)
	a.backoff.Forget(key)
}
