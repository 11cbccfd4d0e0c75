package oci

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/oci/v1beta1"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/oci/cloud"
	"github.com/polyfn/polyfn/drivers/oci/resource"
	"github.com/polyfn/polyfn/drivers/setup"
)

// defaultArchitecture is the architecture of OCI's default application shape, GENERIC_X86.
const defaultArchitecture = "amd64"

const (
	reasonFnProtocol      = "OCI requires the Fn protocol, which the shim implements"
	reasonPlaintextConfig = "OCI shows a function's config in clear"
	reasonNoPods          = "OCI Functions has no pods"
	reasonAutoscaler      = "OCI scales its functions itself"
)

// Registration declares the oci driver.
var Registration = setup.Registration{
	Name: Name,
	Supported: []driver.Feature{
		driver.GitSource, driver.RuntimeImage, driver.Sizes, driver.Autoscaling, driver.AllowFrom,
		driver.Schedules, driver.Eventing,
	},
	Unsupported: map[driver.Feature]string{
		driver.ImageSource:       reasonFnProtocol,
		driver.Buildpacks:        reasonFnProtocol,
		driver.SecretEnv:         reasonPlaintextConfig,
		driver.SecretEnvFrom:     reasonPlaintextConfig,
		driver.PodFieldEnv:       reasonNoPods,
		driver.SecretMounts:      reasonNoPods,
		driver.PodLabels:         reasonNoPods,
		driver.PodAnnotations:    reasonNoPods,
		driver.PodSecurity:       reasonNoPods,
		driver.ProcessSecurity:   reasonNoPods,
		driver.ServiceAccount:    reasonNoPods,
		driver.Dapr:              reasonNoPods,
		driver.Pods:              reasonNoPods,
		driver.DirectService:     reasonNoPods,
		driver.DirectConnections: "requests pass through OCI's invoke API",
		driver.CoreAutoscaler:    reasonAutoscaler,
		driver.WarmPods:          reasonAutoscaler,
		driver.Streaming:         "OCI buffers each response",
		driver.Logs:              "the handler's output stays in OCI",
		driver.Draining:          "a replaced function is kept for the maximum request duration",
	},
	ValidateSpec: validateSpec,
	Kinds:        []client.Object{&v1beta1.FunctionsFunction{}},
	New:          newFromEnvironment,
	AddToScheme:  v1beta1.AddToScheme,
	Dependents:   resource.ListDependents(),
	NewTransport: func(reader client.Reader) driver.Transport {
		return NewTransport(reader, cloud.NewAccounts(cloud.NewPlatformIdentities()))
	},
}

// newFromEnvironment returns the Driver and its Packager, and adds the FunctionsApplication and FunctionsFunction
// controllers to env.Manager.
func newFromEnvironment(ctx context.Context, env setup.Environment) (driver.Driver, driver.Packager, error) {
	err := resource.Setup(ctx, env.Manager, resource.Options{
		InstallID: env.Identity.ID, Accounts: cloud.NewAccounts(cloud.NewPlatformIdentities()), References: env.References, Writer: env.Writer,
	})
	if err != nil {
		return nil, nil, err
	}
	return New(env.Manager.GetClient(), env.Writer, env.Identity.ID), env.Images.ForHostedBackend(defaultArchitecture), nil
}
