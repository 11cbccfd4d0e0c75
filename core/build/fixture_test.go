package build_test

import (
	"cmp"
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	ggcrregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/build"
	"github.com/polyfn/polyfn/core/build/layer"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/build/store"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/identity"
	"github.com/polyfn/polyfn/core/model/registryauth"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/buildtest"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestMain(m *testing.M) {
	registry.LogErrorsOnly()
	m.Run()
}

// serviceFixture extends buildtest.Fixture with the internal registry and an upstream registry for base images. It
// implements runner.Builder by running a task's steps as local processes; the conformance suite runs them as pods.
type serviceFixture struct {
	*buildtest.Fixture
	options build.Options
	// upstreamAddress is the address of the registry that serves base images.
	upstreamAddress       string
	upstreamDownloadCount atomic.Int32
	storageDir            string
	registryDown          atomic.Bool

	mu                sync.Mutex
	tasks             []runner.Task
	recordedArtifacts []driver.Artifact
}

func newServiceFixture(t *testing.T) *serviceFixture {
	t.Helper()
	f := &serviceFixture{Fixture: buildtest.NewFixture(t), storageDir: t.TempDir()}
	f.options = build.Options{Image: "polyfn", ShimDir: t.TempDir(), Identity: identity.New(), Reader: f.Objects, Writer: f, Builder: f, ListArtifacts: f.listArtifacts}
	f.options.Enqueue = func(types.NamespacedName) {}
	f.setShim("first")

	internalRegistry, err := registry.New(t.Context(), registry.Options{Dir: f.storageDir, Identity: f.options.Identity, SweepInterval: time.Hour})
	require.NoError(t, err)
	f.options.RegistryAddress = f.startServer(func(w http.ResponseWriter, r *http.Request) {
		if f.registryDown.Load() {
			panic(http.ErrAbortHandler)
		}
		internalRegistry.ServeHTTP(w, r)
	})
	upstreamRegistry := newExternalRegistry()
	f.upstreamAddress = f.startServer(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			f.upstreamDownloadCount.Add(1)
		}
		upstreamRegistry.ServeHTTP(w, r)
	})
	base := v1alpha1.RuntimeImages{Image: f.pushBase("base:1", runtime.GOARCH), BuildImage: "compilers"}
	f.Placement.Settings.Images = map[v1alpha2.Runtime]v1alpha1.RuntimeImages{v1alpha2.NodeJS26: base, v1alpha2.Python312: base}
	f.Placement.Settings.Registry.PullAddress = "localhost:32137"
	f.Placement.Settings.NodeArchitectures = []string{runtime.GOARCH}
	return f
}

func newExternalRegistry() http.Handler {
	return ggcrregistry.New(ggcrregistry.Logger(log.New(io.Discard, "", 0)))
}

func (f *serviceFixture) startServer(handler http.HandlerFunc) string {
	return strings.TrimPrefix(mirror.Serve(f.T, buildtest.LoopbackHost, handler), "http://")
}

func (f *serviceFixture) setShim(content string) {
	for _, architecture := range []string{"amd64", "arm64"} {
		require.NoError(f, os.MkdirAll(filepath.Join(f.options.ShimDir, architecture), 0o700))
		require.NoError(f, os.WriteFile(filepath.Join(f.options.ShimDir, architecture, "polyfn-shim"), []byte(content), 0o700))
	}
}

// pushBase pushes a random image for architecture to tag in the upstream registry, and returns its reference.
func (f *serviceFixture) pushBase(tag, architecture string) string {
	image, err := random.Image(64, 2)
	require.NoError(f, err)
	config, err := image.ConfigFile()
	require.NoError(f, err)
	config.OS, config.Architecture, config.Config = "linux", architecture, v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"node"}}
	image, err = mutate.ConfigFile(image, config)
	require.NoError(f, err)
	reference, err := name.NewTag(f.upstreamAddress + "/" + tag)
	require.NoError(f, err)
	require.NoError(f, remote.Write(reference, image))
	return reference.String()
}

// startService starts a Service with no in-memory state, as after a controller restart.
func (f *serviceFixture) startService() *build.Service {
	service := build.NewService(f.options)
	f.StartPackager(service)
	return service
}

