package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	buildhost "github.com/polyfn/polyfn/core/build/host"
	"github.com/polyfn/polyfn/core/cli/dev"
	"github.com/polyfn/polyfn/core/controller/exposure"
	"github.com/polyfn/polyfn/core/controller/gatewaysync"
	"github.com/polyfn/polyfn/core/controller/trigger"
	"github.com/polyfn/polyfn/core/gateway"
	"github.com/polyfn/polyfn/core/kube/logging"
	"github.com/polyfn/polyfn/core/platform/toolchain"
	"github.com/polyfn/polyfn/drivers/setup"
)

func newDevCommand() *cobra.Command {
	options := dev.Options{Out: os.Stdout}
	command := &cobra.Command{
		Use:   "dev [FILE|DIRECTORY...]",
		Short: "Run Functions on this machine, with no cluster",
		Long: `Run Functions on this machine, with no cluster.

It starts a real etcd and kube-apiserver, the controller and the gateway, all on loopback. It applies
the given manifests, source files and directories, and applies them again when they are saved.`,
		Example: `  polyfn dev hello/
  polyfn dev --listen 127.0.0.1:9000 functions.yaml`,
		RunE: func(command *cobra.Command, paths []string) error {
			options.Paths = paths
			options.NewManager = func(ctx context.Context, env dev.Environment) (manager.Manager, error) {
				return newDevManager(ctx, env, options.Out)
			}
			return dev.Run(command.Context(), options)
		},
	}
	command.Flags().StringVar(&options.Dir, "dir", ".polyfn", "the directory for state, logs and the kubeconfig")
	command.Flags().StringVar(&options.Listen, "listen", "127.0.0.1:8080", "the loopback address on which Functions are served")
	return command
}

func newDevManager(ctx context.Context, env dev.Environment, out io.Writer) (manager.Manager, error) {
	const gatewayName = "dev"
	c, err := newComponents(ctx, env.Config, logging.New(env.Log, logging.Controller, logging.Console), manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return nil, err
	}
	if err := c.addControlServer("", gatewaysync.NewStaticLister(gatewayName)); err != nil {
		return nil, err
	}
	host, err := newHost(c, env.Dir, out)
	if err != nil {
		return nil, err
	}
	return c.manager, errors.Join(
		c.addReconcilers(ctx, modeDependencies{
			host:       host,
			scheduler:  trigger.Inactive{},
			subscriber: trigger.Inactive{},
			exposer:    exposure.Loopback{URL: "http://" + env.Listener.Addr().String()},
		}),
		c.manager.Add(gateway.New(gateway.Options{
			Name:          gatewayName,
			Namespace:     meta.SystemNamespace,
			Cache:         c.manager.GetCache(),
			CredentialKey: c.identity.DeriveKey(routing.CredentialKeyPurpose),
			Controller:    c.controlServer.DialLocal,
			Loopback:      env.Listener,
			GracePeriod:   2 * time.Second,
			Log:           log.Log.WithName("gateway"),
		})),
	)
}

func newHost(c *components, dir string, out io.Writer) (setup.Host, error) {
	executablePath, err := os.Executable()
	if err != nil {
		return setup.Host{}, err
	}
	var interpreters toolchain.Interpreters
	packager := buildhost.New(buildhost.Options{
		Dir: filepath.Join(dir, "builds"), Reader: c.reader, Enqueue: c.enqueuer.Enqueue,
		Interpreter: func(ctx context.Context, runtime v1alpha2.Runtime) (string, error) {
			interpreter, err := interpreters.Find(ctx, runtime)
			return interpreter.Path, err
		},
	})
	return setup.Host{
		Packager:        packager,
		ShimCommand:     []string{executablePath, shimCommand},
		FindInterpreter: interpreters.Find,
		LogDir:          filepath.Join(dir, "logs"),
		Output:          out,
	}, c.manager.Add(packager)
}
