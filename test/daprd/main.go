// Command daprd is the Dapr sidecar with only the components that the tests use; the full set nearly doubles the
// number of packages to compile. `make daprd` copies Dapr's app package into app/, without the import that registers
// all components.
package main

import (
	"github.com/dapr/components-contrib/nameresolution/kubernetes"
	topics "github.com/dapr/components-contrib/pubsub/in-memory"
	"github.com/dapr/components-contrib/secretstores/local/file"
	store "github.com/dapr/components-contrib/state/in-memory"
	"github.com/dapr/dapr/pkg/components/nameresolution"
	"github.com/dapr/dapr/pkg/components/pubsub"
	"github.com/dapr/dapr/pkg/components/secretstores"
	"github.com/dapr/dapr/pkg/components/state"

	"github.com/polyfn/polyfn/test/daprd/app"
)

func main() {
	nameresolution.DefaultRegistry.RegisterComponent(kubernetes.NewResolver, "kubernetes")
	pubsub.DefaultRegistry.RegisterComponent(topics.New, "in-memory")
	secretstores.DefaultRegistry.RegisterComponent(file.NewLocalSecretStore, "local.file")
	state.DefaultRegistry.RegisterComponent(store.NewInMemoryStateStore, "in-memory")
	app.Run()
}
