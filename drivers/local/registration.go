package local

import (
	"context"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/setup"
)

const (
	reasonNoContainers = "handlers run as processes, without containers"
	reasonNoCluster    = "it requires a cluster"
)

// Registration declares the local driver.
var Registration = setup.Registration{
	Name:      Name,
	IsDevOnly: true,
	Supported: []driver.Feature{
		driver.GitSource, driver.Autoscaling, driver.SecretEnv, driver.SecretEnvFrom, driver.CoreAutoscaler,
		driver.Streaming, driver.Logs, driver.Draining,
	},
	// Inactive features are accepted and ignored, so that a production manifest runs unchanged.
	Inactive: map[driver.Feature]string{
		driver.RuntimeImage:    reasonNoContainers,
		driver.Sizes:           reasonNoContainers,
		driver.PodFieldEnv:     reasonNoContainers,
		driver.SecretMounts:    reasonNoContainers,
		driver.PodLabels:       reasonNoContainers,
		driver.PodAnnotations:  reasonNoContainers,
		driver.PodSecurity:     reasonNoContainers,
		driver.ProcessSecurity: reasonNoContainers,
		driver.ServiceAccount:  reasonNoCluster,
		driver.AllowFrom:       reasonNoCluster,
		driver.Schedules:       reasonNoCluster,
		driver.Eventing:        reasonNoCluster,
		driver.Dapr:            reasonNoCluster,
	},
	Unsupported: map[driver.Feature]string{
		driver.ImageSource:       reasonNoContainers,
		driver.Buildpacks:        reasonNoContainers,
		driver.Pods:              reasonNoContainers,
		driver.DirectService:     reasonNoCluster,
		driver.DirectConnections: reasonNoContainers,
		driver.WarmPods:          reasonNoContainers,
	},
	New: newFromEnvironment,
}

func newFromEnvironment(_ context.Context, env setup.Environment) (driver.Driver, driver.Packager, error) {
	d := New(Options{
		ShimCommand: env.Host.ShimCommand, FindInterpreter: env.Host.FindInterpreter, LogDir: env.Host.LogDir, Output: env.Host.Output, Enqueue: env.Enqueue,
	})
	return d, env.Host.Packager, env.Manager.Add(d)
}
