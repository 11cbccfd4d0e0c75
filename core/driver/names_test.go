package driver_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/core/driver"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestChildName_IsValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stem := "a" + strings.Repeat(rapid.SampledFrom([]string{"x", "-"}).Draw(t, "filler"), rapid.IntRange(0, 61).Draw(t, "length"))
		suffix := strings.Repeat("s", rapid.IntRange(1, 60).Draw(t, "suffix"))
		firstName, secondName := driver.ChildName(stem+"a", suffix), driver.ChildName(stem+"b", suffix)
		assert.Empty(t, validation.IsDNS1035Label(firstName))
		assert.NotEqual(t, firstName, secondName)
	})
	assert.Equal(t, "orders-sa", driver.ChildName("orders", "sa"))
}

func TestClusterDomain_DefaultsToClusterLocal(t *testing.T) {
	service := types.NamespacedName{Namespace: "shop", Name: "orders"}
	assert.Equal(t, "http://orders.shop.svc.cluster.local", driver.ClusterDomain("").FormatServiceURL(service))
	assert.Equal(t, "http://orders.shop.svc.corp.example", driver.ClusterDomain("corp.example").FormatServiceURL(service))
}
