package step

import (
	"os"

	"github.com/polyfn/polyfn/core/platform/trust"
)

// TrustStore describes a PEM file with the public roots and a CA bundle, for later steps to read.
type TrustStore struct {
	// CAFile holds the CA bundle.
	CAFile     string `json:"caFile"`
	OutputFile string `json:"outputFile"`
}

func (s TrustStore) writeFile() error {
	caBundle, err := os.ReadFile(s.CAFile)
	if err != nil {
		return err
	}
	return os.WriteFile(s.OutputFile, []byte(trust.AddPublicRoots(string(caBundle))), 0o600)
}
