// Package envconfig reads the Secrets and ConfigMaps that a revision refers to.
package envconfig

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/refcache"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// Reader reads the Secrets and ConfigMaps of Functions. A Function is enqueued when an object that it references
// changes.
type Reader struct {
	objects   *refcache.Reader
	digestKey []byte
}

// NewReader returns a Reader. key is the HMAC key of the digest, which is public and must not allow offline guessing of
// Secret values.
func NewReader(objects *refcache.Reader, key []byte) *Reader {
	return &Reader{objects: objects, digestKey: key}
}

// Read resolves the env of template with the kubelet's semantics, and returns a digest of every value that template
// references. It returns a Blocked error for a missing object or key.
func (r *Reader) Read(ctx context.Context, function types.NamespacedName, template driver.Template) (env map[string]driver.EnvValue, digest string, err error) {
	env = map[string]driver.EnvValue{}
	for _, source := range template.EnvFrom {
		ref := newObjectReference(source)
		data, err := r.readData(ctx, function, ref)
		if err != nil {
			return nil, "", err
		}
		for key, value := range data {
			if name := source.Prefix + key; !resolve.IsReservedEnv(name) {
				env[name] = driver.EnvValue{Value: value, Secret: ref.kind == kindSecret}
			}
		}
	}
	for _, variable := range template.Env {
		if err := r.setVariable(ctx, function, env, variable); err != nil {
			return nil, "", err
		}
	}
	var mounts []map[string]string
	for _, mount := range template.SecretMounts {
		data, err := r.readData(ctx, function, reference{kind: kindSecret, name: mount.SecretName})
		if err != nil {
			return nil, "", err
		}
		mounts = append(mounts, data)
	}
	return env, computeDigest(r.digestKey, function, env, mounts), nil
}

func (r *Reader) setVariable(ctx context.Context, function types.NamespacedName, env map[string]driver.EnvValue, variable corev1.EnvVar) error {
	if variable.ValueFrom == nil {
		env[variable.Name] = expandReferences(variable.Value, env)
		return nil
	}
	ref, key, ok := newKeyReference(variable.ValueFrom)
	if !ok {
		return nil
	}
	data, err := r.readData(ctx, function, ref)
	if err != nil {
		return err
	}
	if value, found := data[key]; found {
		env[variable.Name] = driver.EnvValue{Value: value, Secret: ref.kind == kindSecret}
	} else if !ref.optional {
		return driver.Blocked(ref.kind+"KeyNotFound", "%s %q has no key %q, which %s needs", ref.kind, ref.name, key, variable.Name)
	}
	return nil
}

func (r *Reader) readData(ctx context.Context, function types.NamespacedName, ref reference) (data map[string]string, err error) {
	key := types.NamespacedName{Namespace: function.Namespace, Name: ref.name}
	if ref.kind == kindSecret {
		var found *corev1.Secret
		if found, err = r.objects.GetSecret(ctx, function, key); err == nil {
			data = make(map[string]string, len(found.Data))
			for name, value := range found.Data {
				data[name] = string(value)
			}
		}
	} else {
		var found *corev1.ConfigMap
		if found, err = r.objects.GetConfigMap(ctx, function, key); err == nil {
			data = found.Data
		}
	}
	switch {
	case !apierrors.IsNotFound(err):
		return data, err
	case ref.optional:
		return map[string]string{}, nil
	default:
		return nil, driver.Blocked(ref.kind+"NotFound", "%s %q does not exist in namespace %s", ref.kind, ref.name, function.Namespace)
	}
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expandReferences expands text as Kubernetes does: $(NAME) becomes the value of NAME in env, $$ becomes $, and all
// other text is unchanged.
func expandReferences(text string, env map[string]driver.EnvValue) (expandedValue driver.EnvValue) {
	expandedValue.Value = variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		referencedValue, isDefined := env[match[2:len(match)-1]]
		if !isDefined {
			return match
		}
		expandedValue.Secret = expandedValue.Secret || referencedValue.Secret
		return referencedValue.Value
	})
	return expandedValue
}
