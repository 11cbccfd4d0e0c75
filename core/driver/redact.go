package driver

import (
	"maps"
	"slices"

	"github.com/polyfn/polyfn/core/platform/redact"
)

// MinSecretLength is the minimum length of a redacted value. Shorter values, such as "1" or "true", are not redacted
// from conditions.
const MinSecretLength = 6

// Redact replaces each Secret value in message with $(NAME), the name of its variable. All output of a revision's
// code must be redacted before it is written to status: a database client's error often includes the password.
func (r Revision) Redact(message string) string {
	var secrets []redact.Secret
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if variable := r.Env[name]; variable.Secret {
			secrets = append(secrets, redact.Secret{Value: variable.Value, Replacement: "$(" + name + ")"})
		}
	}
	return redact.New(MinSecretLength, secrets...).Redact(message)
}
