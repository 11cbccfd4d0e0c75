package envconfig

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

type reference struct {
	kind, name string
	optional   bool
}

func newObjectReference(source corev1.EnvFromSource) reference {
	if s := source.SecretRef; s != nil {
		return reference{kindSecret, s.Name, ptr.Deref(s.Optional, false)}
	}
	return reference{kindConfigMap, source.ConfigMapRef.Name, ptr.Deref(source.ConfigMapRef.Optional, false)}
}

// newKeyReference returns the object and key that source selects. ok is false for a pod field, which only the kubelet
// can resolve.
func newKeyReference(source *corev1.EnvVarSource) (ref reference, key string, ok bool) {
	if s := source.SecretKeyRef; s != nil {
		return reference{kindSecret, s.Name, ptr.Deref(s.Optional, false)}, s.Key, true
	}
	if c := source.ConfigMapKeyRef; c != nil {
		return reference{kindConfigMap, c.Name, ptr.Deref(c.Optional, false)}, c.Key, true
	}
	return reference{}, "", false
}
