package dist_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/cmd/polyfn-release/internal/dist"
	"github.com/polyfn/polyfn/core/platform/toolchain"
)

// readTar returns the mode and content of each file in archive.
func readTar(t *testing.T, archive io.Reader) (modes map[string]int64, contents map[string][]byte) {
	t.Helper()
	modes, contents = map[string]int64{}, map[string][]byte{}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return modes, contents
		}
		require.NoError(t, err)
		modes[header.Name] = header.Mode
		contents[header.Name], err = io.ReadAll(reader)
		require.NoError(t, err)
	}
}

func TestWriteArtifacts_AllPlatforms(t *testing.T) {
	options := dist.Options{Version: "v1.2.3", Platforms: dist.SupportedPlatforms, BinaryDirectory: t.TempDir(), LicenseFile: "../../../../LICENSE"}
	for _, platform := range options.Platforms {
		require.NoError(t, os.MkdirAll(filepath.Join(options.BinaryDirectory, platform), 0o700))
		for _, program := range []string{"polyfn", "polyfn-shim"} {
			require.NoError(t, os.WriteFile(filepath.Join(options.BinaryDirectory, platform, program), []byte(program+" for "+platform), 0o600))
		}
	}
	outputDirectory := t.TempDir()
	require.NoError(t, dist.WriteArtifacts(options, outputDirectory))
	entries, err := os.ReadDir(outputDirectory)
	require.NoError(t, err)
	artifacts := map[string][]byte{}
	for _, entry := range entries {
		artifacts[entry.Name()], err = os.ReadFile(filepath.Join(outputDirectory, entry.Name()))
		require.NoError(t, err)
	}
	checksums := string(artifacts["checksums.txt"])
	delete(artifacts, "checksums.txt")
	assert.ElementsMatch(t, []string{
		"polyfn-v1.2.3-linux-amd64.tar.gz", "polyfn-v1.2.3-linux-arm64.tar.gz", "polyfn-v1.2.3-darwin-amd64.tar.gz", "polyfn-v1.2.3-darwin-arm64.tar.gz",
		"polyfn-v1.2.3-image.tar", "polyfn-v1.2.3.yaml", "polyfn-v1.2.3-serverless.yaml", "polyfn-1.2.3.tgz",
	}, slices.Collect(maps.Keys(artifacts)))
	for fileName, content := range artifacts {
		assert.Contains(t, checksums, fmt.Sprintf("%x  %s\n", sha256.Sum256(content), fileName))
	}

	gzipReader, err := gzip.NewReader(bytes.NewReader(artifacts["polyfn-v1.2.3-darwin-arm64.tar.gz"]))
	require.NoError(t, err)
	modes, contents := readTar(t, gzipReader)
	assert.Equal(t, map[string]int64{"polyfn": 0o755, "LICENSE": 0o644}, modes)
	assert.Equal(t, "polyfn for darwin/arm64", string(contents["polyfn"]))

	_, contents = readTar(t, bytes.NewReader(artifacts["polyfn-v1.2.3-image.tar"]))
	rootIndex, err := v1.ParseIndexManifest(bytes.NewReader(contents["index.json"]))
	require.NoError(t, err)
	require.Len(t, rootIndex.Manifests, 1)
	assert.Equal(t, "localhost/polyfn:v1.2.3", rootIndex.Manifests[0].Annotations["io.containerd.image.name"])
	index, err := v1.ParseIndexManifest(bytes.NewReader(contents["blobs/sha256/"+rootIndex.Manifests[0].Digest.Hex]))
	require.NoError(t, err)
	assert.Len(t, index.Manifests, 2)

	assert.NotRegexp(t, `(?m)^kind: Serverless$`, string(artifacts["polyfn-v1.2.3.yaml"]))
	assert.Regexp(t, `(?m)^kind: Serverless$`, string(artifacts["polyfn-v1.2.3-serverless.yaml"]))
	helmPath, err := toolchain.FindHelm(t.Context())
	require.NoError(t, err)
	manifests, err := exec.CommandContext(t.Context(), helmPath, "template", filepath.Join(outputDirectory, "polyfn-1.2.3.tgz")).CombinedOutput()
	require.NoError(t, err, "%s", manifests)
	assert.Contains(t, string(manifests), `image: "localhost/polyfn:v1.2.3"`)
}

func TestCompileBinaries_InvalidOptions(t *testing.T) {
	for expected, options := range map[string]dist.Options{
		`version ""`:                {Platforms: dist.SupportedPlatforms},
		`version "../v1"`:           {Version: "../v1", Platforms: dist.SupportedPlatforms},
		`image "Not An Image"`:      {Version: "v1", Image: "Not An Image", Platforms: dist.SupportedPlatforms},
		`platform "windows/amd64"`:  {Version: "v1", Platforms: []string{"linux/amd64", "windows/amd64"}},
		"include no Linux platform": {Version: "v1", Platforms: []string{"darwin/arm64"}},
	} {
		assert.ErrorContains(t, dist.CompileBinaries(t.Context(), options, ""), expected)
	}
}
