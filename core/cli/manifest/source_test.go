package manifest_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/test/testutil"
)

const settingsManifest = `apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata: {name: orders}
spec: {runtime: nodejs24, http: {}}
`

func loadSingleObject(t *testing.T, path ...string) manifest.Object {
	t.Helper()
	objects, err := manifest.Load(filepath.Join(path...))
	require.NoError(t, err)
	require.Len(t, objects, 1)
	return objects[0]
}

func listFileNames(t *testing.T, function manifest.Object) []string {
	t.Helper()
	files, _, err := unstructured.NestedStringMap(function.Object, "spec", "source", "inline", "files")
	require.NoError(t, err)
	return slices.Sorted(maps.Keys(files))
}

func TestLoad_SourceFile(t *testing.T) {
	root := testutil.WriteFiles(t, t.TempDir(), map[string]string{"Send_Mail.py": "\ufeffa\r\nb\r\n", "requirements.txt": encodeUTF16(t, "requests\r\n"), "other.py": "x"})
	function := loadSingleObject(t, root, "Send_Mail.py")
	assert.Equal(t, "send-mail", function.GetName())
	assert.Equal(t, map[string]any{
		"runtime": "python312",
		"source":  map[string]any{"inline": map[string]any{"source": "a\nb\n", "dependencies": "requests\n"}},
	}, function.Object["spec"])
}

func TestLoad_SourceDirectoryWithSettings(t *testing.T) {
	root := testutil.WriteFiles(t, t.TempDir(), map[string]string{
		"function.yaml": settingsManifest, "handler.js": "main", "package.json": "{}", "lib/a.js": "a\r\n", "mail.eml": "b\r\n",
	})
	for _, path := range []string{".", "handler.js", "function.yaml"} {
		function := loadSingleObject(t, root, path)
		assert.Equal(t, "orders", function.GetName())
		assert.Equal(t, map[string]any{
			"runtime": "nodejs24",
			"http":    map[string]any{},
			"source": map[string]any{"inline": map[string]any{
				"source": "main", "dependencies": "{}", "files": map[string]any{"lib/a.js": "a\n", "mail.eml": "b\r\n"},
			}},
		}, function.Object["spec"], path)
	}
}

func TestLoad_ExcludesSecretsAndInstalledPackages(t *testing.T) {
	root := testutil.WriteFiles(t, t.TempDir(), map[string]string{
		".git/info/exclude": "mine.txt\n", ".gitignore": "\ufeff*.log\r\ndist/\r\n/top.txt\r\n",
		"dist/.gitignore": "!keep.log\n!.env\ncache/\n", "dist/.polyfnignore": "*.test.js\n",
		"dist/handler.js": "main", "dist/top.txt": "", "dist/keep.log": "", "dist/lib/a.js": "",
		"dist/a.log": "", "dist/mine.txt": "", "dist/cache/a": "", "dist/lib/a.test.js": "",
		"dist/.env": "", "dist/lib/.env.local": "", "dist/prod.env": "", "dist/.npmrc": "",
		"dist/node_modules/a/index.js": "", "dist/lib/node_modules/b.js": "", "dist/env/pyvenv.cfg": "",
	})
	assert.Equal(t, []string{"keep.log", "lib/a.js", "top.txt"}, listFileNames(t, loadSingleObject(t, root, "dist")))
}

func TestLoad_DirectoryOfManifestsAndFunctions(t *testing.T) {
	root := testutil.WriteFiles(t, t.TempDir(), map[string]string{"a.yaml": yamlManifest, "b/handler.py": "main", "c/deep.yaml": yamlManifest, "package.json": "{}", "README.md": ""})
	objects, err := manifest.Load(root)
	require.NoError(t, err)
	require.Len(t, objects, 2)
	assert.Equal(t, "hello", objects[0].GetName())
	assert.Equal(t, "b", objects[1].GetName())
}

func TestLoad_InvalidDirectoryErrorNamesCause(t *testing.T) {
	overHalfLimitText := strings.Repeat("x", manifest.MaxSourceBytes/2+1)
	for expected, files := range map[string]map[string]string{
		"no handler.js, handler.py or manifest":               {"index.js": "main"},
		"both handler.js and handler.py":                      {"handler.js": "a", "handler.py": "b"},
		"handler.js: the file is empty":                       {"handler.js": "\n"},
		"logo.png: inline source supports only UTF-8 text":    {"handler.js": "a", "logo.png": "\x89PNG"},
		"b.txt: makes the source exceed the 1 MiB":            {"handler.js": "a", "a.txt": overHalfLimitText, "b.txt": overHalfLimitText},
		"spec.source.inline and handler.js both contain code": {"handler.js": "a", "function.yaml": yamlManifest},
		"function.yaml: contains no Function":                 {"handler.js": "a", "function.yaml": ""},
	} {
		_, err := manifest.Load(testutil.WriteFiles(t, t.TempDir(), files))
		assert.ErrorContains(t, err, expected)
	}

	root := testutil.WriteFiles(t, t.TempDir(), map[string]string{"handler.js": "a", ".env": "KEY=1"})
	require.NoError(t, os.Symlink(".env", filepath.Join(root, "settings")))
	_, err := manifest.Load(root)
	assert.ErrorContains(t, err, "settings: links are not followed")
}
