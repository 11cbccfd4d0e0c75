package mcp

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/cli/client"
)

func TestNewRedactor_RedactsEncodedValues(t *testing.T) {
	redactText := newRedactor([]string{"hunter", "hunter2&\"co\"\n", "-----KEY-----\r\nAAAABBBB\r\n", "1", ""})
	for text, expected := range map[string]string{
		`hunter2&"co"!`:             "[redacted]!",
		`{"p":"hunter2&\"co\""}`:    `{"p":"[redacted]"}`,
		"db://u:hunter2%26%22co%22": "db://u:[redacted]",
		"aHVudGVy":                  "[redacted]",
		"line 2 is AAAABBBB":        "line 2 is [redacted]",
		"1 plain text":              "1 plain text",
	} {
		assert.Equal(t, expected, redactText(text))
	}
}

func TestCallTool_ValidatesArgumentsAgainstCRDSchema(t *testing.T) {
	const noClusterMessage = "no cluster is configured"
	server, err := NewServer(Options{Connect: func() (*client.Client, string, error) { return nil, "", errors.New(noClusterMessage) }})
	require.NoError(t, err)
	clientTransport, serverTransport := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverTransport, nil)
	require.NoError(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientTransport, nil)
	require.NoError(t, err)
	defer session.Close()

	for _, test := range []struct{ tool, spec, expected string }{
		{"create_function", `{"source": {"inline": {"source": "a"}}, "replicas": 2, "resources": {"limits": {"cpu": "1"}}}`, noClusterMessage},
		{"create_function", `{"source": {"inline": {"source": "a"}}, "replicas": {"min": 0}}`, noClusterMessage},
		{"create_function", `{"source": {"inline": {"source": "a"}}, "replicas": {"mni": 0}}`, "replicas"},
		{"create_function", `{"source": {"inline": {"source": "a"}}, "runtime": "cobol"}`, "python312"},
		{"create_function", `{"source": {"inline": {"dependencies": "a"}}}`, "missing properties"},
		{"update_function", `{"source": {"inline": {"dependencies": "a"}}}`, noClusterMessage},
		{"update_function", `{"env": [{"value": "a"}]}`, "missing properties"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: test.tool, Arguments: json.RawMessage(`{"name": "a", "spec": ` + test.spec + `}`)})
		require.NoError(t, err)
		require.True(t, result.IsError)
		text, _ := result.Content[0].(*mcp.TextContent)
		assert.Contains(t, text.Text, test.expected, test.spec)
	}
}
