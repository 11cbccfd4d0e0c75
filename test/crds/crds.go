// Package crds installs the CRDs of the eventing systems whose controllers do not run in the tests.
package crds

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

// Kind identifies a custom resource whose CRD Install can create.
type Kind schema.GroupVersionKind

// These variables are the kinds that Install supports.
var (
	Trigger          = Kind{Group: "eventing.knative.dev", Version: "v1", Kind: "Trigger"}
	Broker           = Kind{Group: "eventing.knative.dev", Version: "v1", Kind: "Broker"}
	KymaSubscription = Kind{Group: "eventing.kyma-project.io", Version: "v1alpha2", Kind: "Subscription"}
	DaprSubscription = Kind{Group: "dapr.io", Version: "v2alpha1", Kind: "Subscription"}
)

// New returns an empty object of kind k with namespace and name.
func (k Kind) New(namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(schema.GroupVersionKind(k))
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// Install installs a CRD for each of kinds: the upstream CRD if $POLYFN_TEST_DATA/crds contains it, and
// otherwise one without a schema.
func Install(t testing.TB, config *rest.Config, kinds ...Kind) {
	t.Helper()
	var definitions []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range kinds {
		crd := kind.newSchemalessCRD()
		file := filepath.Join(os.Getenv("POLYFN_TEST_DATA"), "crds", kind.Group+"_"+crd.Spec.Names.Plural+".yaml")
		if text, err := os.ReadFile(file); err == nil {
			crd = &apiextensionsv1.CustomResourceDefinition{}
			require.NoError(t, yaml.Unmarshal(text, crd))
			crd.Spec.Conversion = nil // The conversion webhook does not run here.
		} else {
			t.Logf("installing %s without a schema: %v", crd.Name, err)
		}
		definitions = append(definitions, crd)
	}
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: definitions})
	require.NoError(t, err)
}

func (k Kind) newSchemalessCRD() *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(k.Kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		Name: plural + "." + k.Group,
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: k.Group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: k.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: k.Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}
}
