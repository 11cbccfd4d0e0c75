package buildtest

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/platform/toolchain"
	"github.com/polyfn/polyfn/test/mirror"
)

// FindInterpreter returns the path of the host's interpreter for runtime.
func FindInterpreter(ctx context.Context, runtime v1alpha2.Runtime) (string, error) {
	interpreter, err := toolchain.FindInterpreter(ctx, runtime)
	return interpreter.Path, err
}

// RunHandler executes the handler file in the app directory dir, and returns its output.
func (f *Fixture) RunHandler(runtime v1alpha2.Runtime, dir string) string {
	f.Helper()
	program, err := FindInterpreter(f.Context(), runtime)
	require.NoError(f, err)
	command := exec.CommandContext(f.Context(), program, filepath.Join(dir, "function", runtime.HandlerFile()))
	command.Env = []string{"PYTHONPATH=" + filepath.Join(dir, "site-packages")}
	output, err := command.CombinedOutput()
	require.NoError(f, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// Languages lists a handler for each runtime. Each handler imports the declared library "greeter", and an undeclared
// library that Kyma's runtimes provide.
var Languages = []struct {
	Runtime                                 v1alpha2.Runtime
	Code, Dependencies, MissingDependencies string
	Publish                                 func(m *mirror.Mirror, version string)
}{
	{
		v1alpha2.NodeJS26, "console.log(require('greeter'), require('axios'))\n", `{"dependencies":{"greeter":"^1"}}`, `{"dependencies":{"no-such":"1"}}`,
		func(m *mirror.Mirror, version string) {
			m.PublishNPM("greeter", version, "module.exports = '"+version+"'")
			m.PublishNPM("axios", "1.0.0", "module.exports = 'supplied'")
		},
	},
	{
		v1alpha2.Python312, "import greeter, requests\nprint(greeter.word, requests.word)\n", "greeter", "no-such",
		func(m *mirror.Mirror, version string) {
			m.PublishWheel("greeter", version, "word = '"+version+"'")
			m.PublishWheel("requests", "2.0", "word = 'supplied'")
		},
	},
}