func (f *serviceFixture) newRepository(namespace string) store.Repository {
	login := registryauth.Login{Username: namespace, Password: registry.DerivePassword(f.options.Identity, namespace)}
	repository, err := store.NewInternalRepository(f.options.RegistryAddress, namespace, login, http.DefaultTransport)
	require.NoError(f, err)
	return repository
}

// unpackArtifact extracts the layers of an artifact and returns the app directory.
func (f *serviceFixture) unpackArtifact(service *build.Service, a driver.Artifact) string {
	root, err := os.OpenRoot(f.TempDir())
	require.NoError(f, err)
	defer root.Close()
	for _, digest := range []string{a.DependencyLayer, a.CodeLayer} {
		if digest != "" {
			content, err := service.OpenLayer(f.Context(), f.Placement.Function.Namespace, f.Placement.Settings, a, digest)
			require.NoError(f, err)
			require.NoError(f, layer.Unpack(content, shimenv.DefaultAppDir, root))
			require.NoError(f, content.Close())
		}
	}
	return root.Name()
}

func (f *serviceFixture) listArtifacts(context.Context) (map[string][]driver.Artifact, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return map[string][]driver.Artifact{"shop": f.recordedArtifacts}, nil
}

func (f *serviceFixture) listTasks() []runner.Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tasks
}

func (f *serviceFixture) getSecretData(name string) map[string][]byte {
	secret, err := f.Objects.GetSecret(f.Context(), f.Placement.Function, types.NamespacedName{Name: name})
	require.NoError(f, err)
	return secret.Data
}

func (f *serviceFixture) Ensure(_ context.Context, obj client.Object) error {
	f.Objects.Store(obj.GetName(), obj.(*corev1.Secret).Data)
	return nil
}

func (f *serviceFixture) Run(ctx context.Context, t runner.Task, _ func(error)) error {
	f.mu.Lock()
	f.tasks = append(f.tasks, t)
	f.mu.Unlock()
	volumes := map[string]string{}
	for _, volume := range t.Volumes {
		volumes[volume.Name] = filepath.Join(f.TempDir(), volume.Name) // npm writes the directory name into its lock file.
		require.NoError(f, os.Mkdir(volumes[volume.Name], 0o700))
		if volume.Secret != nil {
			for key, value := range f.getSecretData(volume.Secret.SecretName) {
				require.NoError(f, os.WriteFile(filepath.Join(volumes[volume.Name], key), value, 0o600))
			}
		}
	}
	for _, step := range t.Steps {
		if status, output := f.runStep(ctx, step, volumes); status != 0 {
			return &runner.StepError{Step: step.Name, ExitCode: int32(status), Log: output}
		}
	}
	return nil
}

func (f *serviceFixture) runStep(ctx context.Context, container corev1.Container, volumes map[string]string) (int, string) {
	var paths []string
	for _, mount := range container.VolumeMounts {
		paths = append(paths, mount.MountPath, volumes[mount.Name])
	}
	pathReplacer, env := strings.NewReplacer(paths...), map[string]string{}
	for _, v := range container.Env {
		if env[v.Name] = pathReplacer.Replace(v.Value); v.ValueFrom != nil {
			env[v.Name] = string(f.getSecretData(v.ValueFrom.SecretKeyRef.Name)[v.ValueFrom.SecretKeyRef.Key])
		}
	}
	if container.Image == f.options.Image {
		var output strings.Builder
		status := step.Run(ctx, container.Command[2], pathReplacer.Replace(container.Command[3]), func(name string) string { return env[name] }, &output)
		return status, output.String()
	}
	program, err := buildtest.FindInterpreter(ctx, cmp.Or(map[string]v1alpha2.Runtime{"npm": v1alpha2.NodeJS26}[container.Command[0]], v1alpha2.Python312))
	require.NoError(f, err)
	command := exec.CommandContext(ctx, "/usr/bin/env", container.Command...)
	command.Dir, command.Env = pathReplacer.Replace(container.WorkingDir), []string{"PATH=" + filepath.Dir(program) + ":/usr/bin:/bin"}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	output, _ := command.CombinedOutput()
	return command.ProcessState.ExitCode(), string(output)
}
