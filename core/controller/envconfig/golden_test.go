package envconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
)

func TestComputeDigest_MatchesReleasedValues(t *testing.T) {
	key, function := []byte("key"), types.NamespacedName{Namespace: "shop", Name: "orders"}
	assert.Equal(t, "94ba7469ab549c2b", computeDigest(key, function, nil, nil))
	env := map[string]driver.EnvValue{"B": {Value: "é\"\n\xff", Secret: true}, "A": {Value: "1"}}
	assert.Equal(t, "bb64912b134f450a", computeDigest(key, function, env, []map[string]string{{"tls.key": "k", "ca": "\x00"}, {}}))
}
