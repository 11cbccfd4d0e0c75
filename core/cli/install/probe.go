package install

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/placement"
)

const (
	// probeNamespace has a fixed name, since a registry has one repository for each namespace.
	probeNamespace = "polyfn-probe"
	cleanupTimeout = 10 * time.Second
)

// Prober runs a probe Function in a namespace.
type Prober interface {
	Probe(ctx context.Context, namespace string) error
}

// Verify runs a probe Function in a temporary namespace, which proves that images are built and pulled and
// that requests are routed.
func (i Installer) Verify(ctx context.Context) (err error) {
	namespace, err := i.ensureProbeNamespace(ctx)
	if err != nil {
		return fmt.Errorf("create the namespace %s: %w", probeNamespace, err)
	}
	if namespace.Labels[meta.LabelManaged] == "true" {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer cancel()
			err = errors.Join(err, client.IgnoreNotFound(i.Client.Delete(ctx, namespace)))
		}()
	}
	if _, err := placement.SelectServerless(ctx, i.Client, probeNamespace, ""); driver.IsTransient(err) {
		return err
	} else if err != nil {
		i.printProgress("Skipping the probe Function: %v. Run `polyfn doctor` in a namespace that has a Serverless.", err)
		return nil
	}
	i.printProgress("Running a probe Function in the namespace %s", probeNamespace)
	if err := i.Prober.Probe(ctx, probeNamespace); err != nil {
		return err
	}
	i.printProgress("The probe Function was built, pulled and invoked.")
	return nil
}

// ensureProbeNamespace waits for the deletion of an earlier run's namespace. An operator may create the
// namespace in advance, with the labels that the cluster's policies require.
func (i Installer) ensureProbeNamespace(ctx context.Context) (namespace *corev1.Namespace, err error) {
	err = i.waitUntilDone(ctx, func() (string, error) {
		namespace = &corev1.Namespace{}
		err := i.Client.Get(ctx, client.ObjectKey{Name: probeNamespace}, namespace)
		if apierrors.IsNotFound(err) {
			namespace.Name = probeNamespace
			namespace.Labels = map[string]string{meta.LabelManaged: "true", "pod-security.kubernetes.io/enforce": "restricted"}
			return "", i.Client.Create(ctx, namespace)
		}
		if err == nil && namespace.DeletionTimestamp != nil {
			return "the deletion of the namespace " + probeNamespace, nil
		}
		return "", err
	})
	return namespace, err
}
