package layer_test

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/core/build/layer"
)

func TestPack_RoundTripIsDeterministic(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		files := fstest.MapFS{}
		for _, name := range rapid.SliceOf(rapid.StringMatching(`(d[ab]/){0,2}f[a-c ä]{0,120}`)).Draw(r, "names") {
			file := &fstest.MapFile{Data: []byte(rapid.StringMatching(`[a-z]{1,9}`).Draw(r, "data")), ModTime: time.Now()}
			file.Mode = rapid.SampledFrom([]fs.FileMode{0o600, 0o666, 0o700, fs.ModeSymlink}).Draw(r, "mode")
			files[name] = file
		}
		var originalLayer, repackedLayer bytes.Buffer
		require.NoError(r, layer.Pack(&originalLayer, files, "/usr/src/app"))
		root, err := os.OpenRoot(t.TempDir())
		require.NoError(r, err)
		defer root.Close()
		require.NoError(r, layer.Unpack(bytes.NewReader(originalLayer.Bytes()), "/usr/src/app", root))
		require.NoError(r, layer.Pack(&repackedLayer, root.FS(), "/usr/src/app"))
		require.Equal(r, originalLayer.Bytes(), repackedLayer.Bytes())
	})
}

func TestPack_RejectsUnsupportedFiles(t *testing.T) {
	require.ErrorContains(t, layer.Pack(new(bytes.Buffer), fstest.MapFS{"pipe": {Mode: fs.ModeNamedPipe}}, "/"), "pipe is neither")
	require.ErrorContains(t, layer.Pack(new(bytes.Buffer), fstest.MapFS{".wh.a": {}}, "/"), "marks a deleted file")
}
