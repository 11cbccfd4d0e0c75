package kyma

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/podspec"
	"github.com/polyfn/polyfn/drivers/kyma/prewarm"
	"github.com/polyfn/polyfn/drivers/setup"
)

// Registration declares the kyma driver.
var Registration = setup.Registration{
	Name:      Name,
	IsDefault: true,
	Supported: []driver.Feature{
		driver.GitSource, driver.ImageSource, driver.Buildpacks, driver.RuntimeImage, driver.Sizes,
		driver.Autoscaling, driver.SecretEnv, driver.SecretEnvFrom, driver.PodFieldEnv, driver.SecretMounts,
		driver.PodLabels, driver.PodAnnotations, driver.PodSecurity, driver.ProcessSecurity,
		driver.ServiceAccount, driver.AllowFrom, driver.Schedules, driver.Eventing, driver.Dapr, driver.Pods,
		driver.DirectService, driver.DirectConnections, driver.CoreAutoscaler, driver.WarmPods, driver.Streaming,
		driver.Logs, driver.Draining,
	},
	ValidateSpec: func(s driver.Spec) field.ErrorList { return podspec.Validate(s.Template) },
	Kinds:        []client.Object{&appsv1.Deployment{}, &corev1.Pod{}, &corev1.ServiceAccount{}},
	DerivedKinds: []client.Object{&appsv1.ReplicaSet{}},
	New:          newFromEnvironment,
}

func newFromEnvironment(ctx context.Context, env setup.Environment) (driver.Driver, driver.Packager, error) {
	prewarmer, err := prewarm.New(ctx, env.Manager, prewarm.Options{
		Identity: env.Identity, Gateways: env.Gateways, Layers: env.Images, Enqueue: env.Enqueue,
	})
	if err != nil {
		return nil, nil, err
	}
	return New(Options{
		Client:    env.Manager.GetClient(),
		APIReader: env.Manager.GetAPIReader(),
		Accounts:  env.References.NewReader(env.Enqueue),
		Prewarmer: prewarmer,
	}), env.Images, nil
}
