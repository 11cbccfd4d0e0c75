package main

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/cmd/polyfn/registrations"
	"github.com/polyfn/polyfn/core/cli"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

func addAuthorCommands(root *cobra.Command, version, commit string) {
	cli.AddCommands(root, cli.Options{
		Version: version,
		Commit:  commit,
		Drivers: registrations.ListInfos(),
		Scheme:  func() *runtime.Scheme { return scheme.New(registrations.AddToScheme) },
	})
}
