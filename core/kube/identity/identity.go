// Package identity stores the id and the root secret of an installation. Every other key is derived from that
// secret, so a backup of one Secret restores all keys.
package identity

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/meta"
)

// SecretName names the identity Secret in the system namespace. KeyID and KeySecret are its data keys.
const (
	SecretName = "polyfn-identity"
	KeyID      = "id"
	KeySecret  = "secret"
)

// Identity is an installation's id and root secret.
type Identity struct {
	// ID distinguishes this installation's resources from another's. It is not confidential.
	ID     string
	secret []byte
}

// New generates a random identity.
func New() Identity {
	return Identity{ID: strings.ToLower(rand.Text()[:16]), secret: []byte(rand.Text() + rand.Text())}
}

// FromData reads an identity from the data of its Secret.
func FromData(data map[string][]byte) (Identity, error) {
	if len(data[KeyID]) == 0 || len(data[KeySecret]) < sha256.Size {
		return Identity{}, fmt.Errorf("the Secret %s needs %q, and %q of at least %d bytes", SecretName, KeyID, KeySecret, sha256.Size)
	}
	return Identity{ID: string(data[KeyID]), secret: data[KeySecret]}, nil
}

// DeriveKey returns the 32-byte key for one purpose, such as ("registry", namespace).
func (i Identity) DeriveKey(purpose ...string) []byte {
	mac := hmac.New(sha256.New, i.secret)
	for _, part := range purpose {
		_, _ = fmt.Fprintf(mac, "%d:%s", len(part), part) // hash.Hash.Write never returns an error.
	}
	return mac.Sum(nil)
}

// Ensure returns the installation's identity, and creates its Secret if it is missing. c must not be cached.
func Ensure(ctx context.Context, c client.Client) (Identity, error) {
	existingIdentity, err := readSecret(ctx, c)
	if !apierrors.IsNotFound(err) {
		return existingIdentity, err
	}
	generatedIdentity := New()
	err = c.Create(ctx, &corev1.Secret{
		Namespace: meta.SystemNamespace, Name: SecretName,
		Immutable: new(true),
		Data:      map[string][]byte{KeyID: []byte(generatedIdentity.ID), KeySecret: generatedIdentity.secret},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return Identity{}, fmt.Errorf("create the Secret %s: %w", SecretName, err)
	}
	return readSecret(ctx, c) // Another replica may have created the Secret first.
}

// WaitForSecret returns the installation's identity once the controller has created its Secret. c must not be
// cached.
func WaitForSecret(ctx context.Context, c client.Reader) (identity Identity, err error) {
	err = wait.PollUntilContextCancel(ctx, time.Second/4, true, func(ctx context.Context) (bool, error) {
		identity, err = readSecret(ctx, c)
		return err == nil, client.IgnoreNotFound(err)
	})
	return identity, err
}

func readSecret(ctx context.Context, c client.Reader) (Identity, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, client.ObjectKey{Namespace: meta.SystemNamespace, Name: SecretName}, &secret); err != nil {
		return Identity{}, fmt.Errorf("read the Secret %s: %w", SecretName, err)
	}
	return FromData(secret.Data)
}
