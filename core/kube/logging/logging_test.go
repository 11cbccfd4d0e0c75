package logging_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/kube/logging"
)

type spec = v1alpha1.ServerlessSpec

func newServerlesses(namespace string, specs ...spec) []v1alpha1.Serverless {
	var serverlesses []v1alpha1.Serverless
	for _, s := range specs {
		serverlesses = append(serverlesses, v1alpha1.Serverless{Namespace: namespace, Spec: s})
	}
	return serverlesses
}

func TestConfigure_AppliesToDerivedLoggers(t *testing.T) {
	var out strings.Builder
	rootLogger := logging.New(&out, logging.Controller, logging.JSON)
	derivedLogger := rootLogger.WithName("reconciler").WithValues("function", "orders")
	for name, c := range map[string]struct {
		serverlesses []v1alpha1.Serverless
		lines        int
		json         bool
	}{
		"defaults":                    {nil, 2, true},
		"debug":                       {newServerlesses(meta.SystemNamespace, spec{ControllerLogLevel: "debug"}), 3, true},
		"Kyma's spelling":             {newServerlesses(meta.SystemNamespace, spec{LogLevel: "error", LogFormat: "console"}, spec{}), 1, false},
		"the most verbose wins":       {newServerlesses(meta.SystemNamespace, spec{LogLevel: "warn"}, spec{LogLevel: "debug"}), 3, true},
		"the gateway's is its own":    {newServerlesses(meta.SystemNamespace, spec{GatewayLogLevel: "debug"}), 2, true},
		"other namespaces do nothing": {newServerlesses("tenant", spec{LogLevel: "debug", LogFormat: "console"}), 2, true},
	} {
		out.Reset()
		rootLogger.Configure(c.serverlesses)
		derivedLogger.V(1).Info("detail")
		derivedLogger.Info("message")
		derivedLogger.Error(assert.AnError, "failure")
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		assert.Len(t, lines, c.lines, name)
		for _, line := range lines {
			assert.Equal(t, c.json, json.Valid([]byte(line)), "%s: %s", name, line)
			assert.Contains(t, line, "orders", name)
		}
	}
}
