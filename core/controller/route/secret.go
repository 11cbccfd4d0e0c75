package route

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/kube/apply"
	"github.com/polyfn/polyfn/core/model/publish"
)

// endpointSecret holds the fields of the endpoint Secret that are needed before the route is written.
type endpointSecret struct {
	name string
	// keys are the generated API keys that are accepted, by their names in the Secret.
	keys map[string]string
	// resourceVersion is the version of the Secret from which keys were read. As the precondition of the write, it
	// prevents restoring a key that was revoked in the meantime.
	resourceVersion string
}

// readEndpointSecret returns the Secret's name and API keys. A key is random and stored only in the Secret, so it
// survives a restart or a restore, and removing it from the Secret revokes it.
func (p *Publisher) readEndpointSecret(ctx context.Context, placement driver.Placement, r publish.Routing) (endpointSecret, error) {
	secret, err := p.findEndpointSecret(ctx, placement, r)
	if err != nil {
		return endpointSecret{}, err
	}
	if http := r.Triggers.HTTP; http == nil || http.Auth.Type != v1alpha2.AuthAPIKey || http.Auth.SecretName != "" {
		return endpointSecret{name: secret.Name}, nil
	}
	readKey := func(name string) string { return strings.TrimSpace(trimSecretValue(secret.Data[name])) }
	if readKey(v1alpha2.SecretKeyAPIKey) == "" && secret.UID != "" {
		// The cache may not have the key that the previous call generated.
		if err := p.liveReader.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
			return endpointSecret{}, fmt.Errorf("read the Secret %s: %w", secret.Name, err)
		}
	}
	keys := map[string]string{v1alpha2.SecretKeyAPIKey: readKey(v1alpha2.SecretKeyAPIKey)}
	if keys[v1alpha2.SecretKeyAPIKey] == "" {
		newKey, _ := p.unstoredKeys.LoadOrStore(placement.Function, rand.Text())
		keys[v1alpha2.SecretKeyAPIKey], _ = newKey.(string)
	}
	if previousKey := readKey(v1alpha2.SecretKeyPreviousAPIKey); previousKey != "" {
		keys[v1alpha2.SecretKeyPreviousAPIKey] = previousKey
	}
	return endpointSecret{name: secret.Name, keys: keys, resourceVersion: secret.ResourceVersion}, nil
}

// findEndpointSecret returns the Function's managed Secret, or else an empty Secret with an unused name.
func (p *Publisher) findEndpointSecret(ctx context.Context, placement driver.Placement, r publish.Routing) (*corev1.Secret, error) {
	names := []string{placement.Function.Name, driver.ChildName(placement.Function.Name, "endpoint")}
	// A Secret that the Function references belongs to the user, even before it exists.
	if slices.Contains(r.SecretNames, names[0]) || r.Triggers.HTTP != nil && r.Triggers.HTTP.Auth.SecretName == names[0] {
		slices.Reverse(names)
	}
	var managedSecrets corev1.SecretList
	if err := p.writer.List(ctx, placement, &managedSecrets); err != nil {
		return nil, fmt.Errorf("list Secrets: %w", err)
	}
	if i := slices.IndexFunc(managedSecrets.Items, func(s corev1.Secret) bool { return slices.Contains(names, s.Name) }); i >= 0 {
		return &managedSecrets.Items[i], nil
	}

	var err error
	for _, name := range names {
		secret := &corev1.Secret{ObjectMeta: placement.ObjectMeta(name)}
		_, err = p.writer.Get(ctx, secret)
		if classifiedErr, ok := driver.AsClassified(err); !ok || classifiedErr.Reason != apply.ReasonNotOwned {
			return secret, err
		}
	}
	return nil, err
}

func (p *Publisher) writeEndpointSecret(ctx context.Context, placement driver.Placement, r publish.Routing, secret endpointSecret, url string) error {
	functionID := string(placement.Owner.UID)
	if targets := listWeightedTargets(r); len(targets) > 0 {
		functionID = cmp.Or(slices.MaxFunc(targets, func(a, b publish.Target) int { return cmp.Compare(a.Percent, b.Percent) }).State.FunctionID, functionID)
	}
	data := map[string][]byte{
		v1alpha2.SecretKeyInvokeEndpoint: []byte(url),
		v1alpha2.SecretKeyFunctionID:     []byte(functionID),
		v1alpha2.SecretKeyInvokeToken:    []byte(p.deriveInvokeToken(placement)),
	}
	if key, ok := secret.keys[v1alpha2.SecretKeyAPIKey]; ok {
		data[v1alpha2.SecretKeyAPIKey] = []byte(key)
	}
	desired := &corev1.Secret{ObjectMeta: placement.ObjectMeta(secret.name), Data: data}
	desired.ResourceVersion = secret.resourceVersion
	if err := p.writer.Ensure(ctx, desired); err != nil {
		return err
	}
	p.unstoredKeys.Delete(placement.Function)
	return nil
}
