package identity_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/core/build/registry"
	"github.com/polyfn/polyfn/core/kube/identity"
)

func TestDerivedKeys_MatchReleasedValues(t *testing.T) {
	id, err := identity.FromData(map[string][]byte{"id": []byte("id"), "secret": []byte("0123456789abcdef0123456789abcdef")})
	require.NoError(t, err)
	assert.Equal(t, "3aa63a4c8d833a8d4dc96c492b3a32f94a133edc250e721a465f54b8070d0670", hex.EncodeToString(id.DeriveKey("values")))
	assert.Equal(t, "2037abf9ef29e7bf9ac2cbe11f0349e86757e976fb2f7e015400adef3684342d", hex.EncodeToString(id.DeriveKey("invoke", "shop", "orders", "uid")))
	assert.Equal(t, "d47d07a6884e38663a057b82308ab80da455ef7908c156515dc31d78e757efc5", registry.DerivePassword(id, "shop"))
	assert.Equal(t, "8a472d4f74991e68603734dad9f5e9e57888f6d4414330dc113f180512c1c922",
		routing.HashCredential(id.DeriveKey(routing.CredentialKeyPurpose), "shop", "orders", "key"))
}
