package testutil

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// ParseYAML decodes text into a T by its JSON tags. An unknown or duplicate field stops the test.
// T may be a pointer, such as *unstructured.Unstructured.
func ParseYAML[T any](t testing.TB, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &value), "YAML input:\n%s", text)
	return value
}
