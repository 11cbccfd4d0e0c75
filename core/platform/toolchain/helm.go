package toolchain

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
)

// FindHelm returns the path of Helm 4 from conda-forge or, without micromamba, of the helm on the PATH.
func FindHelm(ctx context.Context) (string, error) {
	binDir, err := installFromConda(ctx, "helm", "kubernetes-helm=4")
	if errors.Is(err, errNoMicromamba) {
		return exec.LookPath("helm")
	}
	return filepath.Join(binDir, "helm"), err
}
