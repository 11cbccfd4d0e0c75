// Package docs runs the commands in the documentation and checks their output.
package docs

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/platform/freeport"
	"github.com/polyfn/polyfn/test/harness"
)

// documentedAddress is replaced with an unused address, which is the only change to a page's commands.
const documentedAddress = "127.0.0.1:8080"

// step is a block of commands and its documented output.
type step struct {
	commands      string
	expectedLines []string
}

func parseSteps(page string) (steps []step) {
	for _, block := range regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			steps = append(steps, step{commands: block[2]})
		} else {
			steps[len(steps)-1].expectedLines = strings.Split(strings.TrimSpace(block[2]), "\n")
		}
	}
	return steps
}

// scriptPrelude defines serve, which starts a server in the background and waits until it is ready. It
// replaces the separate terminal that the documentation uses.
const scriptPrelude = `set -eo pipefail
exec 2>&1
serve() {
	"$@" >"$SERVER_LOG" 2>&1 &
	server=$!
	trap 'kill $server; wait $server || true' EXIT
	until grep -qs ^ready "$SERVER_LOG"; do kill -0 $server || { cat "$SERVER_LOG"; exit 1; }; sleep 0.1; done
}
`

const stepSeparator = "\n-- next step --\n"

// runPage runs the commands of page in one shell in dir, and checks the output of each block.
func runPage(t *testing.T, page, dir string, env ...string) {
	t.Helper()
	address, err := freeport.AllocateAddress(t.Context())
	require.NoError(t, err)
	steps := parseSteps(strings.ReplaceAll(page, documentedAddress, address))
	require.NotEmpty(t, steps)
	serverReplacer := strings.NewReplacer("polyfn dev\n", "serve polyfn dev --listen "+address+"\n", "make run\n", "serve make run LISTEN="+address+"\n")
	script := []string{scriptPrelude}
	for _, step := range steps {
		script = append(script, serverReplacer.Replace(step.commands), "printf '%s' '"+stepSeparator+"'")
	}

	shell := exec.CommandContext(t.Context(), "bash", "-c", strings.Join(script, "\n"))
	shell.Dir = dir
	// No cluster is configured until a command of the page sets KUBECONFIG.
	shell.Env = append(append(os.Environ(), "KUBECONFIG="+os.DevNull, "SERVER_LOG="+filepath.Join(t.TempDir(), "log")), env...)
	output, err := shell.Output()
	require.NoError(t, err, "%s", output)
	for i, actual := range strings.Split(string(output), stepSeparator)[:len(steps)] {
		assert.Regexp(t, buildOutputPattern(steps[i].expectedLines), actual, steps[i].commands)
	}
}

// buildOutputPattern returns a regular expression that matches lines in order, ignoring revision IDs, ages
// and column widths.
func buildOutputPattern(lines []string) string {
	patterns := []string{"(?ms)"}
	for _, line := range lines {
		line = regexp.QuoteMeta(line)
		line = regexp.MustCompile(`\b[a-f][0-9a-f]{9}\b`).ReplaceAllString(line, `\w{10}`)
		line = regexp.MustCompile(` \d+s$`).ReplaceAllString(line, ` \w+`)
		patterns = append(patterns, "^"+strings.Join(strings.Fields(line), " +")+"$.*")
	}
	return strings.Join(patterns, "")
}

func readRepositoryFile(t *testing.T, name string) string {
	t.Helper()
	root, err := harness.Root()
	require.NoError(t, err)
	page, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(page)
}

func TestGettingStarted_CommandsPrintDocumentedOutput(t *testing.T) {
	binary, err := harness.Binary()
	require.NoError(t, err)
	runPage(t, readRepositoryFile(t, "docs/getting-started.md"), t.TempDir(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
}

func TestReadme_QuickStartPrintsDocumentedOutput(t *testing.T) {
	root, err := harness.Root()
	require.NoError(t, err)
	// Symbolic links simulate a fresh clone, and keep its state and binaries out of the repository.
	clone := t.TempDir()
	for _, name := range []string{"api", "cmd", "config", "core", "drivers", "samples", "test", "Makefile", "go.mod", "go.sum"} {
		require.NoError(t, os.Symlink(filepath.Join(root, name), filepath.Join(clone, name)))
	}
	quickStart, _, _ := strings.Cut(readRepositoryFile(t, "README.md"), "\n## ")
	runPage(t, quickStart, clone, "POLYFN_TOOLS="+cmp.Or(os.Getenv("POLYFN_TOOLS"), filepath.Join(root, ".tools")))
}
