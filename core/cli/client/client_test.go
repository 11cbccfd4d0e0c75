package client

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/model/resolve"
	"github.com/polyfn/polyfn/core/model/revision"
	"github.com/polyfn/polyfn/test/testutil"
)

func resolveTemplate(t *testing.T, spec v1alpha2.FunctionSpec) driver.Template {
	t.Helper()
	resolvedSpec, errs := resolve.Function(&v1alpha2.Function{Spec: spec}, driver.Settings{})
	require.Empty(t, errs)
	return resolvedSpec.Template
}

func TestRestoreSpec_ReproducesRevisionID(t *testing.T) {
	specs := []string{`
runtime: python312
runtimeImageOverride: example.com/python
source: {inline: {source: a, dependencies: b, files: {c.py: d}}}
env: [{name: A, value: a}]
envFrom: [{secretRef: {name: db}}]
secretMounts: [{secretName: tls, mountPath: /tls}]
resourceConfiguration: {function: {resources: {limits: {memory: 1Gi}}}, build: {profile: fast}}
timeoutSeconds: 5
labels: {a: b}
annotations: {c: d}
podSecurityContext: {runAsUser: 2000}
containerSecurityContext: {runAsUser: 2000}
serviceAccountName: reader
dapr: {enabled: true, appID: app}`,
		`{runtime: nodejs26, source: {inline: {source: a}}}`,
		`{runtime: nodejs24, resourceProfile: L, source: {gitRepository: {url: "https://example.com/a", baseDir: /b/, reference: main}}}`,
		`{source: {image: {name: "example.com/app:1"}}}`,
	}
	for field, value := range reflect.ValueOf(resolveTemplate(t, testutil.ParseYAML[v1alpha2.FunctionSpec](t, specs[0]))).Fields() {
		assert.False(t, value.IsZero(), "the first spec must set %s, or restoreSpec could miss it", field.Name)
	}
	origin := driver.Origin{Commit: strings.Repeat("c", 40), SourceDigest: "sha256:" + strings.Repeat("d", 64)}
	for _, revisionSpec := range specs {
		record := revision.Record{Template: resolveTemplate(t, testutil.ParseYAML[v1alpha2.FunctionSpec](t, revisionSpec)), Artifact: driver.Artifact{Origin: origin}}
		for _, currentSpec := range specs {
			spec := testutil.ParseYAML[v1alpha2.FunctionSpec](t, currentSpec)
			restoreSpec(&spec, record)
			assert.Equal(t, revision.ComputeID(record.Template, origin.SourceDigest), revision.ComputeID(resolveTemplate(t, spec), origin.SourceDigest), revisionSpec)
			if git := spec.Source.GitRepository; git != nil {
				assert.Equal(t, origin.Commit, git.Reference)
			}
		}
	}
}

func TestFindTailOffset_ReturnsStartOfLastLines(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.SampledFrom([]string{"\n", "a\n", strings.Repeat("b", 20<<10) + "\n"})).Draw(t, "lines")
		if rapid.Bool().Draw(t, "unfinished") {
			lines = append(lines, "c")
		}
		text, lineCount := strings.Join(lines, ""), rapid.IntRange(0, 8).Draw(t, "count")
		offset, err := findTailOffset(strings.NewReader(text), int64(len(text)), int64(lineCount))
		require.NoError(t, err)
		assert.Equal(t, strings.Join(lines[max(0, len(lines)-lineCount):], ""), text[offset:])
	})
}

func TestStreamLogs_ReadsLogFileOnlyForLocalServer(t *testing.T) {
	readLogs := func(server, name string) (string, error) {
		function := &Function{}
		function.Status.LogFile = filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(function.Status.LogFile, []byte("text\n"), 0o600))
		c, err := New(&rest.Config{Host: server}) // No request is sent.
		require.NoError(t, err)
		var out strings.Builder
		err = c.StreamLogs(t.Context(), function, LogOptions{Tail: -1}, &out)
		return out.String(), err
	}
	text, err := readLogs("https://127.0.0.1:6443", "app.log")
	require.NoError(t, err)
	assert.Equal(t, "text\n", text)
	for server, name := range map[string]string{"https://cluster.example.com": "app.log", "https://localhost": "id_rsa"} {
		text, err = readLogs(server, name)
		require.ErrorContains(t, err, "on the machine that runs `polyfn dev`")
		assert.Empty(t, text)
	}
}
