package selfimage_test

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/selfimage"
)

func buildIndex(t *testing.T) v1.ImageIndex {
	t.Helper()
	r := selfimage.Release{Dir: t.TempDir(), Architectures: []string{"amd64", "arm64"}}
	for _, architecture := range r.Architectures {
		require.NoError(t, os.Mkdir(filepath.Join(r.Dir, architecture), 0o700))
		for _, program := range []string{"polyfn", "polyfn-shim"} {
			require.NoError(t, os.WriteFile(r.Binary(architecture, program), []byte(program+" for "+architecture), 0o600))
		}
	}
	index, err := r.Index()
	require.NoError(t, err)
	return index
}

func TestIndex_ImagesContainOwnBinaryAndAllShims(t *testing.T) {
	index := buildIndex(t)
	manifest, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, manifest.Manifests, 2)
	for _, entry := range manifest.Manifests {
		image, err := index.Image(entry.Digest)
		require.NoError(t, err)
		executables := map[string]string{}
		files := tar.NewReader(mutate.Extract(image))
		for header, err := files.Next(); err == nil; header, err = files.Next() {
			if header.Typeflag == tar.TypeReg && header.Mode&0o001 != 0 {
				content, err := io.ReadAll(files)
				require.NoError(t, err)
				executables[header.Name] = string(content)
			}
		}
		assert.Equal(t, map[string]string{
			"polyfn":                 "polyfn for " + entry.Platform.Architecture,
			"shim/amd64/polyfn-shim": "polyfn-shim for amd64",
			"shim/arm64/polyfn-shim": "polyfn-shim for arm64",
		}, executables)
	}
}

func TestIndex_IsDeterministic(t *testing.T) {
	firstDigest, err := buildIndex(t).Digest()
	require.NoError(t, err)
	secondDigest, err := buildIndex(t).Digest()
	require.NoError(t, err)
	assert.Equal(t, firstDigest, secondDigest)
}
