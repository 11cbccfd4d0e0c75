package chart_test

import (
	"encoding/pem"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/cmd/polyfn-release/internal/chart"
	"github.com/polyfn/polyfn/core/cli/controlplane"
	"github.com/polyfn/polyfn/core/cli/install"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/platform/toolchain"
	"github.com/polyfn/polyfn/test/apiserver"
)

const image = "registry.example.com:5000/polyfn:v1"

var generateChart = sync.OnceValues(func() (chart.Chart, error) { return chart.Generate("v1.2.3", "") })

func TestMain(m *testing.M) { apiserver.Main(m) }

// helmClient runs Helm on a copy of the chart.
type helmClient struct {
	t                                *testing.T
	path, chartDirectory, kubeconfig string
}

func newHelmClient(t *testing.T, kubeconfig []byte) helmClient {
	t.Helper()
	helmChart, err := generateChart()
	require.NoError(t, err)
	helm := helmClient{t: t, chartDirectory: t.TempDir(), kubeconfig: writeFile(t, kubeconfig)}
	require.NoError(t, helmChart.WriteDirectory(helm.chartDirectory))
	helm.path, err = toolchain.FindHelm(t.Context())
	require.NoError(t, err)
	return helm
}

// runCommand runs helm with args and returns its stdout. On failure, the error includes its stderr.
func (h helmClient) runCommand(args ...string) (string, error) {
	command := exec.CommandContext(h.t.Context(), h.path, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+h.kubeconfig, "KUBECACHEDIR="+h.kubeconfig+".cache")
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = errors.Join(err, errors.New(stderr.String()))
	}
	return string(stdout), err
}

// runAction runs action (template, install or upgrade) for the Helm release "polyfn".
func (h helmClient) runAction(action string, args ...string) (string, error) {
	return h.runCommand(append([]string{action, "polyfn", h.chartDirectory, "--set", "image=" + image}, args...)...)
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// getCABundle returns a certificate with a byte order mark and CRLF line endings.
func getCABundle() []byte {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return []byte("\ufeff" + strings.ReplaceAll(string(certificate), "\n", "\r\n"))
}

// parseObjects indexes a YAML stream by kind and name, without Helm's annotations.
func parseObjects(t *testing.T, manifests string) map[string]map[string]any {
	t.Helper()
	objects := map[string]map[string]any{}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		annotations := map[string]string{}
		for key, value := range object.GetAnnotations() {
			if !strings.HasPrefix(key, "helm.sh/") {
				annotations[key] = value
			}
		}
		object.SetAnnotations(annotations)
		key := object.GetKind() + "/" + object.GetName()
		require.NotContains(t, objects, key)
		objects[key] = object.Object
	}
}

func TestTemplate_EqualsRender(t *testing.T) {
	helm, caBundle := newHelmClient(t, nil), getCABundle()
	caBundleFlag := "--set-file=caBundle=" + writeFile(t, caBundle)
	for name, testCase := range map[string]struct {
		options install.Options
		args    []string
	}{
		"defaults":          {},
		"caBundle":          {install.Options{CABundle: caBundle}, []string{caBundleFlag}},
		"storageClass":      {install.Options{StorageClass: "123"}, []string{"--set-string=storageClass=123"}},
		"ephemeralRegistry": {install.Options{EphemeralRegistry: true}, []string{"--set=ephemeralRegistry=true"}},
		"noRegistryProxy":   {install.Options{NoRegistryProxy: true}, []string{"--set=noRegistryProxy=true"}},
		"registrySecret":    {install.Options{RegistrySecret: "regcred"}, []string{"--set=registrySecret=regcred"}},
		"openShift":         {install.Options{OpenShift: true}, []string{"--set=openShift=true"}},
		"combined, with OpenShift detected": {
			install.Options{CABundle: caBundle, EphemeralRegistry: true, NoRegistryProxy: true, RegistrySecret: "regcred", OpenShift: true},
			[]string{caBundleFlag, "--set=ephemeralRegistry=true,noRegistryProxy=true,registrySecret=regcred", "--api-versions=security.openshift.io/v1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testCase.options.Image = image
			objects, err := install.Render(testCase.options)
			require.NoError(t, err)
			var expected strings.Builder
			require.NoError(t, install.WriteManifests(&expected, objects))
			actual, err := helm.runAction("template", testCase.args...)
			require.NoError(t, err)
			assert.Equal(t, parseObjects(t, expected.String()), parseObjects(t, actual))
		})
	}
}

func TestTemplate_InvalidValues(t *testing.T) {
	helm := newHelmClient(t, nil)
	privateKey := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("content")})
	for flag, expected := range map[string]string{
		"--set=image=":                                  "image is required",
		"--set=storageclass=ssd":                        "storageclass",
		"--set=caBundle=ca.crt":                         "--set-file caBundle=FILE",
		"--set=storageClass=ssd,ephemeralRegistry=true": "mutually exclusive",
		"--set-file=caBundle=" + writeFile(t, append(getCABundle(), privateKey...)): "no other PEM block",
	} {
		_, err := helm.runAction("template", flag)
		assert.ErrorContains(t, err, expected, flag)
	}
}

