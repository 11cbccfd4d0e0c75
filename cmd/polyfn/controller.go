package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/network"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/build/cloudauth"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/controller/exposure"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/controller/trigger"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/logging"
	"github.com/polyfn/polyfn/core/protocol/control"
)

type controllerFlags struct {
	image, shimDir, registryAddress              string
	controlAddress, metricsAddress, probeAddress string
}

func newControllerCommand() *cobra.Command {
	var flags controllerFlags
	command := &cobra.Command{
		Use:    "controller",
		Short:  "Run the controller; the installation's Deployment runs this command",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(command *cobra.Command, _ []string) error { return runController(command.Context(), flags) },
	}
	command.Flags().StringVar(&flags.image, "image", "", "this program's own image, which runs builds and schedules")
	command.Flags().StringVar(&flags.shimDir, "shim-dir", "/shim", "the directory with a shim for each architecture")
	command.Flags().StringVar(&flags.registryAddress, "registry", build.DefaultRegistryAddress, "the internal registry's address")
	command.Flags().StringVar(&flags.controlAddress, "fleet", fmt.Sprintf(":%d", control.Port), "the listener for gateways")
	command.Flags().StringVar(&flags.metricsAddress, "metrics", ":8080", "the listener for metrics")
	command.Flags().StringVar(&flags.probeAddress, "probes", ":8081", "the listener for probes")
	cobra.CheckErr(command.MarkFlagRequired("image"))
	return command
}

func runController(ctx context.Context, flags controllerFlags) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	c, err := newComponents(ctx, restConfig, logging.New(os.Stderr, logging.Controller, logging.JSON), manager.Options{
		Metrics:                       metricsserver.Options{BindAddress: flags.metricsAddress},
		HealthProbeBindAddress:        flags.probeAddress,
		LeaderElection:                true,
		LeaderElectionID:              "polyfn-controller",
		LeaderElectionNamespace:       meta.SystemNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	mgr := c.manager
	gatewayService := types.NamespacedName{Namespace: meta.SystemNamespace, Name: meta.GatewayName}
	if err := c.addControlServer(flags.controlAddress, gatewaysync.NewServiceLister(mgr.GetClient(), gatewayService)); err != nil {
		return err
	}
	deps := modeDependencies{inCluster: true, scheduler: trigger.NewScheduler(mgr.GetClient(), mgr.GetAPIReader(), flags.image)}
	deps.clusterDomain = driver.ClusterDomain(network.GetClusterDomainName()) // Parsed from the search list in /etc/resolv.conf.
	if deps.subscriber, err = trigger.NewSubscriber(mgr, deps.clusterDomain); err != nil {
		return err
	}
	if deps.exposer, err = exposure.NewExposer(mgr, deps.clusterDomain); err != nil {
		return err
	}
	imageService := newImageService(c, flags)
	if err := mgr.Add(imageService); err != nil {
		return err
	}
	deps.images = imageService
	if err := errors.Join(c.addReconcilers(ctx, deps), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newImageService(c *components, flags controllerFlags) *build.Service {
	return build.NewService(build.Options{
		Image:         flags.image,
		ShimDir:       flags.shimDir,
		Identity:      c.identity,
		Reader:        c.reader,
		Writer:        c.writer,
		Builder:       runner.NewJobBuilder(c.manager.GetClient(), c.writer),
		Enqueue:       c.enqueuer.Enqueue,
		ListArtifacts: c.revisions.ListArtifacts,
		Metrics:       metrics.Registry,

		RegistryAddress:      flags.registryAddress,
		FindWorkloadIdentity: new(cloudauth.Provider).FindAuthenticator,
	})
}
