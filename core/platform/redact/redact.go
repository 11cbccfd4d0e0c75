// Package redact replaces secret values in text, such as logs and error messages.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Secret is a value to redact, and the text that replaces it.
type Secret struct {
	Value, Replacement string
}

// Redactor replaces a fixed set of secrets. It is safe for concurrent use.
type Redactor struct {
	// patterns has one entry for each distinct encoding of a secret, longest first.
	patterns []Secret
}

// New returns a Redactor that matches each secret, and each of its lines, verbatim and in JSON, URL query and base64
// encoding. It trims surrounding whitespace, and ignores a value or line shorter than minLength bytes, because
// replacing a value such as "1" would corrupt ordinary text and reveal the value. If two secrets have the same Value,
// the first Replacement is used.
func New(minLength int, secrets ...Secret) Redactor {
	var patterns []Secret
	seenPatterns := map[string]bool{"": true}
	for _, secret := range secrets {
		for _, text := range append(strings.Split(secret.Value, "\n"), secret.Value) {
			if text = strings.TrimSpace(text); len(text) < minLength {
				continue
			}
			for _, encodedValue := range []string{text, escapeJSON(text), url.QueryEscape(text), base64.StdEncoding.EncodeToString([]byte(text))} {
				if !seenPatterns[encodedValue] {
					seenPatterns[encodedValue] = true
					patterns = append(patterns, Secret{Value: encodedValue, Replacement: secret.Replacement})
				}
			}
		}
	}
	slices.SortStableFunc(patterns, func(a, b Secret) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	return Redactor{patterns: patterns}
}

// NewForValues is [New] for values that share one replacement.
func NewForValues(minLength int, replacement string, values ...string) Redactor {
	secrets := make([]Secret, len(values))
	for i, value := range values {
		secrets[i] = Secret{Value: value, Replacement: replacement}
	}
	return New(minLength, secrets...)
}

type match struct {
	start, end  int
	replacement string
}

// Redact returns text with every match replaced. Overlapping matches are merged, and use the Replacement of the longest
// secret at the lowest offset. A [strings.Replacer] would leave the rest of the second match readable.
func (r Redactor) Redact(text string) string {
	var redactedText strings.Builder
	offset := 0
	for _, m := range r.findMatches(text) {
		if m.start >= offset {
			redactedText.WriteString(text[offset:m.start])
			redactedText.WriteString(m.replacement)
		}
		offset = max(offset, m.end)
	}
	return redactedText.String() + text[offset:]
}

// findMatches returns all matches in text, including overlapping ones, ordered by start and then longest first.
func (r Redactor) findMatches(text string) []match {
	var matches []match
	for _, pattern := range r.patterns {
		for start := 0; ; start++ {
			index := strings.Index(text[start:], pattern.Value)
			if index < 0 {
				break
			}
			start += index
			matches = append(matches, match{start: start, end: start + len(pattern.Value), replacement: pattern.Replacement})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.start, b.start) })
	return matches
}

// escapeJSON returns text as the content of a JSON string, without the quotes.
func escapeJSON(text string) string {
	var quotedText strings.Builder
	encoder := json.NewEncoder(&quotedText)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Encoding a string cannot fail.
	return quotedText.String()[1 : quotedText.Len()-len("\"\n")]
}
