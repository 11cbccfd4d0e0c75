// Package build builds a container image from a Function's source. [Service] builds asynchronously, so it never
// blocks a reconciliation.
package build

import (
	"github.com/polyfn/polyfn/core/build/internal/buildinput"
	"github.com/polyfn/polyfn/core/build/runner"
)

// The condition reasons that packagers report.
const (
	ReasonBuilding       = runner.ReasonBuilding
	ReasonBuildFailed    = runner.ReasonBuildFailed
	ReasonFetching       = buildinput.ReasonFetching
	ReasonSourceFailed   = buildinput.ReasonSourceFailed
	ReasonInvalidSource  = buildinput.ReasonInvalidSource
	ReasonInstallFailed  = buildinput.ReasonInstallFailed
	ReasonMisconfigured  = buildinput.ReasonMisconfigured
	ReasonQueued         = "BuildQueued"
	ReasonBaseFailed     = "BaseImageFailed"
	ReasonRegistryFailed = "RegistryFailed"
)

// PackageRegistrySecret is the optional Secret, in a Function's namespace, that configures npm and pip.
const PackageRegistrySecret = buildinput.PackageRegistrySecret
