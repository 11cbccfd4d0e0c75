package prewarm

import (
	"context"
	"encoding/hex"

	corev1 "k8s.io/api/core/v1"

	protocol "github.com/polyfn/polyfn/core/protocol/prewarm"
)

// Each namespace with an autoscaled Function has one Secret, with which its pods authenticate to the controller. Its
// keys do not authorize loading a warm pod. Its name contains a dot, so it cannot collide with a Function's Secret.
const (
	secretName = "polyfn.headstart"
	keyToken   = "announce-token"
	keyWarmPod = "spare-key"

	clientCacheSize = 1024
)

func (m *Manager) deriveToken(namespace string) []byte {
	return hex.AppendEncode(nil, m.Identity.DeriveKey("announce", namespace))
}

// getWarmPodClient returns the client for the warm pods in namespace. Its keys are unique to that namespace.
func (m *Manager) getWarmPodClient(namespace string) (*protocol.Client, error) {
	if c, ok := m.clients.Get(namespace); ok {
		return c, nil
	}
	c, err := protocol.NewClient(m.Identity.DeriveKey("spare-controller", namespace), m.Identity.DeriveKey("spare", namespace))
	if err == nil {
		m.clients.Add(namespace, c)
	}
	return c, err
}

func (m *Manager) ensureSecret(ctx context.Context, namespace string) error {
	c, err := m.getWarmPodClient(namespace)
	if err != nil {
		return err
	}
	return m.writer.Ensure(ctx, &corev1.Secret{
		Namespace: namespace, Name: secretName,
		Data: map[string][]byte{keyToken: m.deriveToken(namespace), keyWarmPod: []byte(c.PodKey())},
	})
}

func newSecretEnv(name, key string, isOptional bool) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		Name: secretName, Key: key, Optional: &isOptional,
	}}}
}
