package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/test/harness"
)

// managedKinds lists Function and the kinds created for it, in Velero's restore order.
var managedKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "Service"},
	{Group: "apps", Version: "v1", Kind: "ControllerRevision"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "discovery.k8s.io", Version: "v1", Kind: "EndpointSlice"},
	{Group: "routing.polyfn.io", Version: "v1alpha1", Kind: "FunctionRoute"},
	{Group: "serverless.kyma-project.io", Version: "v1alpha2", Kind: "Function"},
	{Group: "oci.oracle.com", Version: "v1beta1", Kind: "FunctionsApplication"},
	{Group: "oci.oracle.com", Version: "v1beta1", Kind: "FunctionsFunction"},
	{Group: "serving.knative.dev", Version: "v1", Kind: "Service"},
}

// listManagedObjects returns the Functions in the namespace of s and the objects that Polyfn created for them.
func listManagedObjects(t require.TestingT, s *harness.TestNamespace) (objects []unstructured.Unstructured) {
	for _, kind := range managedKinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		require.NoError(t, s.Client.List(s.T.Context(), &list, client.InNamespace(s.Namespace)))
		objects = append(objects, slices.DeleteFunc(list.Items, func(obj unstructured.Unstructured) bool {
			owners := obj.GetOwnerReferences()
			isManaged := obj.GetLabels()[meta.LabelManaged] == "true" && (len(owners) == 0 || owners[0].Kind == "Function")
			return !isManaged && kind.Kind != "Function"
		})...)
	}
	return objects
}

// listResourceNames returns the sorted names of the managed objects and simulated OCI resources of s.
func listResourceNames(t require.TestingT, s *harness.TestNamespace) (names []string) {
	for _, obj := range listManagedObjects(t, s) {
		name, _, isPullSecret := strings.Cut(obj.GetName(), "-pull-") // The suffix differs by namespace.
		names = append(names, fmt.Sprint(obj.GroupVersionKind().GroupKind(), " ", name, map[bool]string{true: "-pull"}[isPullSecret]))
	}
	for _, name := range listCloudResources(t, s) {
		names = append(names, "cloud "+name)
	}
	slices.Sort(names)
	return names
}

var accounts = cloud.NewAccounts(nil)

// listCloudResources maps the OCID of each OCI resource of s to the name of the object that owns it.
func listCloudResources(t require.TestingT, s *harness.TestNamespace) map[string]string {
	ctx := s.T.Context()
	serverless, err := placement.GetServerless(ctx, s.Client, "oci")
	require.NoError(t, err)
	account, err := accounts.Open(ctx, serverless, "", func(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error) {
		secret := &corev1.Secret{}
		return secret, s.Client.Get(ctx, key, secret)
	})
	require.NoError(t, err)

	namesByOCID := map[string]string{}
	recordManagedResource := func(id *string, tags map[string]string, state string) bool {
		_, name, isManaged := strings.Cut(tags["polyfn-owner"], "/"+s.Namespace+"/")
		if isManaged = isManaged && state != "DELETED"; isManaged {
			namesByOCID[*id] = name
		}
		return isManaged
	}
	for request := (functions.ListApplicationsRequest{CompartmentId: &serverless.Spec.OCI.CompartmentID}); ; {
		page, err := account.Management.ListApplications(ctx, request)
		require.NoError(t, err)
		for _, app := range page.Items {
			if recordManagedResource(app.Id, app.FreeformTags, string(app.LifecycleState)) {
				functionPage, err := account.Management.ListFunctions(ctx, functions.ListFunctionsRequest{ApplicationId: app.Id})
				require.NoError(t, err)
				for _, fn := range functionPage.Items {
					recordManagedResource(fn.Id, fn.FreeformTags, string(fn.LifecycleState))
				}
			}
		}
		if request.Page = page.OpcNextPage; request.Page == nil {
			return namesByOCID
		}
	}
}
