package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/controller/route"
	"github.com/polyfn/polyfn/test/testutil"
)

func (f *testFunction) getAPIKey() string { return string(f.getSecret().Data["apiKey"]) }

func TestGeneratedKey_SurvivesRestore(t *testing.T) {
	s := newFixture(t)
	f := s.newFunction("orders", &v1alpha2.HTTP{})
	f.mustPublish()
	key := f.getAPIKey()
	require.True(t, f.acceptsCredential(key))

	restoredSecret := f.getSecret()
	s.deleteObject(restoredSecret)
	restoredSecret.UID, restoredSecret.ResourceVersion, restoredSecret.OwnerReferences, restoredSecret.ManagedFields = "", "", nil, nil
	s.createObject(restoredSecret)
	f.Owner.UID = "restored"
	s.restartPublisher()

	f.mustPublish()
	assert.Equal(t, key, f.getAPIKey())
	assert.True(t, f.acceptsCredential(key))
}

func TestGeneratedKey_ChangesForRecreatedFunction(t *testing.T) {
	f := newFixture(t).newFunction("orders", &v1alpha2.HTTP{})
	f.mustPublish()
	oldKey := f.getAPIKey()
	f.Owner.UID = "successor"
	f.publishUntil(func(c *assert.CollectT) { assert.NotContains(c, []string{"", oldKey}, f.getAPIKey()) })
	assert.False(t, f.acceptsCredential(oldKey))
}

func TestGeneratedKey_RotatesWithOverlap(t *testing.T) {
	f := newFixture(t).newFunction("orders", &v1alpha2.HTTP{})
	patchSecret := func(operation string) {
		require.NoError(t, f.adminClient.Patch(t.Context(), f.getSecret(), client.RawPatch(types.JSONPatchType, []byte("["+operation+"]"))))
	}
	f.mustPublish()
	oldKey := f.getAPIKey()

	patchSecret(`{"op":"move","from":"/data/apiKey","path":"/data/previousApiKey"}`)
	f.publishUntil(func(c *assert.CollectT) {
		assert.True(t, f.acceptsCredential(oldKey))
		assert.NotContains(c, []string{"", oldKey}, f.getAPIKey())
	})
	newKey := f.getAPIKey()
	f.mustPublish()
	assert.True(t, f.acceptsCredential(newKey))

	patchSecret(`{"op":"remove","path":"/data/previousApiKey"}`)
	f.publishUntil(func(c *assert.CollectT) { assert.False(c, f.acceptsCredential(oldKey)) })
	assert.True(t, f.acceptsCredential(newKey))

	f.deleteObject(f.getSecret())
	f.publishUntil(func(c *assert.CollectT) { assert.False(c, f.acceptsCredential(newKey)) })
}

func TestEndpointSecret_UsesFallbackNameOnConflict(t *testing.T) {
	s := newFixture(t)
	foreignSecret := &corev1.Secret{ObjectMeta: s.newObjectMeta("taken"), StringData: map[string]string{"password": "foreign"}}
	s.createObject(foreignSecret)
	f := s.newFunction("taken", &v1alpha2.HTTP{})
	assert.Equal(t, "taken-endpoint", f.mustPublish().EndpointSecretName)
	assert.Equal(t, foreignSecret.ResourceVersion, f.getSecret().ResourceVersion)

	s.deleteObject(foreignSecret)
	s.restartPublisher()
	assert.Equal(t, "taken-endpoint", f.mustPublish().EndpointSecretName, "callers have mounted it under that name")

	f = s.newFunction("awaited", nil)
	f.SecretNames = []string{"awaited"}
	assert.Equal(t, "awaited-endpoint", f.mustPublish().EndpointSecretName)
}

