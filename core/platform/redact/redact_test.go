package redact_test

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/core/platform/redact"
	"github.com/polyfn/polyfn/test/testutil"
)

func TestRedact_ReplacesEncodingsAndLines(t *testing.T) {
	redactor := redact.NewForValues(4, "***", "hunter", "hunter2&\"co\"\n", "-----KEY-----\r\nAAAABBBB\r\n", "1", "")
	for text, expected := range map[string]string{
		`hunter2&"co"!`:             "***!",
		`{"p":"hunter2&\"co\""}`:    `{"p":"***"}`,
		"db://u:hunter2%26%22co%22": "db://u:***",
		"aHVudGVy":                  "***",
		"line 2 is AAAABBBB":        "line 2 is ***",
		"hunterhunter":              "******",
		"1 plain text":              "1 plain text",
	} {
		assert.Equal(t, expected, redactor.Redact(text))
	}
}

func TestRedact_UsesReplacementOfLongestSecret(t *testing.T) {
	redactor := redact.New(0,
		redact.Secret{Value: "", Replacement: "$(EMPTY)"},
		redact.Secret{Value: "hunter", Replacement: "$(SHORT)"},
		redact.Secret{Value: "hunter2", Replacement: "$(LONG)"},
		redact.Secret{Value: "hunter2", Replacement: "$(DUPLICATE)"},
	)
	assert.Equal(t, "$(LONG) $(SHORT)", redactor.Redact("hunter2 hunter"))
}

// The two-letter alphabet generates many secrets that are prefixes of each other or overlap in the text.
func TestRedact_RemovesExactlyTheMatchedBytes(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		const minLength = 3
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{1,6}`), 1, 5).Draw(t, "values")
		text := rapid.StringMatching(`[ab ]{0,60}`).Draw(t, "text")
		maskedText := []byte(text)
		for _, value := range values {
			for i := range len(text) {
				if len(value) >= minLength && strings.HasPrefix(text[i:], value) {
					copy(maskedText[i:], strings.Repeat("*", len(value)))
				}
			}
		}
		expected := strings.ReplaceAll(string(maskedText), "*", "")
		require.Equal(t, expected, redact.NewForValues(minLength, "", values...).Redact(text))
	})
}

func TestRedact_ReplacesEncodedSecretThatExtendsAnother(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		prefix := rapid.StringMatching(`[a-z"&/\\é]{4,12}`).Draw(t, "prefix")
		value := prefix + rapid.StringMatching(`[a-z"&/\\é]{1,12}`).Draw(t, "suffix")
		redactor := redact.NewForValues(4, "***", prefix, value)
		quotedText := strconv.Quote(value) // Equals the JSON encoding for this alphabet.
		for _, encodedValue := range []string{value, quotedText[1 : len(quotedText)-1], url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value))} {
			require.Equal(t, "(***)", redactor.Redact("("+encodedValue+")"))
		}
	})
}
