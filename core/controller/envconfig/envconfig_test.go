package envconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/polyfn/polyfn/core/driver"
)

func TestExpandReferences_MatchesKubernetesAndTracksSecrets(t *testing.T) {
	env := map[string]driver.EnvValue{"HOST": {Value: "db"}, "PASSWORD": {Value: "$(HOST)", Secret: true}}
	for text, expected := range map[string]driver.EnvValue{
		"$(HOST):$(HOST)":  {Value: "db:db"},
		"$$(HOST) $$ $ $(": {Value: "$(HOST) $ $ $("},
		"$(whoami) $HOST":  {Value: "$(whoami) $HOST"},
		"$$$(HOST)":        {Value: "$db"},
		"u:$(PASSWORD)":    {Value: "u:$(HOST)", Secret: true},
	} {
		assert.Equal(t, expected, expandReferences(text, env), text)
	}
}
