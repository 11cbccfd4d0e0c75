package initgc

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRestore_RevertsDisabledCollection(t *testing.T) {
	assert.Equal(t, -1, debug.SetGCPercent(-1))
	Restore()
	assert.Equal(t, originalPercent, debug.SetGCPercent(-1))
}
