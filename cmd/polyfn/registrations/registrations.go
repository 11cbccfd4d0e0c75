// Package registrations lists the drivers that are compiled into polyfn.
package registrations

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/drivers/knative"
	"github.com/polyfn/polyfn/drivers/kyma"
	"github.com/polyfn/polyfn/drivers/local"
	"github.com/polyfn/polyfn/drivers/oci"
	"github.com/polyfn/polyfn/drivers/setup"
)

// List returns all registrations. The default driver is first.
func List() []setup.Registration {
	return []setup.Registration{kyma.Registration, knative.Registration, oci.Registration, local.Registration}
}

// ListInfos returns the Info of each registration.
func ListInfos() []driver.Info {
	var infos []driver.Info
	for _, registration := range List() {
		infos = append(infos, registration.Info)
	}
	return infos
}

// AddToScheme registers the kinds of all drivers.
func AddToScheme(scheme *runtime.Scheme) error {
	var builder runtime.SchemeBuilder
	for _, registration := range List() {
		if registration.AddToScheme != nil {
			builder.Register(registration.AddToScheme)
		}
	}
	return builder.AddToScheme(scheme)
}
