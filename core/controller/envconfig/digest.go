package envconfig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polyfn/polyfn/core/driver"
)

// computeDigest returns the HMAC of function, env and mounts, the data of the mounted Secrets. The digest is in pod
// templates, so a change to the encoding restarts every Function. The encoding resembles Go syntax, but its type and
// field names are constants that must not change with the Go declarations.
func computeDigest(key []byte, function types.NamespacedName, env map[string]driver.EnvValue, mounts []map[string]string) string {
	parts := []string{
		fmt.Sprintf("types.NamespacedName{Namespace:%q, Name:%q}", function.Namespace, function.Name),
		"map[string]driver.EnvValue" + encodeMap(env, func(v driver.EnvValue) string {
			return fmt.Sprintf("driver.EnvValue{Value:%q, Secret:%t}", v.Value, v.Secret)
		}),
	}
	for _, data := range mounts {
		parts = append(parts, "map[string]string"+encodeMap(data, strconv.Quote))
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("[]interface {}{" + strings.Join(parts, ", ") + "}"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func encodeMap[V any](entries map[string]V, encodeValue func(V) string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		pairs = append(pairs, strconv.Quote(key)+":"+encodeValue(entries[key]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
