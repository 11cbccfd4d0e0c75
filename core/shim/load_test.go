package shim_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const handlerJS, handlerPy = "function/handler.js", "function/handler.py"

func detectRuntime(files stringMap) string {
	if files[handlerPy] != "" {
		return python
	}
	return node
}

func TestLoad_SupportsAllModuleFormats(t *testing.T) {
	t.Parallel()
	for name, files := range map[string]stringMap{
		"CommonJS with a computed export": {handlerJS: `module.exports = {main: () => "ok"}`},
		"CommonJS with a method":          {handlerJS: `module.exports = {word: "ok", main() { return this.word }}`},
		"ESM":                             {handlerJS: `export const main = async () => "ok"`},
		"ESM with a default export":       {handlerJS: `export default {main: () => "ok"}`},
		"ESM with a top-level await":      {handlerJS: `const word = await "ok"; export const main = () => word`},
		"ESM by its package.json":         {handlerJS: `export const main = () => "ok"`, "function/package.json": `{"type":"module"}`},
		"ESM by its extension":            {"function/handler.mjs": `export const main = () => "ok"`},
		"JavaScript saved on Windows":     {handlerJS: "\ufeffexports.main = () =>\r\n  'ok'\r\n"},
		"JavaScript with a sibling and a dependency": {
			handlerJS:                 `import o from "./o.cjs"; import k from "k"; export const main = () => o + k`,
			"function/o.cjs":          `module.exports = "o"`,
			"node_modules/k/index.js": `module.exports = "k"`,
		},
		"Python saved on Windows": {handlerPy: "\ufeffdef main(event, context):\r\n    return 'ok'\r\n"},
		"Python with a sibling and a dependency": {
			handlerPy:            "import o, k\nasync def main(event, context): return o.o + k.k",
			"function/o.py":      `o = "o"`,
			"site-packages/k.py": `k = "k"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "ok", startReadyShim(t, detectRuntime(files), writeApp(t, files)).get("/").body)
		})
	}
}

func TestLoad_ErrorIncludesCauseAndLine(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		files stringMap
		cause string
	}{
		{stringMap{handlerJS: "\nexports.main = () => {]"}, `^SyntaxError: Unexpected token '\]' \(handler.js:2\)$`},
		{stringMap{handlerJS: "export const a = 1\n\nexport function main() {]"}, `^SyntaxError: Unexpected token '\]' \(handler.js:3\)$`},
		{stringMap{handlerJS: "export const a = await 1\nnull.x"}, `^TypeError: .* \(handler.js:2\)$`},
		{stringMap{handlerJS: "require('./lib.js')", "function/lib.js": "\n\nboom"}, `^ReferenceError: boom is not defined \(lib.js:3\)$`},
		{stringMap{handlerJS: "\nrequire('left-pad')"}, `^Error: Cannot find module 'left-pad' \(handler.js:2\)$`},
		{stringMap{handlerJS: "import 'left-pad'"}, `Cannot find package 'left-pad'`},
		{stringMap{handlerJS: "exports.handler = () => 1"}, `handler.js does not export a function named main$`},
		{stringMap{handlerJS: "throw 'no'"}, `threw 'no'$`},
		{stringMap{handlerJS: "process.exit(4)"}, `exited with status 4 while it loaded the handler$`},
		{stringMap{"function/index.js": ""}, `the source has no handler.js$`},
		{stringMap{handlerPy: "\ndef main(:"}, `^SyntaxError: invalid syntax \(handler.py:2\)$`},
		{stringMap{handlerPy: "\n\nimport left_pad"}, `^ModuleNotFoundError: No module named 'left_pad' \(handler.py:3\)$`},
		{stringMap{handlerPy: "def handler(event, context): pass"}, `handler.py does not define a function named main$`},
		{stringMap{handlerPy: "def main(event): pass"}, `main must take two arguments, event and context$`},
		{stringMap{handlerPy: "raise SystemExit(4)"}, `^SystemExit: 4 \(handler.py:1\)$`},
		{stringMap{handlerPy: "raise ValueError('é' * 9999)"}, `^ValueError: é+$`},
	} {
		t.Run(test.cause, func(t *testing.T) {
			cause := launchShim(t, detectRuntime(test.files), writeApp(t, test.files)).waitForTerminationLog()
			assert.Regexp(t, test.cause, cause)
			assert.LessOrEqual(t, len(cause), 4096)
		})
	}
}

func TestConfig_ReportsInvalidValue(t *testing.T) {
	t.Parallel()
	for _, test := range [][3]string{
		{shimenv.EnvRuntime, "ruby", `FUNC_RUNTIME is "ruby"`},
		{shimenv.EnvTimeout, "soon", `FUNC_TIMEOUT is "soon"`},
		{shimenv.EnvTimeout, "0", `FUNC_TIMEOUT is "0"`},
		{shimenv.EnvBodyLimitMB, "NaN", `REQ_MB_LIMIT is "NaN"`},
		{shimenv.EnvInterpreter, "no-such-node", "no-such-node"},
		{shimenv.EnvTracesEndpoint, "collector:4318", "export traces: the endpoint is not an http or https URL"},
	} {
		assert.Contains(t, launchShim(t, node, stringMap{test[0]: test[1]}).waitForTerminationLog(), test[2])
	}
}

func TestHandlerEnv_ExcludesShimVariables(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, runtime string) {
		env := startReadyShim(t, runtime, stringMap{"GREETING": "a=b\né", shimenv.EnvReadyNotifyToken: "secret"}).get("/env")
		assert.Subset(t, env.parseJSONObject(t), map[string]any{"GREETING": "a=b\né", "FUNC_NAME": "orders"})
		assert.NotContains(t, env.body, shimenv.EnvPrefix)
	})
}

func TestReadiness_ListensAndNotifiesOnlyAfterLoad(t *testing.T) {
	t.Parallel()
	notifications := make(chan string, 1)
	controller := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		notifications <- r.Method + " " + r.Header.Get("Authorization")
	}))
	defer controller.Close()
	barrierFile := filepath.Join(t.TempDir(), "gate")
	env := writeApp(t, stringMap{handlerJS: strings.ReplaceAll(
		`console.log("loading"); while (!require("fs").existsSync("GATE")); exports.main = () => "ok"`, "GATE", barrierFile)})
	env[shimenv.EnvReadyNotifyURL], env[shimenv.EnvReadyNotifyToken] = controller.URL, "token"

	p := launchShim(t, node, env)
	p.waitForLog("loading")
	probeResponses := make(chan testResponse)
	go func() {
		response, _ := p.tryRequest(http.MethodGet, p.buildAdminURL(shimenv.ReadyPath), "")
		probeResponses <- response
	}()
	assert.Equal(t, http.StatusOK, p.getAdmin(shimenv.HealthPath).status)
	_, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.getAddress())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.Empty(t, notifications)

	require.NoError(t, os.WriteFile(barrierFile, nil, 0o600))
	assert.Equal(t, http.StatusOK, (<-probeResponses).status)
	assert.Equal(t, "POST Bearer token", <-notifications)
	assert.Equal(t, "ok", p.get("/").body)
}
