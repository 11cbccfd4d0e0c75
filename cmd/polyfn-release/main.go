// Command polyfn-release builds Polyfn's image, Helm chart and release artifacts, for `make image` and `make release`.
package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/cmd/polyfn-release/internal/chart"
	"github.com/polyfn/polyfn/cmd/polyfn-release/internal/dist"
)

func main() {
	root := &cobra.Command{Use: "polyfn-release", Short: "Build Polyfn's release artifacts", SilenceUsage: true}
	root.AddCommand(newImageCommand(), newChartCommand(), newDistCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func newChartCommand() *cobra.Command {
	command := &cobra.Command{Use: "chart DIR", Short: "Write the Helm chart to a directory", Args: cobra.ExactArgs(1)}
	version := command.Flags().String("version", "v0.0.0-dev", "Polyfn's version")
	image := command.Flags().String("image", "", "default of the value image")
	command.RunE = func(_ *cobra.Command, args []string) error {
		helmChart, err := chart.Generate(*version, *image)
		if err != nil {
			return err
		}
		return helmChart.WriteDirectory(args[0])
	}
	return command
}

func newDistCommand() *cobra.Command {
	command := &cobra.Command{Use: "dist DIR", Short: "Write all artifacts of a release to a directory", Args: cobra.ExactArgs(1)}
	options := dist.Options{BinaryDirectory: "bin", LicenseFile: "LICENSE"}
	flags := command.Flags()
	flags.StringVar(&options.Version, "version", "", "Polyfn's version")
	flags.StringVar(&options.Image, "image", "", "image name in the artifacts (default localhost/polyfn:VERSION)")
	platforms := flags.String("platforms", strings.Join(dist.SupportedPlatforms, " "), "OS/ARCHITECTURE pairs, separated by spaces or commas")
	ldflags := flags.String("ldflags", "", "additional linker flags")
	command.RunE = func(_ *cobra.Command, args []string) error {
		options.Platforms = strings.Fields(strings.ReplaceAll(*platforms, ",", " "))
		if err := dist.CompileBinaries(command.Context(), options, *ldflags); err != nil {
			return err
		}
		return dist.WriteArtifacts(options, args[0])
	}
	return command
}
