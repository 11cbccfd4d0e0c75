package install

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// buildCABundleConfigMap validates the PEM in content, and removes its byte order marks and carriage returns.
func buildCABundleConfigMap(content []byte) (*unstructured.Unstructured, error) {
	bundle := strings.NewReplacer("\ufeff", "", "\r", "").Replace(string(content))
	if err := validateCertificates(bundle); err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata": map[string]any{
			"name": v1alpha1.DefaultCABundleName, "namespace": meta.SystemNamespace,
			"labels": map[string]any{"app.kubernetes.io/part-of": "polyfn"},
		},
		"data": map[string]any{"ca.crt": bundle},
	}}, nil
}

func validateCertificates(bundle string) error {
	blockCount := 0
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		blockCount++
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("PEM block %d has type %q, expected CERTIFICATE", blockCount, block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("PEM block %d: %w", blockCount, err)
		}
	}
	// pem.Decode skips malformed blocks.
	if headerCount := strings.Count(bundle, "-----BEGIN"); headerCount != blockCount {
		return fmt.Errorf("%d of %d PEM blocks are malformed", headerCount-blockCount, headerCount)
	}
	if blockCount == 0 {
		return errors.New("the file contains no PEM certificate")
	}
	return nil
}
