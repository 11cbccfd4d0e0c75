package validate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/core/model/validate"
	"github.com/polyfn/polyfn/test/apiserver"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

func TestCheck_AgreesWithAPIServer(t *testing.T) {
	const validManifest = "apiVersion: serverless.kyma-project.io/v1alpha2\nkind: Function\nmetadata:\n  name: app\n" +
		"spec:\n  runtime: nodejs26\n  source:\n    inline: {source: code}\n"
	replaceInManifest := func(old, replacement string) string { return strings.Replace(validManifest, old, replacement, 1) }
	validator, err := validate.New("")
	require.NoError(t, err)
	admin, namespace := apiserver.NewAdminClient(t), apiserver.CreateNamespace(t)

	for text, expected := range map[string]string{
		validManifest: "",
		validManifest + "  replicas: {min: 0, max: 2}\n":                 "",
		validManifest + "  env:\n  labels: null\n":                       "",
		validManifest + "  resources: {limits: {cpu: 1, memory: 1Gi}}\n": "",

		validManifest + "  timeoutseconds: 3\n":                       "spec.timeoutseconds: unknown field; did you mean timeoutSeconds?",
		validManifest + "  env: [{name: A, vaule: b}]\n":              "spec.env[0].vaule: unknown field; did you mean value?",
		validManifest + "  dependencies: axios\n":                     "spec.dependencies: unknown field; did you mean spec.source.inline.dependencies?",
		validManifest + "replicas: 2\n":                               "replicas: unknown field; did you mean spec.replicas?",
		validManifest + "  env: [{name: A, value: no}]\n":             "spec.env[0].value: must be text; put a number, true, false, yes or no in quotes",
		validManifest + "  env: {A: b}\n":                             "spec.env: must be of type array",
		validManifest + "  env: [{name: NODE_PATH}]\n":                "spec.env: these names are reserved",
		validManifest + "  replicas: {min: 3, max: 2}\n":              "spec.replicas.min: ",
		validManifest + "  replicas: {mni: 1}\n":                      `unknown field "mni"`,
		validManifest + "  http: {methods: [GET, GET]}\n":             "spec.http.methods[1]: Duplicate value",
		validManifest + "  traffic: [{revision: a, percent: 90}]\n":   "spec.traffic: the percents must add up to 100",
		validManifest + "    image: {name: app}\n":                    "spec.source: set exactly one of inline, gitRepository and image",
		replaceInManifest("nodejs26", "node"):                         `spec.runtime: Unsupported value: "node": supported values: "nodejs20"`,
		replaceInManifest("  runtime: nodejs26\n", ""):                "spec.runtime: is required with inline and git sources",
		replaceInManifest("name: app", "name: 1st"):                   "metadata.name also names a Service",
		replaceInManifest("name: app", "name: app\n  labels: {a: 1}"): "metadata: ",
		replaceInManifest("name: app", "name: app\n  lables: {}"):     "metadata.lables: unknown field",
		replaceInManifest("v1alpha2", "v1alpha1"):                     "apiVersion: Unsupported value",
		replaceInManifest("serverless.", "serverles."):                "must be serverless.kyma-project.io/v1alpha2",
		replaceInManifest("Function", "function"):                     "did you mean Function?",

		"{apiVersion: operator.kyma-project.io/v1alpha1, kind: Serverless, metadata: {name: a}, spec: {}}":            "",
		"{apiVersion: operator.kyma-project.io/v1alpha1, kind: Serverless, metadata: {name: a}, spec: {drivr: kyma}}": "did you mean driver?",
	} {
		objects, err := manifest.Decode("f.yaml", strings.NewReader(text))
		require.NoError(t, err)
		object := objects[0].Unstructured
		object.SetNamespace(namespace)

		errs, checked := validator.Check(t.Context(), object)
		require.True(t, checked, text)
		var messages []string
		for _, fieldErr := range errs {
			messages = append(messages, validate.FormatError(fieldErr))
		}
		rejection := admin.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
		assert.Equal(t, rejection != nil, len(errs) > 0, "%s\nserver: %v\nwe: %v", text, rejection, messages)
		assert.Equal(t, expected == "", len(errs) == 0, text)
		assert.Contains(t, strings.Join(messages, "\n"), expected)
	}
}
