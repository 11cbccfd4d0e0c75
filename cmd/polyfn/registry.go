package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/kube/identity"
)

func newRegistryCommand() *cobra.Command {
	options := registry.Options{MinFreeBytes: 32 << 20, SweepInterval: time.Minute}
	var identityDir, address string
	command := &cobra.Command{
		Use:    "registry",
		Short:  "Run the internal registry; the installation's Deployment runs this command",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			data, err := step.ReadMount(identityDir)
			if err != nil {
				return err
			}
			if options.Identity, err = identity.FromData(data); err != nil {
				return err
			}
			return runRegistry(command.Context(), address, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Dir, "dir", "/var/lib/registry", "the directory that holds the images")
	flags.Int64Var(&options.CapacityBytes, "capacity-bytes", 0, "the size limit of --dir, if it is below the file system's")
	flags.StringVar(&identityDir, "identity-dir", "/etc/polyfn/identity", "where the Secret "+identity.SecretName+" is mounted")
	flags.StringVar(&address, "listen", ":5000", "the address to serve on")
	return command
}

func runRegistry(ctx context.Context, address string, options registry.Options) error {
	registry.LogErrorsOnly()
	handler, err := registry.New(ctx, options)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return serveRegistryAPI(ctx, handler, listener)
}

func newRegistryProxyCommand() *cobra.Command {
	var upstreamAddress string
	var port int
	command := &cobra.Command{
		Use:    "registry-proxy",
		Short:  "Forward a node's image pulls to the internal registry; the installation's DaemonSet runs this command",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			listeners, err := registry.ListenLoopback(command.Context(), port)
			if err != nil {
				return err
			}
			return serveRegistryAPI(command.Context(), registry.NewProxy(upstreamAddress), listeners...)
		},
	}
	command.Flags().StringVar(&upstreamAddress, "upstream", "polyfn-registry.polyfn-system.svc:5000", "the internal registry's address")
	command.Flags().IntVar(&port, "port", meta.RegistryProxyPort, "the loopback port to listen on")
	return command
}

// serveRegistryAPI serves handler on all listeners until ctx is canceled or a listener fails.
func serveRegistryAPI(ctx context.Context, handler http.Handler, listeners ...net.Listener) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	serveErrors := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { serveErrors <- server.Serve(listener) }()
	}
	select {
	case err := <-serveErrors:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx)) // The pod's termination grace period is the timeout.
	}
}
