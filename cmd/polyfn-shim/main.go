// Command polyfn-shim is the entrypoint (PID 1) of a function's container.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // Public root certificates, for images that have none.

	"github.com/polyfn/polyfn/core/shim"
)

func main() {
	os.Exit(shim.Main())
}
