package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/bench"
	"github.com/polyfn/polyfn/test/harness"
)

type jsonObject = map[string]any

type toolResult struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent jsonObject
}

// mcpClient calls polyfn mcp through the official TypeScript client.
type mcpClient struct {
	cliFixture
	nodeModulesDir string
	flags          []string
	toolNames      []string
}

// callTool calls tool in a new session.
func (a *mcpClient) callTool(tool string, arguments jsonObject) toolResult {
	a.T.Helper()
	toolCalls, err := json.Marshal([]jsonObject{{"name": tool, "arguments": arguments}})
	require.NoError(a.T, err)
	server := a.newCommand(append([]string{"mcp"}, a.flags...)...)
	client := exec.CommandContext(a.T.Context(), "node", append([]string{"testdata/mcp-client.cjs"}, server.Args...)...)
	client.Env, client.Stdin, client.Stderr = append(server.Environ(), "NODE_PATH="+a.nodeModulesDir), bytes.NewReader(toolCalls), os.Stderr
	output, err := client.Output()
	require.NoError(a.T, err)

	var session struct {
		Tools   []struct{ Name string }
		Results []toolResult
	}
	require.NoError(a.T, json.Unmarshal(output, &session))
	a.toolNames = nil
	for _, tool := range session.Tools {
		a.toolNames = append(a.toolNames, tool.Name)
	}
	return session.Results[0]
}

func (a *mcpClient) requireSuccess(tool string, arguments jsonObject) jsonObject {
	a.T.Helper()
	result := a.callTool(tool, arguments)
	require.False(a.T, result.IsError, "%s: %v", tool, result.Content)
	return result.StructuredContent
}

func (a *mcpClient) requireError(tool string, arguments jsonObject) string {
	a.T.Helper()
	result := a.callTool(tool, arguments)
	require.True(a.T, result.IsError, "%s: %v", tool, result.Content)
	return result.Content[0].Text
}

func TestMCP_ManagesFunctionLifecycle(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	harness.RequireFeatures(t, driver.Logs, driver.SecretEnv)
	const password = `s3cr"et-pass`
	a := &mcpClient{cliFixture: newCLIFixture(t), nodeModulesDir: bench.InstallNPM(t, "@modelcontextprotocol/sdk@1.32.3")}
	a.ApplySecret("db", map[string]string{"password": password})
	nameArguments := jsonObject{"name": "app"}
	newInlineSource := func(source string) jsonObject { return jsonObject{"inline": jsonObject{"source": source}} }
	createArguments := jsonObject{"name": "app", "spec": jsonObject{
		"runtime":  "nodejs26",
		"replicas": jsonObject{"min": 1, "max": 2},
		"env":      []jsonObject{{"name": "PASSWORD", "valueFrom": jsonObject{"secretKeyRef": jsonObject{"name": "db", "key": "password"}}}},
		"source": newInlineSource(`module.exports = { main: (event) => {
			console.log("using", process.env.PASSWORD);
			return { got: event.data, password: process.env.PASSWORD };
		} };`),
	}}

	assert.Contains(t, a.requireError("create_function", jsonObject{"name": "app", "spec": jsonObject{"runtime": "cobol", "source": newInlineSource("x")}}), "runtime")
	a.requireSuccess("create_function", createArguments)
	a.WaitReady("app")
	assert.Contains(t, a.requireError("create_function", createArguments), "already exists")

	responseBody := a.requireSuccess("invoke_function", jsonObject{"name": "app", "data": `{"n": 1}`})
	assert.Subset(t, responseBody, jsonObject{"status": 200.0, "body": `{"got":{"n":1},"password":"[redacted]"}`})
	a.WaitUntil(func(t *assert.CollectT) { assert.Contains(t, a.runCommand("logs", "app"), "using "+password) })
	assert.Contains(t, a.requireSuccess("get_function_logs", nameArguments)["logs"], "using [redacted]\n")

	updateResult := a.callTool("update_function", jsonObject{"name": "app", "spec": jsonObject{"source": newInlineSource(`throw new Error("no " + process.env.PASSWORD);`)}})
	assert.NotContains(t, updateResult.Content[0].Text, "et-pass")
	a.WaitForFailure("app")
	functionJSON := a.callTool("get_function", nameArguments).Content[0].Text
	assert.Contains(t, functionJSON, "Error: no ")
	assert.NotContains(t, functionJSON, "et-pass")

	a.requireSuccess("update_function", jsonObject{"name": "app", "remove": []string{"env"}, "spec": jsonObject{"source": newInlineSource(`exports.main = () => "mended";`)}})
	assert.Empty(t, a.WaitReady("app").Spec.Env)
	assert.Equal(t, "mended", a.requireSuccess("invoke_function", nameArguments)["body"])

	a.flags = []string{"--read-only"}
	assert.NotContains(t, a.requireSuccess("get_function_logs", nameArguments)["logs"], "et-pass", "an earlier revision printed it")
	assert.Contains(t, a.requireError("delete_function", nameArguments), "unknown tool")
	assert.Equal(t, []string{"get_function", "get_function_logs", "list_functions"}, a.toolNames)
	assert.Len(t, a.requireSuccess("list_functions", jsonObject{})["functions"], 1)

	a.flags = nil
	a.requireSuccess("delete_function", nameArguments)
	a.WaitUntil(func(t *assert.CollectT) { assert.Empty(t, a.runCommand("list")) })
}
