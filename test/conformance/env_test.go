package conformance

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/harness"
)

func newConfigMapEnvVar(name, configMap, key string) corev1.EnvVar {
	selector := &corev1.ConfigMapKeySelector{Name: configMap, Key: key}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: selector}}
}

func withPasswordFromSecret(secret string) harness.Mutation {
	selector := &corev1.SecretKeySelector{Name: secret, Key: "password"}
	return func(s *v1alpha2.FunctionSpec) {
		s.Env = []corev1.EnvVar{{Name: "PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}}}
	}
}

func TestEnv_ContainsOnlyFunctionVariables(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Create(&corev1.ConfigMap{Name: "settings", Data: map[string]string{"host": "db", "port": "5432"}})
	fn := s.Deploy(harness.NewNodeFunction("orders", "return { ...process.env }", func(s *v1alpha2.FunctionSpec) {
		s.EnvFrom = []corev1.EnvFromSource{{Prefix: "DB_", ConfigMapRef: &corev1.ConfigMapEnvSource{Name: "settings"}}}
		s.Env = []corev1.EnvVar{
			newConfigMapEnvVar("HOST", "settings", "host"),
			{Name: "DB_port", Value: "6543"},
			{Name: "URL", Value: "pg://$(HOST)/$$(HOST)"},
			{Name: "TEXT", Value: "$(whoami) `id` ; \"é\"\nsecond line"},
		}
	}))
	var env map[string]string
	require.NoError(t, json.Unmarshal([]byte(s.GetBody(fn.Status.URL)), &env))
	assert.Subset(t, env, map[string]string{
		"HOST": "db", "DB_host": "db", "DB_port": "6543", "URL": "pg://db/$(HOST)", "TEXT": "$(whoami) `id` ; \"é\"\nsecond line",
		"FUNC_NAME": "orders", "SERVICE_NAMESPACE": s.Namespace, "FUNC_RUNTIME": "nodejs26",
	})
	assert.NotContains(t, env, harness.DeveloperSecret)
}

func TestSecretEnv_FollowsCreationRotationAndDeletion(t *testing.T) {
	t.Parallel()
	harness.SkipIfShort(t)
	s := harness.New(t)
	s.Create(harness.NewNodeFunction("orders", "return process.env.PASSWORD", withPasswordFromSecret("db")))
	if !s.DriverInfo().Supports(driver.SecretEnv) {
		s.WaitForFailure("orders", "secretKeyRef")
		return
	}
	s.WaitForFailure("orders", `Secret "db" does not exist`)
	s.ApplySecret("db", map[string]string{"other": "x"})
	s.WaitForFailure("orders", `Secret "db" has no key "password"`)
	s.ApplySecret("db", map[string]string{"password": "first-value"})
	fn := s.WaitReady("orders")
	unaffectedURL := s.Deploy(harness.NewNodeFunction("bystander", "return globalThis.born ??= String(Math.random())")).Status.URL
	instanceID := s.GetBody(unaffectedURL)
	stopLoad := s.StartLoad(fn.Status.URL)

	s.ApplySecret("db", map[string]string{"password": "second-value"})
	s.WaitForBody(fn.Status.URL, "second-value")
	assert.Equal(t, fn.Status.Revision, s.WaitReady("orders").Status.Revision, "a rotation must not create a revision")
	assert.Equal(t, instanceID, s.GetBody(unaffectedURL), "only Functions that reference the Secret may restart")
	assert.NotContains(t, s.Kubectl("get", "fn,controllerrevisions,deployments,pods,events", "-o", "yaml"), "second-value")

	s.Kubectl("delete", "secret", "db")
	s.WaitForFailure("orders", `Secret "db" does not exist`)
	s.WaitForBody(fn.Status.URL, "second-value")
	stopLoad()
}

func TestLoadError_RedactsSecretValues(t *testing.T) {
	t.Parallel()
	harness.RequireFeatures(t, driver.SecretEnv)
	s := harness.New(t)
	s.ApplySecret("db", map[string]string{"password": "correct-horse"})
	s.Create(harness.NewInlineFunction("orders", v1alpha2.NodeJS26, "throw new Error('cannot log in with ' + process.env.PASSWORD)", withPasswordFromSecret("db")))
	s.WaitForFailure("orders", "cannot log in with $(PASSWORD)")
	assert.NotContains(t, s.Kubectl("get", "fn,events", "-o", "yaml"), "correct-horse")
}
