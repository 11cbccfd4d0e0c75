package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/selfimage"
)

// Run runs a command to completion and returns its combined output.
func Run(tb testing.TB, command ...string) string {
	tb.Helper()
	output, err := exec.CommandContext(tb.Context(), command[0], command[1:]...).CombinedOutput()
	require.NoError(tb, err, "%s:\n%s", strings.Join(command, " "), output)
	return string(output)
}

// FindRepositoryRoot returns the root directory of the repository.
func FindRepositoryRoot(tb testing.TB) string {
	tb.Helper()
	return filepath.Dir(strings.TrimSpace(Run(tb, "go", "env", "GOMOD")))
}

// Build compiles a program of this module, such as cmd/polyfn-shim, and returns its path.
func Build(tb testing.TB, pkg string) string {
	tb.Helper()
	program := filepath.Join(getToolsDir(tb), "bin", filepath.Base(pkg))
	Run(tb, "go", "build", "-C", FindRepositoryRoot(tb), "-tags", selfimage.BuildTags, "-o", program, "./"+pkg)
	return program
}

// InstallNPM installs packages (name@version) once, and returns their node_modules directory.
func InstallNPM(tb testing.TB, packages ...string) string {
	tb.Helper()
	return filepath.Join(installOnce(tb, packages, "npm", "install", "--no-audit", "--no-fund", "--prefix"), "node_modules")
}

// InstallConda installs conda-forge packages (name=version) once, and returns their prefix.
func InstallConda(tb testing.TB, packages ...string) string {
	tb.Helper()
	return installOnce(tb, packages, "micromamba", "create", "--yes", "--channel", "conda-forge", "--prefix")
}

func installOnce(tb testing.TB, packages []string, installer ...string) string {
	tb.Helper()
	dir := filepath.Join(getToolsDir(tb), strings.NewReplacer("/", "-", "=", "-").Replace(strings.Join(packages, "_")))
	markerFile := dir + ".installed"
	if _, err := os.Stat(markerFile); err != nil {
		require.NoError(tb, os.RemoveAll(dir))
		Run(tb, append(append(installer, dir), packages...)...)
		require.NoError(tb, os.WriteFile(markerFile, nil, 0o600))
	}
	return dir
}

func getToolsDir(tb testing.TB) string {
	tb.Helper()
	return filepath.Join(FindRepositoryRoot(tb), ".tools", "bench")
}
