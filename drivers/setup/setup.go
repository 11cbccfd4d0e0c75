// Package setup defines the dependencies that the controller passes to a driver's constructor.
package setup

import (
	"context"
	"io"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/platform/toolchain"
	"github.com/polyfn/polyfn/core/protocol/control"
)

// Registration is the value that each driver exports.
type Registration = driver.Registration[Environment]

// Environment holds the dependencies of a driver.
type Environment struct {
	// Manager provides the clients and runs the driver's controllers. Its cache holds only managed objects.
	Manager  manager.Manager
	Identity identity.Identity
	Writer   *apply.Writer
	// References caches the objects that users reference by name, such as Secrets.
	References *refcache.Cache
	// Reader reads References on behalf of a Function, and enqueues the Function when the object changes.
	Reader   *refcache.Reader
	Enqueue  driver.EnqueueFunc
	Gateways Gateways

	// Images is set only when the controller runs in a cluster.
	Images Images
	// Host is set only when the controller runs in `polyfn dev`.
	Host Host
}

// Gateways is the subset of the control server's methods that a driver uses.
type Gateways interface {
	// SetExtraEndpoints replaces the addresses that serve a revision in addition to its ready pods.
	SetExtraEndpoints(key control.RevisionKey, addresses []string)
	// OnPodReady registers a callback for readiness notifications.
	OnPodReady(func(control.ReadyNotification))
}

// Images builds container images. As a Packager it runs builds as Jobs, for pods in the cluster.
type Images interface {
	driver.Packager
	// WithBuilder returns a Packager that runs builds with builder.
	WithBuilder(builder runner.Builder) driver.Packager
	// ForHostedBackend returns a Packager for a backend outside the cluster that pulls with its own credentials.
	ForHostedBackend(defaultArchitecture string) driver.Packager
	// OpenLayer returns the layer of artifact a that digest identifies, as a tar.gz stream.
	OpenLayer(ctx context.Context, namespace string, s driver.Settings, a driver.Artifact, digest string) (io.ReadCloser, error)
}

// Host holds the dependencies for running Functions on the developer's machine.
type Host struct {
	// Packager builds a source into Artifact.Dir.
	Packager driver.Packager
	// ShimCommand is the command line that starts the shim.
	ShimCommand []string
	// FindInterpreter returns the interpreter for a runtime. It may block.
	FindInterpreter func(context.Context, v1alpha2.Runtime) (toolchain.Interpreter, error)
	// LogDir is the directory for the Functions' log files.
	LogDir string
	// Output receives the Functions' log lines for display in the terminal.
	Output io.Writer
}