func TestWriteDirectory_RejectsOtherContent(t *testing.T) {
	helmChart, err := generateChart()
	require.NoError(t, err)
	assert.Equal(t, "1.2.3", helmChart.Version)
	require.ErrorContains(t, helmChart.WriteDirectory(filepath.Dir(writeFile(t, nil))), "is not empty")
	assert.NoError(t, helmChart.WriteDirectory(newHelmClient(t, nil).chartDirectory))
}

func TestHelm_InstallUpgradeUninstallReinstall(t *testing.T) {
	for _, releaseNamespace := range []string{"default", meta.SystemNamespace} {
		t.Run(releaseNamespace, func(t *testing.T) {
			controlPlane, err := controlplane.Start(t.Context(), controlplane.Options{SkipInstall: true})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, controlPlane.Stop()) })
			c, err := client.New(controlPlane.Admin, client.Options{Scheme: scheme.New(apiextensionsv1.AddToScheme)})
			require.NoError(t, err)
			apiserver.FinalizeNamespaces(t, c)
			getObject := func(object client.Object) error {
				return c.Get(t.Context(), client.ObjectKeyFromObject(object), object)
			}
			helm, namespaceFlag := newHelmClient(t, controlPlane.Kubeconfig), "--namespace="+releaseNamespace

			_, err = helm.runAction("install", namespaceFlag, "--create-namespace", "--set-file=caBundle="+writeFile(t, getCABundle()))
			require.NoError(t, err)
			namespace := &corev1.Namespace{Name: meta.SystemNamespace}
			serverless := &v1alpha1.Serverless{Namespace: meta.SystemNamespace, Name: v1alpha1.DefaultName}
			gateway := &appsv1.Deployment{Namespace: meta.SystemNamespace, Name: "polyfn-gateway"}
			require.NoError(t, errors.Join(getObject(namespace), getObject(serverless), getObject(gateway)))
			assert.Equal(t, "restricted", namespace.Labels["pod-security.kubernetes.io/enforce"])

			function := &v1alpha2.Function{Namespace: "default", Name: "orders", Spec: v1alpha2.FunctionSpec{
				Runtime: v1alpha2.NodeJS26, Source: v1alpha2.Source{Inline: &v1alpha2.InlineSource{Source: "x"}},
			}}
			gateway.Spec.Replicas, serverless.Spec.DefaultFunctionRuntimePreset = new(int32(7)), "XL"
			require.NoError(t, errors.Join(c.Create(t.Context(), function), c.Update(t.Context(), gateway), c.Update(t.Context(), serverless)))

			crd := &apiextensionsv1.CustomResourceDefinition{Name: "functions.serverless.kyma-project.io"}
			templatePaths, err := filepath.Glob(filepath.Join(helm.chartDirectory, "templates", "*-"+crd.Name+".yaml"))
			require.NoError(t, err)
			require.Len(t, templatePaths, 1)
			template, err := os.ReadFile(templatePaths[0])
			require.NoError(t, err)
			template = []byte(strings.Replace(string(template), "    shortNames:\n", "    shortNames:\n    - upgraded\n", 1))
			require.NoError(t, os.WriteFile(templatePaths[0], template, 0o600))
			_, err = helm.runAction("upgrade", namespaceFlag)
			require.NoError(t, err)
			require.NoError(t, errors.Join(getObject(crd), getObject(gateway)))
			assert.Contains(t, crd.Spec.Names.ShortNames, "upgraded")
			assert.EqualValues(t, 7, *gateway.Spec.Replicas)
			_, err = helm.runAction("upgrade", namespaceFlag, "--set=registrySecret=regcred")
			require.ErrorContains(t, err, "the Serverless default exists")

			_, err = helm.runCommand("uninstall", "polyfn", namespaceFlag)
			require.NoError(t, err)
			assert.True(t, apierrors.IsNotFound(getObject(gateway)))
			assert.True(t, apierrors.IsNotFound(getObject(&appsv1.DaemonSet{Namespace: meta.NodeNamespace, Name: meta.RegistryProxyName})))
			for _, retainedObject := range []client.Object{
				namespace, crd, function, serverless,
				&corev1.PersistentVolumeClaim{Namespace: meta.SystemNamespace, Name: "polyfn-registry"},
				&corev1.ConfigMap{Namespace: meta.SystemNamespace, Name: v1alpha1.DefaultCABundleName},
			} {
				require.NoError(t, getObject(retainedObject))
				assert.Nil(t, retainedObject.GetDeletionTimestamp(), retainedObject.GetName())
			}

			require.Eventually(t, func() bool {
				return apierrors.IsNotFound(getObject(&corev1.Namespace{Name: meta.NodeNamespace}))
			}, time.Minute, 20*time.Millisecond)
			_, err = helm.runAction("install", namespaceFlag, "--create-namespace")
			require.NoError(t, err)
			require.NoError(t, errors.Join(getObject(gateway), getObject(serverless)))
			assert.Equal(t, "XL", serverless.Spec.DefaultFunctionRuntimePreset)
			reinstalledNamespace := &corev1.Namespace{Name: meta.SystemNamespace}
			require.NoError(t, getObject(reinstalledNamespace))
			assert.Equal(t, "restricted", reinstalledNamespace.Labels["pod-security.kubernetes.io/enforce"])
		})
	}
}
