package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/testca"
)

// envClusterDomain is set by make test-install to the cluster domain.
const envClusterDomain = "POLYFN_INSTALL_DOMAIN"

// cluster holds the settings of a test cluster on which Polyfn is not yet installed.
type cluster struct {
	t                             *testing.T
	domain, image, caFile, polyfn string
}

func requireFreshCluster(t *testing.T) cluster {
	t.Helper()
	domain := os.Getenv(envClusterDomain)
	if domain == "" {
		t.Skip("this test needs a fresh test cluster: run make test-install")
	}
	c := cluster{
		t: t, domain: domain, polyfn: joinRepositoryPath(t, "bin/polyfn"),
		image: os.Getenv("TESTCLUSTER_REGISTRY") + "/polyfn:latest", caFile: os.Getenv(testca.EnvCertificateFile),
	}
	require.NotEmpty(t, c.caFile, "this test runs only under testcluster exec")
	require.NotContains(t, c.runCommand("kubectl", "get", "crds", "--output=name"), "kyma-project.io", "Polyfn is installed already")
	return c
}

func joinRepositoryPath(t *testing.T, path string) string {
	t.Helper()
	root, err := harness.Root()
	require.NoError(t, err)
	return filepath.Join(root, path)
}

// runCommand runs argv and returns its standard output. It fails the test if the command fails.
func (c cluster) runCommand(argv ...string) string {
	c.t.Helper()
	return c.runWithInput("", argv...)
}

func (c cluster) runWithInput(stdin string, argv ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(c.t.Context(), argv[0], argv[1:]...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	require.NoError(c.t, err, "%s\n%s%s", command, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}
