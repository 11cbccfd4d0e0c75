// Package ocifixture provides the fixtures for tests of the OCI code: a simulator with a registry and a user,
// and the controllers on a real API server with the controller's RBAC permissions.
package ocifixture

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/functions"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/test/ocisim"
)

// These OCIDs and names exist in every Cloud.
const (
	Region      = "us-phoenix-1"
	Compartment = "ocid1.compartment.oc1..aaaa"
	Subnet      = "ocid1.subnet.oc1..aaaa"
	// Image is pushed by NewCloud.
	Image = registryHost + "/mytenancy/myrepo/my-function:0.0.1"

	// registryHost is never contacted: the simulator resolves its images in the test's registry.
	registryHost = "phx.ocir.io"
)

// sharedUser avoids generating an RSA key for each test.
var sharedUser = sync.OnceValues(ocisim.NewUser)

// Cloud is a simulator on a loopback port.
type Cloud struct {
	*ocisim.Simulator
	URL  string
	User ocisim.User
	// Console is an SDK client, for reads and changes outside the controllers.
	Console functions.FunctionsManagementClient

	t         testing.TB
	registry  string
	pushCount int
}

// NewCloud starts a Cloud for one test.
func NewCloud(t testing.TB, options ocisim.Options) *Cloud {
	t.Helper()
	registryServer := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(registryServer.Close)
	options.Registry = ocisim.Registry{Host: registryHost, Address: registryServer.Listener.Addr().String()}
	c := &Cloud{Simulator: ocisim.New(options), t: t, registry: options.Registry.Address}
	server := httptest.NewServer(c)
	t.Cleanup(c.Close)
	t.Cleanup(server.Close)
	c.URL = server.URL

	var err error
	c.User, err = sharedUser()
	require.NoError(t, err)
	c.Trust(c.User.KeyID(), &c.User.Key.PublicKey)
	c.Console, err = functions.NewFunctionsManagementClientWithConfigurationProvider(GetPrincipal(c.User))
	require.NoError(t, err)
	c.Console.Host = c.URL
	c.Console.SetCustomClientConfiguration(common.CustomClientConfiguration{RetryPolicy: new(common.NoRetryPolicy())})
	c.Push(Image)
	return c
}

// GetPrincipal returns the SDK configuration provider for user.
func GetPrincipal(user ocisim.User) common.ConfigurationProvider {
	return common.NewRawConfigurationProvider(user.Tenancy, user.ID, Region, user.Fingerprint, user.SecretData()["privatekey"], nil)
}

// Push pushes a new amd64 image to the reference image, and returns its digest.
func (c *Cloud) Push(image string) string {
	c.t.Helper()
	c.pushCount++
	content, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Author: strings.Repeat("x", c.pushCount)})
	require.NoError(c.t, err)
	tag, err := name.NewTag(c.registry + strings.TrimPrefix(image, registryHost))
	require.NoError(c.t, err)
	require.NoError(c.t, remote.Write(tag, content))
	digest, err := content.Digest()
	require.NoError(c.t, err)
	return digest.String()
}

// CreateApplication creates an unmanaged application, and returns its OCID.
func (c *Cloud) CreateApplication(details functions.CreateApplicationDetails) string {
	c.t.Helper()
	details.CompartmentId, details.SubnetIds = new(Compartment), []string{Subnet}
	response, err := c.Console.CreateApplication(c.t.Context(), functions.CreateApplicationRequest{CreateApplicationDetails: details})
	require.NoError(c.t, err)
	return *response.Id
}

// CreateFunction creates an unmanaged function, and returns its OCID.
func (c *Cloud) CreateFunction(details functions.CreateFunctionDetails) string {
	c.t.Helper()
	details.MemoryInMBs = new(int64(256))
	if details.SourceDetails == nil {
		details.SourceDetails = functions.CreateContainerImageFunctionSourceDetails{Image: new(Image)}
	}
	response, err := c.Console.CreateFunction(c.t.Context(), functions.CreateFunctionRequest{CreateFunctionDetails: details})
	require.NoError(c.t, err)
	return *response.Id
}

// GetApplication returns the application with OCID id, which must exist.
func (c *Cloud) GetApplication(t require.TestingT, id string) functions.Application {
	response, err := c.Console.GetApplication(c.t.Context(), functions.GetApplicationRequest{ApplicationId: &id})
	require.NoError(t, err)
	return response.Application
}

// GetFunction returns the function with OCID id, which must exist.
func (c *Cloud) GetFunction(t require.TestingT, id string) functions.Function {
	response, err := c.Console.GetFunction(c.t.Context(), functions.GetFunctionRequest{FunctionId: &id})
	require.NoError(t, err)
	return response.Function
}

// ListApplications returns the first page of the applications in Compartment.
func (c *Cloud) ListApplications(t require.TestingT) []functions.ApplicationSummary {
	response, err := c.Console.ListApplications(c.t.Context(), functions.ListApplicationsRequest{CompartmentId: new(Compartment)})
	require.NoError(t, err)
	return response.Items
}

// ListFunctions returns the first page of the functions in application.
func (c *Cloud) ListFunctions(t require.TestingT, application string) []functions.FunctionSummary {
	response, err := c.Console.ListFunctions(c.t.Context(), functions.ListFunctionsRequest{ApplicationId: &application})
	require.NoError(t, err)
	return response.Items
}
