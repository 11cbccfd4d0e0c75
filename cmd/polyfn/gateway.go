package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/cmd/polyfn/registrations"
	"github.com/polyfn/polyfn/core/gateway"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/logging"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/protocol/control"
)

type gatewayFlags struct {
	internalAddress, adminAddress, controllerAddress string
	idlePeriod, gracePeriod                          time.Duration
}

func newGatewayCommand() *cobra.Command {
	var flags gatewayFlags
	command := &cobra.Command{
		Use:    "gateway",
		Short:  "Run a gateway; the installation's Deployment runs this command",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(command *cobra.Command, _ []string) error { return runGateway(command.Context(), flags) },
	}
	flagSet := command.Flags()
	flagSet.StringVar(&flags.internalAddress, "listen", fmt.Sprintf(":%d", meta.GatewayPort), "the internal listener; public ones open on the same IP address")
	flagSet.StringVar(&flags.adminAddress, "admin", ":8081", "the listener for probes and metrics")
	flagSet.StringVar(&flags.controllerAddress, "controller", fmt.Sprintf("polyfn-controller.%s.svc:%d", meta.SystemNamespace, control.Port), "the controller's address")
	flagSet.DurationVar(&flags.idlePeriod, "quiet", 5*time.Second, "how long a stopping gateway must receive no new request before it stops listening")
	flagSet.DurationVar(&flags.gracePeriod, "grace", 5*time.Minute, "how long it then waits for in-flight requests")
	return command
}

func runGateway(ctx context.Context, flags gatewayFlags) error {
	logger := logging.New(os.Stderr, logging.Gateway, logging.JSON)
	log.SetLogger(logger.Logger)
	klog.SetLogger(logger.Logger)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // The live heap is small and every request allocates. The Go memory limit bounds the heap.
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	gatewayScheme := scheme.New()
	reader, err := client.New(restConfig, client.Options{Scheme: gatewayScheme})
	if err != nil {
		return err
	}
	informers, err := cache.New(restConfig, cache.Options{Scheme: gatewayScheme, ByObject: gateway.CacheScopes(meta.SystemNamespace)})
	if err != nil {
		return err
	}
	options, err := buildGatewayOptions(ctx, flags, reader)
	if err != nil {
		return err
	}
	options.Cache, options.Log = informers, logger.Logger
	if err := logger.WatchSettings(ctx, informers); err != nil {
		return err
	}
	adminListener, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.adminAddress)
	if err != nil {
		return err
	}
	return serveGateway(ctx, gateway.New(options), informers, adminListener)
}

func buildGatewayOptions(ctx context.Context, flags gatewayFlags, reader client.Reader) (gateway.Options, error) {
	installationIdentity, err := identity.WaitForSecret(ctx, reader)
	if err != nil {
		return gateway.Options{}, err
	}
	dialController, err := control.NewDialer(flags.controllerAddress, installationIdentity.DeriveKey(control.KeyPurpose))
	if err != nil {
		return gateway.Options{}, err
	}
	internalListener, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.internalAddress)
	return gateway.Options{
		Name:          os.Getenv("POD_NAME"),
		Namespace:     meta.SystemNamespace,
		CredentialKey: installationIdentity.DeriveKey(routing.CredentialKeyPurpose),
		Controller:    dialController,
		Internal:      internalListener,
		Transports:    newTransports(reader),
		IdlePeriod:    flags.idlePeriod,
		GracePeriod:   flags.gracePeriod,
	}, err
}

// serveGateway runs the informers and the admin server until the gateway has drained.
func serveGateway(ctx context.Context, g *gateway.Gateway, informers cache.Cache, adminListener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{g.Metrics(), prometheus.DefaultGatherer}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !g.Ready() {
			http.Error(w, "the routes are not loaded", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}

	watchCtx, cancelWatches := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelWatches()
	group, serveCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return informers.Start(watchCtx) })
	group.Go(func() error {
		if err := server.Serve(adminListener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer cancelWatches()
		return errors.Join(g.Start(serveCtx), server.Close())
	})
	return group.Wait()
}

// newTransports returns the drivers' transports, keyed by driver name.
func newTransports(reader client.Reader) map[string]gateway.Transport {
	transports := map[string]gateway.Transport{}
	for _, registration := range registrations.List() {
		if registration.NewTransport != nil {
			transports[registration.Name] = registration.NewTransport(reader)
		}
	}
	return transports
}
