package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/config"
	"github.com/polyfn/polyfn/core/kube/scheme"
)

// installAPI applies the parts of the installation that need no pods.
func installAPI(ctx context.Context, adminConfig *rest.Config) error {
	c, err := client.New(adminConfig, client.Options{Scheme: scheme.New()})
	if err != nil {
		return err
	}
	systemNamespace := &corev1.Namespace{Name: meta.SystemNamespace}
	if err := c.Create(ctx, systemNamespace); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for _, pattern := range []string{"crd/*.yaml", "policy/*.yaml", "rbac/*.yaml"} {
		files, err := fs.Glob(config.FS, pattern)
		if err != nil {
			return err
		}
		for _, name := range files {
			if err := applyFile(ctx, c, name); err != nil {
				return fmt.Errorf("apply %s: %w", name, err)
			}
		}
	}
	return waitForPolicy(ctx, c)
}

func applyFile(ctx context.Context, c client.Client, name string) error {
	if path.Base(name) == "kustomization.yaml" {
		return nil
	}
	file, err := config.FS.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		var obj unstructured.Unstructured
		if err := documents.Decode(&obj); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&obj), client.FieldOwner("polyfn"), client.ForceOwnership); err != nil {
			return err
		}
	}
}

// waitForPolicy waits until the API server rejects a Function that only the admission policy forbids. The CRDs and
// the policy take effect asynchronously.
func waitForPolicy(ctx context.Context, c client.Client) error {
	probeFunction := v1alpha2.Function{
		Namespace: metav1.NamespaceDefault, Name: "probe",
		Spec: v1alpha2.FunctionSpec{
			Source:   v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: "probe"}},
			Replicas: v1alpha2.NewReplicas(-1),
		},
	}
	var lastErr error
	err := wait.PollUntilContextTimeout(ctx, time.Second/20, time.Minute, true, func(ctx context.Context) (bool, error) {
		lastErr = c.Create(ctx, probeFunction.DeepCopy(), client.DryRunAll)
		return apierrors.IsInvalid(lastErr), nil
	})
	if err != nil {
		return fmt.Errorf("the admission policy is not enforced: %w", errors.Join(err, lastErr))
	}
	return nil
}
