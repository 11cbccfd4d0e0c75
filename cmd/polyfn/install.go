package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/cli"
	polyfn "github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

func newInstallCommand() *cobra.Command {
	var options install.Options
	var caBundleFile string
	var dryRun, listImages, shouldWait, shouldProbe bool
	command := &cobra.Command{
		Use:     "install --image IMAGE",
		Short:   "Install or upgrade Polyfn on a cluster",
		Example: "  polyfn install --image registry.example.com/polyfn:v1",
		Args:    cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringVar(&options.Image, "image", "", "Polyfn's image, as pushed by make image (required)")
	flags.StringVar(&caBundleFile, "ca-bundle", "", "PEM file of certificate authorities to trust in addition to the public roots")
	flags.StringVar(&options.StorageClass, "storage-class", "", "Class of the registry's volume, if not the cluster's default")
	flags.BoolVar(&options.EphemeralRegistry, "ephemeral-registry", false, "Run the registry without a volume; images are rebuilt when its pod is replaced")
	flags.BoolVar(&options.NoRegistryProxy, "no-registry-proxy", false, "Omit the host-network DaemonSet; nodes then need an external registry or Istio")
	flags.StringVar(&options.RegistrySecret, "registry-secret", "", "Secret in polyfn-system with an external registry for the default Serverless")
	flags.BoolVar(&options.OpenShift, "openshift", false, "Omit fixed user and group ids; detected automatically except with --dry-run")
	flags.BoolVar(&dryRun, "dry-run", false, "Print the manifests without contacting a cluster")
	flags.BoolVar(&listImages, "list-images", false, "Print the images to mirror for an air-gapped cluster, without contacting a cluster")
	flags.BoolVar(&shouldWait, "wait", true, "Wait until all components are available")
	flags.BoolVar(&shouldProbe, "probe", true, "After waiting, build and invoke a small Function in the namespace polyfn-probe")
	cobra.CheckErr(command.MarkFlagRequired("image"))
	command.MarkFlagsMutuallyExclusive("storage-class", "ephemeral-registry")
	command.MarkFlagsMutuallyExclusive("dry-run", "list-images")
	runWithInstaller := addInstallerFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		if flags.Changed("ca-bundle") {
			var err error
			if options.CABundle, err = os.ReadFile(caBundleFile); err != nil {
				return fmt.Errorf("--ca-bundle: %w", err)
			}
		}
		if listImages {
			return printImages(command.OutOrStdout(), options.Image)
		}
		if dryRun {
			return printManifests(command.OutOrStdout(), options)
		}
		return runWithInstaller(func(ctx context.Context, installer install.Installer) error {
			if err := installer.Apply(ctx, options); err != nil || !shouldWait {
				return err
			}
			if err := installer.WaitReady(ctx); err != nil || !shouldProbe {
				return err
			}
			return installer.Verify(ctx)
		})
	}
	return command
}

func newUninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Polyfn from a cluster, and keep the Functions",
		Args:  cobra.NoArgs,
	}
	shouldPurge := command.Flags().Bool("purge", false, "Also delete every Function with its cloud resources, all images, the CRDs and polyfn-system")
	runWithInstaller := addInstallerFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		return runWithInstaller(func(ctx context.Context, installer install.Installer) error {
			if *shouldPurge {
				return installer.Purge(ctx)
			}
			return installer.Uninstall(ctx)
		})
	}
	return command
}

// addInstallerFlags adds the cluster and timeout flags to command. It returns a function that calls run
// with an Installer and a context configured by those flags.
func addInstallerFlags(command *cobra.Command) func(run func(context.Context, install.Installer) error) error {
	cluster := cli.NewCluster(command)
	cobra.CheckErr(command.Flags().MarkHidden("namespace"))
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "How long to wait")
	return func(run func(context.Context, install.Installer) error) error {
		config, err := cluster.Config()
		if err != nil {
			return err
		}
		config.QPS = -1
		c, err := client.New(config, client.Options{Scheme: scheme.New()})
		if err != nil {
			return err
		}
		prober, err := polyfn.New(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		return run(ctx, install.Installer{Client: c, Prober: prober, Progress: command.ErrOrStderr()})
	}
}

func printManifests(out io.Writer, options install.Options) error {
	objects, err := install.Render(options)
	if err != nil {
		return err
	}
	return install.WriteManifests(out, objects)
}

func printImages(out io.Writer, polyfnImage string) error {
	images, err := install.ListImages(polyfnImage)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, strings.Join(images, "\n"))
	return err
}
