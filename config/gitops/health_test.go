package gitops_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// buildArgoCDConfig applies the component to an Argo CD installation and returns the data of argocd-cm.
func buildArgoCDConfig(t *testing.T) map[string]string {
	t.Helper()
	files := filesys.MakeFsInMemory()
	for _, name := range []string{"kustomization.yaml", "health.lua"} {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, files.WriteFile("/gitops/"+name, content))
	}
	require.NoError(t, files.WriteFile("/argocd/kustomization.yaml", []byte("{namespace: argocd, resources: [install.yaml], components: [../gitops]}")))
	require.NoError(t, files.WriteFile("/argocd/install.yaml", []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata: {url: existing}")))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/argocd")
	require.NoError(t, err)
	require.Len(t, built.Resources(), 1)
	configMap := built.Resources()[0]
	require.Equal(t, "argocd-cm", configMap.GetName())
	return configMap.GetDataMap()
}

// runHealthCheck runs script as Argo CD does: with manifest as obj, and without the string library.
func runHealthCheck(t *testing.T, script, manifest string) (status, message string) {
	t.Helper()
	var object any
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &object))
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", convertToLua(state, object))
	require.NoError(t, state.DoString(script))
	result := state.CheckTable(-1)
	return result.RawGetString("status").String(), result.RawGetString("message").String()
}

func convertToLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(convertToLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, convertToLua(state, item))
		}
	}
	return table
}

func TestComponent_AddsCheckForEachKindAndKeepsExistingKeys(t *testing.T) {
	script, err := os.ReadFile("health.lua")
	require.NoError(t, err)
	expected := map[string]string{"url": "existing"}
	for _, crdFile := range []string{
		"serverless.kyma-project.io_functions", "operator.kyma-project.io_serverlesses",
		"oci.oracle.com_functionsapplications", "oci.oracle.com_functionsfunctions",
	} {
		var crd struct {
			Spec struct {
				Group string
				Names struct{ Kind string }
			}
		}
		content, err := os.ReadFile("../crd/" + crdFile + ".yaml")
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(content, &crd))
		expected["resource.customizations.health."+crd.Spec.Group+"_"+crd.Spec.Names.Kind] = string(script)
	}
	assert.Equal(t, expected, buildArgoCDConfig(t))
}

func TestHealthCheck_MapsStatusToHealth(t *testing.T) {
	script := buildArgoCDConfig(t)["resource.customizations.health.serverless.kyma-project.io_Function"]
	const unobserved = "Waiting for the controller to observe generation 2"
	formatStatus := func(generation, status, reason string) string {
		return "status: {observedGeneration: " + generation + ", conditions: [{type: BuildReady, status: 'True', message: built}, " +
			"{type: Ready, status: '" + status + "', reason: " + reason + ", message: details}]}"
	}
	for name, test := range map[string]struct{ status, expectedHealth, expectedMessage string }{
		"no status":             {"", "Progressing", unobserved},
		"default status":        {"status: {observedGeneration: -1}", "Progressing", unobserved},
		"stale success":         {formatStatus("1", "True", "Serving"), "Progressing", unobserved},
		"stale failure":         {formatStatus("1", "False", "InstallFailed"), "Progressing", unobserved},
		"no conditions":         {"status: {observedGeneration: 2}", "Progressing", "Waiting for the Ready condition"},
		"building":              {formatStatus("2", "Unknown", "Building"), "Progressing", "details"},
		"pending load balancer": {formatStatus("2", "False", "AddressPending"), "Progressing", "details"},
		"failed":                {formatStatus("2", "False", "InstallFailed"), "Degraded", "details"},
		"ready":                 {formatStatus("2", "True", "Serving"), "Healthy", "details"},
		"scaled to zero":        {formatStatus("2", "True", "Sleeping"), "Healthy", "details"},
	} {
		t.Run(name, func(t *testing.T) {
			health, message := runHealthCheck(t, script, "metadata: {generation: 2}\n"+test.status)
			assert.Equal(t, test.expectedHealth, health)
			assert.Equal(t, test.expectedMessage, message)
		})
	}
}
