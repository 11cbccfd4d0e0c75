package install

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The subtests run sequentially on one cluster, so each installation attempt follows the previous failed attempts.
func TestInstall_WithBadInput(t *testing.T) {
	c := requireFreshCluster(t)

	t.Run("missing StorageClass", func(t *testing.T) {
		const annotation = "storageclass.kubernetes.io/is-default-class"
		c.assertInstallFails(t, []string{"--image", c.image, "--storage-class", "fast"}, `no StorageClass "fast"`, "--storage-class")
		c.runCommand("kubectl", "annotate", "storageclass", "local", annotation+"-")
		defer c.runCommand("kubectl", "annotate", "storageclass", "local", annotation+"=true")
		c.assertInstallFails(t, []string{"--image", c.image}, "no default StorageClass", "--storage-class")
	})
	t.Run("unreachable registry of the image", func(t *testing.T) {
		address := os.Getenv("TESTCLUSTER_NODE") + ":1" // Nothing in the cluster listens on port 1.
		c.assertInstallFails(t, []string{"--image", address + "/polyfn:latest"}, address, "connection refused", "--image")
	})
	t.Run("untrusted certificate", func(t *testing.T) {
		c.assertInstallFails(t, []string{"--image", c.image}, "docker.io", "unknown authority", "--ca-bundle")
	})
	t.Run("unreachable Docker Hub", func(t *testing.T) {
		// The table exists only in the test cluster's network namespace.
		c.runWithInput(`table ip firewall {
			chain input { type filter hook input priority -10; ip daddr index.docker.io drop; }
		}`, "nft", "--file=-")
		defer c.runCommand("nft", "delete table ip firewall")
		c.assertInstallFails(t, []string{"--image", c.image, "--ca-bundle", c.caFile}, "docker.io", "spec.runtimes")
	})
	c.runCommand(c.polyfn, "install", "--image", c.image, "--ca-bundle", c.caFile)
}

// assertInstallFails asserts that polyfn install fails within a minute, with an error that has each of expectedParts.
func (c cluster) assertInstallFails(t *testing.T, args []string, expectedParts ...string) {
	t.Helper()
	startTime := time.Now()
	output, err := exec.CommandContext(t.Context(), c.polyfn, append([]string{"install", "--timeout=2m"}, args...)...).CombinedOutput()
	t.Logf("%s", output)
	require.Error(t, err)
	assert.Less(t, time.Since(startTime), time.Minute)
	for _, part := range expectedParts {
		assert.Contains(t, string(output), part)
	}
}
