package manifest

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText returns a text file's content as UTF-8 with no byte order mark.
func DecodeText(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	return text, checkText(text)
}

// normalizeText is DecodeText with line endings converted to LF.
func normalizeText(raw []byte) ([]byte, error) {
	text, err := DecodeText(raw)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}

// checkText rejects invalid UTF-8 and NUL bytes, which a Kubernetes object would not preserve.
func checkText(text []byte) error {
	lineNumber := 0
	for line := range bytes.Lines(text) {
		lineNumber++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", lineNumber)
		}
	}
	return nil
}