func TestAuthSecret_ParsesCredentials(t *testing.T) {
	s := newFixture(t)
	type entries = map[string]string
	for name, testCase := range map[string]struct {
		kind          v1alpha2.AuthType
		data          entries
		accepted      []string
		expectedError string
	}{
		"keys":        {v1alpha2.AuthAPIKey, entries{"shop": "one", "billing": "two"}, []string{"one", "two"}, ""},
		"saved-keys":  {v1alpha2.AuthAPIKey, entries{"shop": "\ufeffone \r\n"}, []string{"one"}, ""},
		"users":       {v1alpha2.AuthBasic, entries{"ann": " pass:word \n"}, []string{"ann: pass:word "}, ""},
		"one-account": {v1alpha2.AuthBasic, entries{"username": "ann@example.com", "password": "x"}, []string{"ann@example.com:x"}, ""},
		"blank-key":   {v1alpha2.AuthAPIKey, entries{"shop": "one", "blank": "\n"}, []string{"one"}, `has invalid entries ["blank"]`},
		"multiline":   {v1alpha2.AuthBasic, entries{"auth": "a:b\nc:d\n"}, nil, `has invalid entries ["auth"]`},
		"empty":       {v1alpha2.AuthAPIKey, nil, nil, "is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			s.createObject(&corev1.Secret{ObjectMeta: s.newObjectMeta(name), StringData: testCase.data})
			f := s.newFunction(name, &v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: testCase.kind, SecretName: name}})
			if _, err := f.publishOnce(); testCase.expectedError == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, testCase.expectedError)
			}
			assert.Len(t, f.getRouteSpec().Public.Auth.Credentials, len(testCase.accepted))
			for _, credential := range testCase.accepted {
				assert.True(t, f.acceptsCredential(credential), credential)
			}
		})
	}
}

func TestAuthSecret_MissingRejectsAllRequests(t *testing.T) {
	s := newFixture(t)
	f := s.newFunction("orders", &v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: v1alpha2.AuthNone}})
	f.mustPublish()

	f.Triggers.HTTP.Auth = &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey, SecretName: "keys"}
	_, reason := f.publishWithRetry()
	assert.Equal(t, route.ReasonAuthSecretInvalid, reason)
	assert.EqualValues(t, "apiKey", f.getRouteSpec().Public.Auth.Type)
	assert.Empty(t, f.getRouteSpec().Public.Auth.Credentials)

	keySecret := &corev1.Secret{ObjectMeta: s.newObjectMeta("keys"), StringData: map[string]string{"shop": "one"}}
	s.createObject(keySecret)
	testutil.WaitUntil(t, func(c *assert.CollectT) { assert.True(c, s.wasEnqueued("orders")) })
	f.publishUntil(func(c *assert.CollectT) { assert.True(c, f.acceptsCredential("one")) })
	s.deleteObject(keySecret)
	f.publishUntil(func(c *assert.CollectT) { assert.False(c, f.acceptsCredential("one")) })
}

func TestAuthSecret_RejectsEndpointSecret(t *testing.T) {
	s := newFixture(t)
	s.newFunction("other", &v1alpha2.HTTP{}).mustPublish()
	f := s.newFunction("orders", &v1alpha2.HTTP{Auth: &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey, SecretName: "other"}})
	_, reason := f.publishWithRetry()
	assert.Equal(t, route.ReasonAuthSecretInvalid, reason)
	assert.Empty(t, f.getRouteSpec().Public.Auth.Credentials)
}

func TestPublish_WritesRouteOnceWhenQuotaIsExceeded(t *testing.T) {
	s := newFixture(t)
	zeroLimits := corev1.ResourceList{corev1.ResourceSecrets: resource.MustParse("0"), corev1.ResourceServices: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: s.newObjectMeta("quota"), Spec: corev1.ResourceQuotaSpec{Hard: zeroLimits}}
	s.createObject(quota)
	quota.Status = corev1.ResourceQuotaStatus{Hard: zeroLimits, Used: zeroLimits}
	require.NoError(t, s.adminClient.Status().Update(t.Context(), quota))
	testutil.WaitUntil(t, func(c *assert.CollectT) {
		assert.Error(c, s.adminClient.Create(t.Context(), &corev1.Secret{ObjectMeta: s.newObjectMeta("probe")}, client.DryRunAll))
	})

	f := s.newFunction("orders", &v1alpha2.HTTP{})
	for range 3 {
		result, err := f.publishOnce()
		require.ErrorContains(t, err, "exceeded quota")
		assert.EqualValues(t, 1, result.Generation)
	}
	s.deleteObject(quota)
	f.mustPublish()
	assert.True(t, f.acceptsCredential(f.getAPIKey()))
}
