package shim_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/prewarm"
	"github.com/polyfn/polyfn/core/protocol/shimenv"
	"github.com/polyfn/polyfn/test/bench"
	"github.com/polyfn/polyfn/test/testutil"
)

type warmPodProcess struct {
	*shimProcess
	controller  *prewarm.Client
	loadAddress string
}

func newControllerClient(t *testing.T, controllerSecret, warmPodSecret string) *prewarm.Client {
	t.Helper()
	client, err := prewarm.NewClient([]byte(controllerSecret), []byte(warmPodSecret))
	require.NoError(t, err)
	return client
}

func startWarmPod(t *testing.T, runtime string) warmPodProcess {
	t.Helper()
	controller, port := newControllerClient(t, "controller", "warm-pod"), bench.AllocatePort(t)
	return warmPodProcess{startReadyShim(t, runtime, stringMap{
		shimenv.EnvAppDir: t.TempDir(), shimenv.EnvWarmPodPort: port,
		shimenv.EnvWarmPodController: controller.PublicKey(), shimenv.EnvWarmPodKey: controller.PodKey(),
	}), controller, "127.0.0.1:" + port}
}

// buildLayer returns a tar.gz layer of files, which are {path, content} pairs. The content "-> TARGET"
// creates a symlink.
func buildLayer(t *testing.T, files ...[2]string) (digest string, content *bytes.Buffer) {
	t.Helper()
	content = &bytes.Buffer{}
	gzipWriter := gzip.NewWriter(content)
	archive := tar.NewWriter(gzipWriter)
	for _, file := range files {
		header := &tar.Header{Name: "usr/src/app/" + file[0], Mode: 0o444, Size: int64(len(file[1]))}
		if _, err := fmt.Sscanf(file[1], "-> %s", &header.Linkname); err == nil {
			header.Typeflag, header.Size = tar.TypeSymlink, 0
		}
		require.NoError(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(file[1][:header.Size]))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, gzipWriter.Close())
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content.Bytes())), content
}

func (s warmPodProcess) stageLayer(files ...[2]string) string {
	s.t.Helper()
	digest, content := buildLayer(s.t, files...)
	require.NoError(s.t, s.controller.Stage(s.t.Context(), s.loadAddress, digest, content))
	return digest
}

func (s warmPodProcess) loadRevision(env stringMap, layers ...string) error {
	return s.controller.Load(s.t.Context(), s.loadAddress, prewarm.Request{Env: env, Layers: layers})
}

func TestWarmPod_LoadsEnvAndDependencies(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		s := startWarmPod(t, runtime)
		dependencyDigest := s.stageLayer([2]string{"node_modules/word/index.js", `module.exports = "dep"`}, [2]string{"site-packages/word.py", `word = "dep"`})
		s.stageLayer([2]string{"function/other.txt", "another Function's"})
		codeDigest := s.stageLayer(
			[2]string{handlerJS, `const a = [require("word"), process.env.TOKEN]; exports.main = (_, c) => [...a, c["function-name"]]`},
			[2]string{handlerPy, "import os, word\na = [word.word, os.environ['TOKEN']]\ndef main(_, c): return [*a, c['function-name']]"})
		_, err := s.tryRequest(http.MethodGet, s.buildURL("/"), "")
		require.ErrorIs(t, err, syscall.ECONNREFUSED)

		require.ErrorIs(t, s.loadRevision(nil, codeDigest, "sha256:0"), prewarm.ErrNotStaged)
		require.NoError(t, s.loadRevision(stringMap{"TOKEN": "s3é", shimenv.EnvName: "billing", shimenv.EnvMaxBodyBytes: "1"}, dependencyDigest, codeDigest))
		assert.JSONEq(t, `["dep", "s3é", "billing"]`, s.get("/").body)
		assert.Equal(t, http.StatusRequestEntityTooLarge, s.post("/", "text/plain", "ab").status)
		assert.NotContains(t, s.getAdmin(shimenv.MetricsPath).body, `function_calls_total{method="POST"} 5`, "the warm-up was counted")

		assert.NoFileExists(t, filepath.Join(s.env[shimenv.EnvAppDir], "function/other.txt"))
		testutil.WaitUntil(t, func(c *assert.CollectT) { assert.NoDirExists(c, filepath.Join(s.env[shimenv.EnvAppDir], ".staged")) })
		s.terminate()
		assert.Zero(t, s.waitForExitStatus())
	})
}

func TestWarmPod_AppliesInterpreterStartupVariables(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		s := startWarmPod(t, runtime)
		require.NoError(t, s.loadRevision(stringMap{"NODE_OPTIONS": "--title=2", "PYTHONOPTIMIZE": "2"}, s.stageLayer(
			[2]string{handlerJS, `exports.main = () => process.title`},
			[2]string{handlerPy, "import sys\ndef main(*_): return sys.flags.optimize"})))
		assert.Equal(t, "2", s.get("/").body)
	})
}

func TestWarmPod_AcceptsOneLoadFromControllerOnly(t *testing.T) {
	t.Parallel()
	s := startWarmPod(t, node)
	request := prewarm.Request{Layers: []string{s.stageLayer([2]string{handlerJS, `exports.main = () => process.env`})}}

	require.ErrorContains(t, newControllerClient(t, "untrusted", "warm-pod").Connect(t.Context(), s.loadAddress), "send request to the warm pod")
	require.ErrorContains(t, newControllerClient(t, "warm-pod", "warm-pod").Load(t.Context(), s.loadAddress, request), "send request to the warm pod")
	require.ErrorContains(t, newControllerClient(t, "controller", "another namespace").Load(t.Context(), s.loadAddress, request), "expected key")

	var successfulLoadCount atomic.Int32
	var loaders sync.WaitGroup
	for range 5 {
		loaders.Go(func() {
			if err := s.loadRevision(nil, request.Layers...); err == nil {
				successfulLoadCount.Add(1)
			} else {
				assert.ErrorIs(t, err, prewarm.ErrUsed)
			}
		})
	}
	loaders.Wait()
	assert.EqualValues(t, 1, successfulLoadCount.Load())
	digest, content := buildLayer(t, [2]string{handlerJS, "late"})
	require.ErrorIs(t, s.controller.Stage(t.Context(), s.loadAddress, digest, content), prewarm.ErrUsed)
	assert.NotContains(t, s.get("/").body, s.controller.PodKey())
}

func TestWarmPod_RejectsInvalidLayersAndReportsLoadError(t *testing.T) {
	t.Parallel()
	s, outsideDirectory := startWarmPod(t, node), t.TempDir()
	digest, escapingLayer := buildLayer(t, [2]string{"link", "-> " + outsideDirectory}, [2]string{"link/file", "a"})
	require.ErrorContains(t, s.controller.Stage(t.Context(), s.loadAddress, digest, escapingLayer), "escapes")
	entries, err := os.ReadDir(outsideDirectory)
	require.NoError(t, err)
	assert.Empty(t, entries)

	_, mismatchedLayer := buildLayer(t, [2]string{"a", "a"})
	require.ErrorContains(t, s.controller.Stage(t.Context(), s.loadAddress, digest, mismatchedLayer), "its digest is")

	err = s.loadRevision(nil, s.stageLayer([2]string{handlerJS, "\n]"}))
	require.ErrorIs(t, err, prewarm.ErrLoadFailed)
	require.ErrorContains(t, err, "handler.js:2")
	assert.Contains(t, s.waitForTerminationLog(), "handler.js:2")

	assert.Contains(t, launchShim(t, node, s.env).waitForTerminationLog(), "to be empty, but it contains", "a non-empty app directory was accepted")
}
