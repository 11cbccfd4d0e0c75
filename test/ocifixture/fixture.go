package ocifixture

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/controlplane"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/test/apiserver"
	"github.com/polyfn/polyfn/test/ocisim"
)

// InstallID is the installation ID of the controllers.
const InstallID = "test-install"

// Fixture is a namespace whose Serverless points to a Cloud, and controllers that watch only that namespace.
type Fixture struct {
	*Cloud
	Admin      client.WithWatch
	Namespace  string
	Serverless *v1alpha1.Serverless

	// Writer and Writes belong to the most recently started controllers.
	Writer *apply.Writer
	Writes *apiserver.Writes

	plane *controlplane.ControlPlane
}

// New returns a Fixture whose controllers are not started.
func New(t testing.TB, controlPlane *controlplane.ControlPlane, options ocisim.Options) *Fixture {
	t.Helper()
	admin, err := client.NewWithWatch(controlPlane.Admin, client.Options{Scheme: scheme.New(v1beta1.AddToScheme)})
	require.NoError(t, err)
	f := &Fixture{Cloud: NewCloud(t, options), Admin: admin, plane: controlPlane}
	f.Serverless = f.AddServerless(f.Cloud)
	f.Namespace = f.Serverless.Name
	require.NoError(t, admin.Create(t.Context(), &corev1.Namespace{
		Name: f.Namespace, Annotations: map[string]string{v1alpha2.ServerlessAnnotation: f.Serverless.Name},
	}))
	return f
}

// AddServerless creates a Serverless that points to target, and a credentials Secret of the same name.
func (f *Fixture) AddServerless(target *Cloud) *v1alpha1.Serverless {
	f.t.Helper()
	objectMeta := metav1.ObjectMeta{Namespace: meta.SystemNamespace, Name: "oci-" + strings.ToLower(rand.Text()[:8])}
	serverless := &v1alpha1.Serverless{ObjectMeta: objectMeta, Spec: v1alpha1.ServerlessSpec{OCI: &v1alpha1.OCI{
		Region: Region, Endpoint: target.URL, CompartmentID: Compartment, SubnetIDs: []string{Subnet},
		Auth: v1alpha1.OCIAuth{Type: v1alpha1.OCIUserPrincipal, SecretName: objectMeta.Name},
	}}}
	require.NoError(f.t, f.Admin.Create(f.t.Context(), &corev1.Secret{ObjectMeta: objectMeta, StringData: target.User.SecretData()}))
	require.NoError(f.t, f.Admin.Create(f.t.Context(), serverless))
	return serverless
}

// Credentials returns the credentials Secret of f.Serverless, with only its namespace and name set.
func (f *Fixture) Credentials() *corev1.Secret {
	return &corev1.Secret{Namespace: meta.SystemNamespace, Name: f.Serverless.Name}
}

// Start runs the controllers until stop is called or the test ends. They have no instance or workload
// identity unless options.Accounts provides one.
func (f *Fixture) Start(options resource.Options) (stop func()) {
	f.t.Helper()
	restConfig, writes := apiserver.CountWrites(f.plane.ConfigFor("polyfn-controller"))
	restConfig.QPS = -1
	cacheOptions := apply.CacheOptions(&v1alpha2.Function{}, &v1alpha1.Serverless{}, &corev1.Namespace{}, &v1beta1.FunctionsApplication{}, &v1beta1.FunctionsFunction{})
	cacheOptions.DefaultNamespaces = map[string]cache.Config{f.Namespace: {}, meta.SystemNamespace: {}}
	mgr, err := manager.New(restConfig, manager.Options{
		Scheme: f.Admin.Scheme(), Cache: cacheOptions, NewCache: apply.NewCache,
		Metrics: server.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(f.t, err)

	f.Writes, f.Writer = writes, apply.NewWriter(mgr.GetClient(), mgr.GetAPIReader())
	options.InstallID, options.Writer = InstallID, f.Writer
	options.References = refcache.NewCache(mgr.GetAPIReader(), metadata.NewForConfigOrDie(restConfig))
	if options.Accounts == nil {
		options.Accounts = cloud.NewAccounts(nil)
	}
	require.NoError(f.t, mgr.Add(options.References))
	require.NoError(f.t, resource.Setup(f.t.Context(), mgr, options))
	return apiserver.StartManager(f.t, mgr)
}

// NewFunction returns a manifest that is valid once its application exists.
func (f *Fixture) NewFunction(name, applicationID string) *v1beta1.FunctionsFunction {
	return &v1beta1.FunctionsFunction{
		Namespace: f.Namespace, Name: name,
		Spec: v1beta1.FunctionsFunctionSpec{
			ResourceSpec: v1beta1.ResourceSpec{DisplayName: name}, ApplicationID: v1beta1.OCID(applicationID), Image: Image, MemoryInMBs: 256,
		},
	}
}
