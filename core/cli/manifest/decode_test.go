package manifest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/polyfn/polyfn/core/cli/manifest"
)

const yamlManifest = `apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: hello
spec:
  replicas: 2
  source:
    inline:
      source: |
        one é
        ---
        two
`

const jsonManifest = `{"apiVersion": "serverless.kyma-project.io/v1alpha2", "kind": "Function", "metadata": {"name": "hello"},
	"spec": {"replicas": 2, "source": {"inline": {"source": "one \u00e9\n---\ntwo\n"}}}}`

func encodeUTF16(t *testing.T, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func convertToCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestDecode_NormalizesEncodingsAndFormats(t *testing.T) {
	expected := map[string]any{
		"apiVersion": "serverless.kyma-project.io/v1alpha2",
		"kind":       "Function",
		"metadata":   map[string]any{"name": "hello"},
		"spec": map[string]any{
			"replicas": int64(2),
			"source":   map[string]any{"inline": map[string]any{"source": "one é\n---\ntwo\n"}},
		},
	}
	dump := strings.Replace(yamlManifest, "  name: hello\n", `  name: hello
  uid: 5f0c
  resourceVersion: "12"
  generation: 3
  creationTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [example.com/keep]
  managedFields: [{manager: kubectl}]
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: "{}"
`, 1) + "status: {url: http://old}\n"

	for name, text := range map[string]string{
		"clean":           yamlManifest,
		"CRLF":            convertToCRLF(yamlManifest),
		"CR":              strings.ReplaceAll("# first\n---\n"+yamlManifest, "\n", "\r"),
		"BOM":             "\ufeff" + yamlManifest,
		"UTF-16":          encodeUTF16(t, convertToCRLF(yamlManifest)),
		"empty documents": "---\n# nothing\n---\n\n--- # here\n" + yamlManifest + "---\n---\nnull\n",
		"end marker":      yamlManifest + "...\n",
		"JSON":            jsonManifest,
		"JSON with BOM":   "\ufeff" + convertToCRLF(jsonManifest),
		"JSON array":      "[" + jsonManifest + "]",
		"List":            "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(jsonManifest, "\n\t", " "),
		"dump":            dump,
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := manifest.Decode("f.yaml", strings.NewReader(text))
			require.NoError(t, err)
			require.Len(t, objects, 1)
			assert.Equal(t, expected, objects[0].Object)
		})
	}
}

func TestDecode_OriginHasLineNumber(t *testing.T) {
	objects, err := manifest.Decode("f.yaml", strings.NewReader("---\n"+yamlManifest+"---\n"+yamlManifest+"---\n"+jsonManifest+jsonManifest))
	require.NoError(t, err)
	var origins []string
	for _, object := range objects {
		origins = append(origins, object.Origin)
	}
	assert.Equal(t, []string{"f.yaml", "f.yaml:15", "f.yaml:28", "f.yaml:28"}, origins)
}

func TestDecode_ErrorNamesFileAndCause(t *testing.T) {
	for text, expected := range map[string]string{
		yamlManifest + yamlManifest:            `f.yaml: line 13: mapping key "apiVersion" already defined at line 1; a key may appear once`,
		yamlManifest + "---\na: b\nc: d: e\n":  "f.yaml: line 15: mapping values are not allowed",
		"metadata:\n\tname: x\n":               "indent YAML with spaces",
		yamlManifest + "---\nkind: Function\n": "f.yaml:14: apiVersion is missing",
		"apiVersion: v1\nkind: Secret\n":       "f.yaml: metadata.name is missing",
		yamlManifest + "...\n" + yamlManifest:  "did not find expected <document start>",
		"just words":                           "f.yaml: not a manifest",
		"kind: List\nitems: [{kind: Pod}]":     "f.yaml: item 1: apiVersion is missing",
		"a: b\nc: caf\xe9\n":                   "f.yaml: line 2 is not UTF-8 text",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: 2024}}": "metadata.namespace must be a string, but is parsed as 2024",
	} {
		_, err := manifest.Decode("f.yaml", strings.NewReader(text))
		assert.ErrorContains(t, err, expected)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(yamlManifest)
	f.Add(jsonManifest)
	f.Add("kind: List\nitems: [&a {x: 1}, *a]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := manifest.Decode("f.yaml", strings.NewReader(text))
		if err != nil {
			assert.True(t, strings.HasPrefix(err.Error(), "f.yaml:"), err)
		}
		for _, object := range objects {
			assert.NotEmpty(t, object.GetName())
		}
	})
}
