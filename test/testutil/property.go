package testutil

import (
	"cmp"
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// The command line is parsed after init, so -rapid.seed overrides this default.
func init() {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
}

// CheckProperty is rapid.Check with a fixed seed, so that every run generates the same inputs.
// The flag -rapid.seed or the environment variable RAPID_SEED selects another seed, and 0 a random one.
func CheckProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
