package build

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/identity"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete

// DefaultRegistryAddress is the in-cluster address of the internal registry.
const DefaultRegistryAddress = "polyfn-registry." + meta.SystemNamespace + ".svc:5000"

// responseTimeout limits the wait for a registry's response headers.
const responseTimeout = 2 * time.Minute

// These constants limit the size of a cached manifest or config. The config of a buildpacks builder has large labels.
const maxOperatorMetadataBytes, maxAuthorMetadataBytes = 4 << 20, 128 << 10

// Writer writes the objects that belong to a Function.
type Writer interface {
	Ensure(ctx context.Context, obj client.Object) error
}

// Options configure a Service.
type Options struct {
	// Image is Polyfn's own image, which runs the steps of tasks.
	Image string
	// ShimDir contains <architecture>/polyfn-shim.
	ShimDir  string
	Identity identity.Identity
	Reader   buildinput.Reader
	Writer   Writer
	// Builder runs tasks, except for the packagers that WithBuilder returns.
	Builder runner.Builder
	Enqueue driver.EnqueueFunc
	// ListArtifacts returns the artifact of every revision, by namespace. Tags that no artifact uses are pruned.
	ListArtifacts func(context.Context) (map[string][]driver.Artifact, error)
	Metrics       prometheus.Registerer
	// FindWorkloadIdentity returns the controller's cloud identity for a registry host, or nil. It is optional,
	// and is called only for an external registry whose Secret has no login.
	FindWorkloadIdentity func(host string) authn.Authenticator

	// RegistryAddress defaults to DefaultRegistryAddress.
	RegistryAddress string
	// CheckInterval is how often the internal registry is checked for missing images. It defaults to 30 s, and the other
	// maintenance intervals are multiples of it.
	CheckInterval time.Duration
}

// Service is the [driver.Packager] that builds images. It assembles them from layers in process, and uses tasks to
// build the layers that need an author's credentials or run an author's code.
type Service struct {
	sources buildinput.Resolver
	options Options
	metrics *metrics
	// taskSlots limits concurrent build pods, and transferSlots concurrent image copies.
	taskSlots, transferSlots scheduler.FairSemaphore
	// internalTransport is for the internal registry, and transports for all others.
	internalTransport http.RoundTripper
	transports        transportCache
	// operatorCache and authorCache are separate, so that images named by Functions cannot evict operator-configured
	// images.
	operatorCache, authorCache *store.MetadataCache

	shims       sync.Map // Maps an architecture to a func() (shim, error).
	targets     sync.Map // Maps target.pullName to its target.
	unusedSince map[string]time.Time
}

// NewService returns a Service, which must be started.
func NewService(options Options) *Service {
	options.RegistryAddress = cmp.Or(options.RegistryAddress, DefaultRegistryAddress)
	options.CheckInterval = cmp.Or(options.CheckInterval, defaultCheckInterval)
	internalTransport := newRegistryTransport(true)
	internalTransport.Proxy = nil
	return &Service{
		sources: buildinput.NewResolver(options.Reader, options.Enqueue), options: options, metrics: newMetrics(options.Metrics),
		internalTransport: internalTransport, transports: newTransportCache(),
		operatorCache: store.NewMetadataCache(maxOperatorMetadataBytes), authorCache: store.NewMetadataCache(maxAuthorMetadataBytes),
	}
}

// ResolveSource implements [driver.Packager].
func (s *Service) ResolveSource(ctx context.Context, p driver.Placement, t driver.Template, lastOrigin driver.Origin) (driver.Origin, error) {
	return s.WithBuilder(s.options.Builder).ResolveSource(ctx, p, t, lastOrigin)
}

// Package implements [driver.Packager] for a backend whose pods run in this cluster.
func (s *Service) Package(ctx context.Context, p driver.Placement, t driver.Template, recordedArtifact driver.Artifact) (driver.Artifact, error) {
	return s.WithBuilder(s.options.Builder).Package(ctx, p, t, recordedArtifact)
}

// DeleteState cancels the builds of a deleted Function and discards its state.
func (s *Service) DeleteState(function types.NamespacedName) { s.sources.DeleteState(function) }

// WithBuilder returns the packager for a backend that has its own builder. All packagers of a Service share their
// build results.
func (s *Service) WithBuilder(builder runner.Builder) driver.Packager {
	return packager{Service: s, builder: builder, pulledByNodes: true}
}

// ForHostedBackend returns the packager for a backend outside the cluster, which pulls with its own credentials. No
// credential of the external registry is written to a Function's namespace.
func (s *Service) ForHostedBackend(defaultArchitecture string) driver.Packager {
	return packager{Service: s, builder: s.options.Builder, hostedArchitecture: defaultArchitecture}
}

// OpenLayer returns a layer of an artifact that Package has returned, as a tar.gz.
func (s *Service) OpenLayer(ctx context.Context, namespace string, _ driver.Settings, a driver.Artifact, digest string) (io.ReadCloser, error) {
	entry, _ := s.targets.Load(getRepositoryName(a))
	repository, found := entry.(target)
	if !found || path.Base(repository.pullName) != namespace {
		return nil, fmt.Errorf("image %s does not belong to namespace %s", a.Image, namespace)
	}
	return repository.OpenLayer(ctx, digest)
}

func getRepositoryName(a driver.Artifact) string {
	repository, _, _ := strings.Cut(a.Image, "@")
	return repository
}
