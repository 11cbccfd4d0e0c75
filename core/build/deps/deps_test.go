package deps

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

type sourceFiles = map[string]string

func buildPlan(source sourceFiles) (Plan, error) {
	tree, runtime := fstest.MapFS{}, v1alpha2.NodeJS26
	for name, content := range source {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if tree["handler.py"] != nil {
		runtime = v1alpha2.Python312
	}
	return GetManager(runtime).NewPlan(tree)
}

func computeKey(t *testing.T, source sourceFiles, sourceID string) string {
	t.Helper()
	p, err := buildPlan(source)
	require.NoError(t, err)
	return p.Key(sourceID)
}

func TestNewPlan_AddsImportedKymaLibraries(t *testing.T) {
	for _, c := range []struct {
		source   sourceFiles
		expected string
	}{
		{sourceFiles{"handler.js": `const axios = require("axios"), fs = require('fs/promises')`}, `{"dependencies":{"axios":"^1"}}`},
		{sourceFiles{"handler.js": "import {\n SpanStatusCode } from '@opentelemetry/api/build/x'"}, `{"dependencies":{"@opentelemetry/api":"^1"}}`},
		{sourceFiles{"handler.mjs": "import './lib/a.js'", "lib/a.js": "await import(`mz/fs`)"}, `{"dependencies":{"mz":"^2"}}`},
		{sourceFiles{"handler.js": "require('axios')", "package.json": `{"dependencies":{"axios":"0.27.2"}}`}, `{"dependencies":{"axios":"0.27.2"}}`},
		{sourceFiles{"handler.js": "// require('axios')\nrequire('./co'); require('axios-retry'); Buffer.from('co')"}, ""},
		{sourceFiles{"handler.js": "require('co')", "node_modules/co/index.js": "require('mz')", "test/a.js": "require('axios')"}, ""},
		{sourceFiles{"handler.py": "\ufeffimport os, requests as r\r\nfrom bottle import (\r\n abort)"}, "bottle~=0.13.0\nrequests\n"},
		{sourceFiles{"handler.py": "def main():\n    from opentelemetry import sdk"}, "opentelemetry-api\nopentelemetry-sdk\n"},
		{sourceFiles{"handler.py": "import prometheus_client", "requirements.txt": "Prometheus_Client>=0.1 # why"}, "Prometheus_Client>=0.1\n"},
		{sourceFiles{"handler.py": "import requests", "requirements.txt": "a==1 --hash=sha256:00"}, "a==1 --hash=sha256:00\n"},
		{sourceFiles{"handler.py": "# import requests\nimport requests_x, bottle\nfrom . import cloudevents", "bottle.py": "", "requirements.txt": "# none"}, ""},
	} {
		p, err := buildPlan(c.source)
		require.NoError(t, err)
		assert.Equal(t, c.expected, string(p.files[packageJSON])+string(p.files[requirementsFile]), c.source)
	}
}

func TestPlanKey_DependsOnlyOnInstallInputs(t *testing.T) {
	newNodeSource := func(manifest string) sourceFiles { return sourceFiles{"handler.js": "", "package.json": manifest} }
	newPythonSource := func(requirements string) sourceFiles {
		return sourceFiles{"handler.py": "", "requirements.txt": requirements}
	}
	baseKey := computeKey(t, newNodeSource(`{"dependencies":{"a":"1","b":"2"}}`), "old")

	assert.Equal(t, baseKey, computeKey(t, newNodeSource("\ufeff{\"name\":\"x\",\r\n\"scripts\":{\"test\":\"t\"},\"dependencies\":{\"b\":\"2\",\"a\":\"1\"}}"), "new"))
	assert.NotEqual(t, baseKey, computeKey(t, newNodeSource(`{"dependencies":{"a":"1","b":"3"}}`), "old"))
	assert.Empty(t, computeKey(t, newNodeSource(`{"name":"x","dependencies":null,"devDependencies":{"a":"1"}}`), "old"))
	assert.Equal(t, computeKey(t, newPythonSource("a\nb"), "old"), computeKey(t, newPythonSource("\xff\xfea\x00\r\x00\n\x00b\x00"), "new"), "PowerShell writes UTF-16")

	for _, source := range []sourceFiles{
		newNodeSource(`{"dependencies":{"a":"file:./a"}}`), newNodeSource(`{"dependencies":{"a":"1"},"scripts":{"postinstall":"node patch.js"}}`),
		newPythonSource("-r base.txt"), newPythonSource("./vendor/a"), newPythonSource("a-1-py3-none-any.whl"),
	} {
		assert.NotEqual(t, computeKey(t, source, "old"), computeKey(t, source, "new"), source)
	}
}

func TestNewPlan_ErrorIncludesCause(t *testing.T) {
	for expected, source := range map[string]sourceFiles{
		"no handler.js":              {"index.js": ""},
		"package.json: invalid":      {"handler.js": "", "package.json": "{,}"},
		"npmManifest.dependencies":   {"handler.js": "", "package.json": `{"dependencies":["a"]}`},
		"workspaces":                 {"handler.js": "", "package.json": `{"workspaces":["a"]}`},
		"requirements.txt must be a": {"handler.py": "", "requirements.txt": strings.Repeat("a", maxDependencyFileBytes+1)},
	} {
		_, err := buildPlan(source)
		assert.ErrorContains(t, err, expected)
	}
}

func FuzzPlan(f *testing.F) {
	f.Add("import requests; require('axios')", `{"dependencies":{"a":"1"}}`)
	f.Add("from opentelemetry import (", "-r x # y")
	f.Fuzz(func(t *testing.T, code, dependencies string) {
		for _, source := range []sourceFiles{{"handler.js": code, "package.json": dependencies}, {"handler.py": code, "requirements.txt": dependencies}} {
			if firstPlan, err := buildPlan(source); err == nil {
				require.Equal(t, firstPlan.Key("id"), computeKey(t, source, "id"))
			}
		}
	})
}
