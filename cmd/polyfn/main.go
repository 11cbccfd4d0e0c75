// Polyfn runs Functions on Kubernetes. This binary contains the CLI, the controller, the
// gateway and the steps of a build.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // Public root certificates, for images that have none.

	"github.com/polyfn/polyfn/cmd/polyfn/internal/initgc"
	"github.com/polyfn/polyfn/core/cli"
	"github.com/polyfn/polyfn/core/shim"
)

// shimCommand is the subcommand that runs the shim. It bypasses cobra, because the shim installs its own signal
// handlers.
const shimCommand = "shim"

func main() {
	initgc.Restore()
	if len(os.Args) > 1 && os.Args[1] == shimCommand {
		os.Exit(shim.Main())
	}
	os.Exit(runCLI())
}

func runCLI() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal terminates the process immediately.
	return cli.Execute(ctx, newRootCommand(), os.Args)
}
