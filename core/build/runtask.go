package build

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/build/runner"
	"github.com/polyfn/polyfn/core/build/step"
	"github.com/polyfn/polyfn/core/driver"
)

// runTask writes the Secret for t, runs t and classifies its error. All variables are stored in the Secret, because
// even a literal value may be a proxy URL with a password.
func (b *imageBuild) runTask(ctx context.Context, t runner.Task) error {
	secret := &corev1.Secret{ObjectMeta: b.ObjectMeta(b.taskSecretName()), Data: map[string][]byte{keyPassword: []byte(b.partRepository.Login.Password)}}
	if b.Environment.CABundle != "" {
		secret.Data[keyCABundle] = []byte(b.Environment.CABundle)
	}
	for name, value := range b.Environment.Env {
		secret.Data[computeEnvKey(name)] = []byte(value)
	}
	if !b.Template.HasShim() {
		secret.Data[keyLifecycleAuth] = b.encodeLifecycleAuth()
	}
	if err := b.options.Writer.Ensure(ctx, secret); err != nil {
		return err
	}
	var err error
	if t.BasePullSecretName, err = b.ensureBasePullSecret(ctx, t); err != nil {
		return err
	}
	err = b.builder.Run(ctx, t, b.report)
	stepErr, ok := errors.AsType[*runner.StepError](err)
	if !ok {
		if err != nil && !scheduler.IsClassified(err) {
			return scheduler.WithSlowRetry(err) // An eviction or a timeout is likely to recur.
		}
		return err
	}
	switch log := b.Environment.Redact(stepErr.Log); {
	case stepErr.Step == stepInstall:
		return scheduler.WithSlowRetry(driver.Blocked(ReasonInstallFailed, "install failed (exit status %d): %s", stepErr.ExitCode, log))
	case stepErr.Step == stepDetect && stepErr.ExitCode == exitNoBuildpackDetected:
		return driver.Stalled(ReasonInvalidSource, "no buildpack of %s recognises the source: %s", b.baseName(), log)
	case stepErr.Step == stepDetect || stepErr.Step == stepBuild:
		return scheduler.WithSlowRetry(driver.Blocked(ReasonBuildFailed, "%s failed (exit status %d): %s", stepErr.Step, stepErr.ExitCode, log))
	case stepErr.ExitCode == step.ExitInvalidSource:
		return driver.Stalled(ReasonInvalidSource, "%s", log)
	case stepErr.Step == step.Fetch:
		return scheduler.WithSlowRetry(driver.Blocked(ReasonSourceFailed, "git: %s", log))
	default:
		return scheduler.WithSlowRetry(driver.Blocked(ReasonRegistryFailed, "%s failed: %s", stepErr.Step, log))
	}
}
