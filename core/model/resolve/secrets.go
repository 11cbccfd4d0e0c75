package resolve

import "github.com/polyfn/polyfn/core/driver"

// ListSecretNames returns the names of the Secrets that s references. A name may be repeated.
func ListSecretNames(s driver.Spec) (names []string) {
	t := s.Template
	for _, variable := range t.Env {
		if envSource := variable.ValueFrom; envSource != nil && envSource.SecretKeyRef != nil {
			names = append(names, envSource.SecretKeyRef.Name)
		}
	}
	for _, envSource := range t.EnvFrom {
		if envSource.SecretRef != nil {
			names = append(names, envSource.SecretRef.Name)
		}
	}
	for _, mount := range t.SecretMounts {
		names = append(names, mount.SecretName)
	}
	if git := t.Source.GitRepository; git != nil && git.Auth != nil {
		names = append(names, git.Auth.SecretName)
	}
	if image := t.Source.Image; image != nil && image.PullSecretName != "" {
		names = append(names, image.PullSecretName)
	}
	if http := s.Triggers.HTTP; http != nil && http.Auth.SecretName != "" {
		names = append(names, http.Auth.SecretName)
	}
	return names
}
