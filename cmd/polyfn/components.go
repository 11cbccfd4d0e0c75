package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	operator "github.com/polyfn/polyfn/api/operator/v1alpha1"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/cmd/polyfn/registrations"
	"github.com/polyfn/polyfn/core/controller/autoscale"
	"github.com/polyfn/polyfn/core/controller/envconfig"
	"github.com/polyfn/polyfn/core/controller/function"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/core/controller/serverless"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/enqueue"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/logging"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/revisionstore"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/protocol/control"
	"github.com/polyfn/polyfn/drivers/setup"
)

// components holds the dependencies that the controller uses both in a cluster and under polyfn dev.
type components struct {
	manager    manager.Manager
	identity   identity.Identity
	writer     *apply.Writer
	revisions  *revisionstore.Store
	enqueuer   *enqueue.Enqueuer
	references *refcache.Cache
	// reader reads the objects that a Function references, and enqueues the Function when one of them changes.
	reader        *refcache.Reader
	controlServer *gatewaysync.Server
}

func newComponents(ctx context.Context, config *rest.Config, logger *logging.Logger, options manager.Options) (*components, error) {
	log.SetLogger(logger.Logger)
	klog.SetLogger(logger.Logger)
	config.QPS = -1 // API Priority and Fairness replaces client-side rate limiting.
	options.Scheme = scheme.New(registrations.AddToScheme, apiextensionsv1.AddToScheme)
	options.NewCache = apply.NewCache
	options.Cache = apply.CacheOptions(listUnfilteredKinds()...)
	options.Controller.CacheSyncTimeout = 10 * time.Minute
	mgr, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	uncachedClient, err := client.New(config, client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	c := &components{
		manager:    mgr,
		writer:     apply.NewWriter(mgr.GetClient(), mgr.GetAPIReader()),
		enqueuer:   &enqueue.Enqueuer{},
		references: refcache.NewCache(uncachedClient, metadataClient),
	}
	c.revisions = revisionstore.New(mgr.GetClient(), c.writer)
	c.reader = c.references.NewReader(c.enqueuer.Enqueue)
	if c.identity, err = identity.Ensure(ctx, uncachedClient); err != nil {
		return nil, err
	}
	return c, errors.Join(mgr.Add(c.references), logger.WatchSettings(ctx, mgr.GetCache()))
}

// addControlServer creates the control server. If address is empty, only a gateway in this process can connect.
func (c *components) addControlServer(address string, listGateways gatewaysync.GatewayLister) error {
	c.controlServer = gatewaysync.NewServer(gatewaysync.ServerOptions{
		Address: address, Key: c.identity.DeriveKey(control.KeyPurpose), ListGateways: listGateways, Enqueue: c.enqueuer.Enqueue, Log: log.Log.WithName("fleet"),
	})
	return c.manager.Add(c.controlServer)
}

// modeDependencies are the dependencies that differ between a cluster and polyfn dev.
type modeDependencies struct {
	inCluster     bool
	clusterDomain driver.ClusterDomain
	images        setup.Images
	host          setup.Host
	exposer       serverless.Exposer
	scheduler     function.Scheduler
	subscriber    function.Subscriber
}

func (c *components) addReconcilers(ctx context.Context, deps modeDependencies) error {
	backends, dependents, err := c.newBackends(ctx, deps)
	if err != nil {
		return err
	}
	publisher, err := route.NewPublisher(c.manager, route.Options{
		Identity: c.identity, Secrets: c.reader, Gateways: c.controlServer, Enqueue: c.enqueuer.Enqueue, Loopback: !deps.inCluster, ClusterDomain: deps.clusterDomain,
	})
	if err != nil {
		return err
	}
	autoscaler := autoscale.New(c.controlServer, c.enqueuer.Enqueue)
	kinds := []client.Object{&routing.FunctionRoute{}, &corev1.Secret{}}
	if deps.inCluster {
		kinds = append(kinds, &corev1.Service{}, &batchv1.CronJob{}, &batchv1.Job{})
	}
	var driverInfos []driver.Info
	for _, backend := range backends {
		driverInfos = append(driverInfos, backend.Info)
	}
	return errors.Join(
		c.manager.Add(autoscaler),
		serverless.Setup(ctx, c.manager, serverless.Options{
			Drivers: driverInfos, Exposer: deps.exposer, References: c.references, InCluster: deps.inCluster, Dependents: dependents, ClusterDomain: deps.clusterDomain,
		}),
		function.Setup(c.manager, function.Options{
			Backends:      backends,
			Revisions:     c.revisions,
			EnvReader:     envconfig.NewReader(c.reader, c.identity.DeriveKey("values")),
			Publisher:     publisher,
			Gateways:      c.controlServer,
			Autoscaler:    autoscaler,
			Scheduler:     deps.scheduler,
			Subscriber:    deps.subscriber,
			Enqueuer:      c.enqueuer,
			Kinds:         kinds,
			StateCleaners: []driver.StateCleaner{c.reader},
		}),
	)
}

// newBackends creates the drivers for the mode that deps.inCluster selects, and returns them with their dependent kinds.
func (c *components) newBackends(ctx context.Context, deps modeDependencies) (backends []function.Backend, dependents []driver.Dependent, err error) {
	env := setup.Environment{
		Manager: c.manager, Identity: c.identity, Writer: c.writer, References: c.references, Reader: c.reader,
		Enqueue: c.enqueuer.Enqueue, Gateways: c.controlServer, Images: deps.images, Host: deps.host,
	}
	for _, registration := range registrations.List() {
		if registration.IsDevOnly == deps.inCluster {
			continue
		}
		backend := function.Backend{Info: registration.Info}
		if backend.Driver, backend.Packager, err = registration.New(ctx, env); err != nil {
			return nil, nil, fmt.Errorf("create the %s driver: %w", registration.Name, err)
		}
		backends = append(backends, backend)
		dependents = append(dependents, registration.Dependents...)
	}
	return backends, dependents, nil
}

// listUnfilteredKinds returns the kinds for which the cache stores all objects, including unmanaged ones.
func listUnfilteredKinds() []client.Object {
	kinds := []client.Object{
		&v1alpha2.Function{}, &operator.Serverless{}, &routing.FunctionRoute{},
		&corev1.Namespace{}, &networkingv1.NetworkPolicy{}, &apiextensionsv1.CustomResourceDefinition{},
	}
	for _, registration := range registrations.List() {
		for _, dependent := range registration.Dependents {
			kinds = append(kinds, dependent.Kind)
		}
	}
	return kinds
}
