package harness

import (
	"archive/tar"
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

// envRegistry names the variable that `testcluster exec` sets to the address of its registry, which stores the
// runtime images and which the nodes trust.
const envRegistry = "TESTCLUSTER_REGISTRY"

// RequireRegistry returns the test cluster's registry. It skips the test on any other target.
func RequireRegistry(t testing.TB) string {
	t.Helper()
	if os.Getenv(envRegistry) == "" || os.Getenv(envServerless) == "" {
		t.Skipf("this needs the test cluster: run under testcluster exec, with %s=default", envServerless)
	}
	return os.Getenv(envRegistry)
}

// PushNodeImage appends layers to the test cluster's Node.js 26 image, and sets the entrypoint to `node
// /index.js`. It pushes the image to host (default: the test cluster's registry), and returns the reference by
// digest.
func PushNodeImage(t testing.TB, host string, layers ...fs.FS) string {
	t.Helper()
	baseTag, err := name.NewTag(RequireRegistry(t)+"/library/node:26-slim", name.Insecure)
	require.NoError(t, err)
	image, err := remote.Image(baseTag, remote.WithContext(t.Context()), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	require.NoError(t, err)
	image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/usr/local/bin:/bin"}, User: "1000", Entrypoint: []string{"node", "/index.js"}})
	require.NoError(t, err)
	for _, files := range layers {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		require.NoError(t, writer.AddFS(files))
		require.NoError(t, writer.Close())
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
			tarball.WithMediaType(types.OCILayer))
		require.NoError(t, err)
		image, err = mutate.AppendLayers(image, layer)
		require.NoError(t, err)
	}

	digest, err := image.Digest()
	require.NoError(t, err)
	reference, err := name.NewDigest(cmp.Or(host, RequireRegistry(t))+"/programs@"+digest.String(), name.Insecure)
	require.NoError(t, err)
	require.NoError(t, remote.Write(reference, image, remote.WithContext(t.Context())))
	return reference.String()
}
