package mcp

import (
	"context"
	"errors"

	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/platform/redact"
)

const (
	redactionPlaceholder = "[redacted]"
	// minSecretLength exempts short values such as "1" or "on": redacting them would corrupt ordinary text and reveal
	// the value.
	minSecretLength = 4
)

// redactor replaces secret values in a text.
type redactor func(string) string

func (r redactor) redactError(err error) error { return errors.New(r(err.Error())) }

// newRedactor returns a redactor for values and their encodings.
func newRedactor(values []string) redactor {
	return redact.NewForValues(minSecretLength, redactionPlaceholder, values...).Redact
}

func (s *session) loadRedactor(ctx context.Context, function *client.Function) (redactor, error) {
	values, err := s.ReadSecretValues(ctx, function)
	return newRedactor(values), err
}

// getWithRedactor returns the Function that target identifies, and the redactor for its output.
func (s *session) getWithRedactor(ctx context.Context, target Target) (*client.Function, redactor, error) {
	function, err := s.Get(ctx, s.buildKey(target))
	if err != nil {
		return nil, nil, err
	}
	redactText, err := s.loadRedactor(ctx, function)
	return function, redactText, err
}
