package install

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestInstall_WithHelm(t *testing.T) {
	c := requireFreshCluster(t)
	chart := filepath.Join(t.TempDir(), "polyfn")
	c.runCommand(joinRepositoryPath(t, "bin/polyfn-release"), "chart", chart)
	c.runCommand("helm", "install", "polyfn", chart, "--set", "image="+c.image, "--set-file", "caBundle="+c.caFile)
	c.verifyFunctions()
}

func TestInstall_WithCLI(t *testing.T) {
	c := requireFreshCluster(t)
	c.runCommand(c.polyfn, "install", "--image", c.image, "--ca-bundle", c.caFile)
	c.verifyFunctions()
}

// verifyFunctions deploys the README's Function and a git-sourced Function, and checks their responses on each node.
func (c cluster) verifyFunctions() {
	c.runWithInput(readREADMEFunction(c.t), "kubectl", "apply", "--filename=-")
	c.createGitFunction()
	expectedBodies := map[string]string{"hello": "Hello World!", "from-git": "Hello from npm"}

	nodes := strings.Fields(c.runCommand("kubectl", "get", "nodes", "--output=jsonpath={.items[*].metadata.name}"))
	require.Len(c.t, nodes, 2)
	c.waitUntilReady()
	for _, node := range nodes {
		c.moveFunctionPods(node)
		for name, expectedBody := range expectedBodies {
			c.waitForResponse(name, node, expectedBody)
			assert.Equal(c.t, expectedBody, c.runCommand(c.polyfn, "invoke", name))
		}
	}
	assert.Empty(c.t, c.runCommand("kubectl", "get", "serverless", "--all-namespaces", "--output=jsonpath={.items[*].spec.runtimes}"))
}

func readREADMEFunction(t *testing.T) string {
	t.Helper()
	readme, err := os.ReadFile(joinRepositoryPath(t, "README.md"))
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(readme)
	require.NotNil(t, match, "README.md has no YAML block")
	return string(match[1])
}

func (c cluster) createGitFunction() {
	mirror.StartPublicNPM(c.t).PublishNPM("greeter", "1.0.0", "module.exports = 'Hello from npm'")
	server := gitserver.Start(c.t, os.Getenv("TESTCLUSTER_NODE"))
	server.Commit(map[string]string{
		"handler.js":   "exports.main = () => require('greeter')",
		"package.json": `{"dependencies": {"greeter": "^1"}}`,
	})
	c.runWithInput(`
apiVersion: v1
kind: Secret
metadata: {name: git}
stringData: {username: `+gitserver.Username+`, password: `+gitserver.Password+`}
---
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata: {name: from-git}
spec:
  runtime: nodejs26
  source:
    gitRepository:
      url: "`+server.HTTPS+`"
      auth: {type: basic, secretName: git}
`, "kubectl", "apply", "--filename=-")
}

// waitUntilReady waits for every Function, and logs their status if one does not become Ready.
func (c cluster) waitUntilReady() {
	defer func() {
		if c.t.Failed() {
			c.t.Log(c.runCommand("kubectl", "get", "functions", "--output=jsonpath={.items[*].status.conditions}"))
			c.t.Log(c.runCommand("kubectl", "get", "pods", "--all-namespaces", "--output=wide"))
		}
	}()
	c.runCommand("kubectl", "wait", "functions", "--all", "--for=condition=Ready", "--timeout="+harness.Timeout.String())
}

// moveFunctionPods cordons every node except node, and deletes the function pods on the cordoned nodes.
func (c cluster) moveFunctionPods(node string) {
	c.runCommand("kubectl", "uncordon", node)
	c.runCommand("kubectl", "cordon", "--selector=kubernetes.io/hostname!="+node)
	c.runCommand("kubectl", "delete", "pods", "--field-selector=spec.nodeName!="+node)
}

// waitForResponse waits until the Function has a ready pod on node, and responds at its URL through the cluster's DNS.
func (c cluster) waitForResponse(name, node, expectedBody string) {
	c.runCommand("kubectl", "wait", "pods", "--selector="+meta.LabelFunction+"="+name+","+meta.LabelRevision,
		"--field-selector=spec.nodeName="+node, "--for=condition=Ready", "--timeout="+harness.Timeout.String())
	url := c.runCommand("kubectl", "get", "function", name, "--output=jsonpath={.status.url}")
	require.Contains(c.t, url, ".svc."+c.domain)
	httpClient := http.Client{Timeout: 5 * time.Second}
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		response, err := httpClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Equal(t, expectedBody, string(body))
	}, time.Minute, 200*time.Millisecond)
}
