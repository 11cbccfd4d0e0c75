package testutil

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// WriteFile writes content to path, creating its parent directories, and returns path.
func WriteFile[Content ~string | ~[]byte](t testing.TB, path string, content Content) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteTempFile writes content to a file in a new temporary directory, and returns the file's path.
func WriteTempFile[Content ~string | ~[]byte](t testing.TB, content Content) string {
	t.Helper()
	return WriteFile(t, filepath.Join(t.TempDir(), "file"), content)
}

// WriteFiles writes files, a map of slash-separated relative paths to contents, under dir, and returns dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		WriteFile(t, filepath.Join(dir, filepath.FromSlash(name)), content)
	}
	return dir
}
