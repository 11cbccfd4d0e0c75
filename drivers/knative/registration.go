package knative

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/knative/tekton"
	"github.com/polyfn/polyfn/drivers/setup"
)

const (
	reasonFeatureFlag = "Knative rejects it unless a feature flag is set"
	reasonProxies     = "requests pass through Knative's proxies"
	reasonAutoscaler  = "Knative scales its Services itself"
)

// Registration declares the knative driver.
var Registration = setup.Registration{
	Name: Name,
	Supported: []driver.Feature{
		driver.GitSource, driver.ImageSource, driver.Buildpacks, driver.RuntimeImage, driver.Sizes,
		driver.Autoscaling, driver.SecretEnv, driver.SecretEnvFrom, driver.SecretMounts, driver.PodLabels,
		driver.PodAnnotations, driver.ProcessSecurity, driver.ServiceAccount, driver.AllowFrom, driver.Schedules,
		driver.Eventing, driver.Dapr, driver.Pods, driver.Streaming, driver.Logs, driver.Draining,
	},
	Unsupported: map[driver.Feature]string{
		driver.PodFieldEnv:       reasonFeatureFlag,
		driver.PodSecurity:       reasonFeatureFlag,
		driver.DirectService:     reasonProxies,
		driver.DirectConnections: reasonProxies,
		driver.CoreAutoscaler:    reasonAutoscaler,
		driver.WarmPods:          reasonAutoscaler,
	},
	ValidateSpec: validateSpec,
	Kinds:        []client.Object{&servingv1.Service{}, &corev1.Pod{}, &corev1.ServiceAccount{}},
	DerivedKinds: []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}},
	New:          newFromEnvironment,
	AddToScheme:  addToScheme,
}

func addToScheme(scheme *runtime.Scheme) error {
	return errors.Join(servingv1.AddToScheme(scheme), tekton.AddToScheme(scheme))
}

func newFromEnvironment(_ context.Context, env setup.Environment) (driver.Driver, driver.Packager, error) {
	pods, err := corev1client.NewForConfigAndClient(env.Manager.GetConfig(), env.Manager.GetHTTPClient())
	if err != nil {
		return nil, nil, err
	}
	packager := env.Images.WithBuilder(tekton.NewBuilder(env.Manager.GetClient(), env.Writer, pods))
	return &Driver{Client: env.Manager.GetClient(), Writer: env.Writer, Reader: env.Reader}, packager, nil
}
