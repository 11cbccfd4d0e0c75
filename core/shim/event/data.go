package event

import (
	"encoding/json"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

type contentType struct {
	media, charset, boundary string
}

func parseContentType(value string) contentType {
	if !strings.Contains(value, ";") {
		return contentType{media: strings.ToLower(strings.TrimSpace(value))}
	}
	// ParseMediaType returns the media type even if a parameter is invalid. An invalid media type decodes as Bytes.
	media, parameters, _ := mime.ParseMediaType(value)
	return contentType{media: media, charset: parameters["charset"], boundary: parameters["boundary"]}
}

// lookupEncoding returns the encoding of c.charset, or encoding.Nop if it is empty or UTF-8.
func (c contentType) lookupEncoding() (encoding.Encoding, error) {
	if c.charset == "" || strings.EqualFold(c.charset, "utf-8") {
		return encoding.Nop, nil
	}
	charset, err := htmlindex.Get(c.charset)
	if err != nil {
		return nil, fmt.Errorf("the charset %q is not supported", c.charset)
	}
	return charset, nil
}

func decodeData(contentType contentType, body []byte) (decodedBody, error) {
	switch media := contentType.media; {
	case len(body) == 0:
		return decodedBody{}, nil
	case media == "application/json" || strings.HasSuffix(media, "+json"):
		text, err := decodeJSON(contentType, body)
		return decodedBody{format: JSON, data: text}, err
	case strings.HasPrefix(media, "text/"):
		text, err := toUTF8(contentType, body)
		if err == nil && !utf8.Valid(text) {
			return decodedBody{format: Bytes, data: body}, nil // Decoding invalid UTF-8 as a string is lossy.
		}
		return decodedBody{format: Text, data: text}, err
	case media == formType && (contentType.charset != "" || utf8.Valid(body)): // curl sends formType by default, even for binary files.
		return decodeForm(contentType, body)
	case media == multipartType:
		return decodeMultipart(contentType.boundary, body)
	default:
		return decodedBody{format: Bytes, data: body}, nil
	}
}

func decodeJSON(contentType contentType, body []byte) ([]byte, error) {
	text, err := toUTF8(contentType, body)
	if err != nil {
		return nil, err
	}
	if !json.Valid(text) {
		return nil, newBadRequestError("the body is not valid JSON: %v", json.Unmarshal(text, new(json.RawMessage)))
	}
	return text, nil
}

// toUTF8 converts text to UTF-8. A byte order mark takes precedence over contentType.charset.
func toUTF8(contentType contentType, text []byte) ([]byte, error) {
	charset, err := contentType.lookupEncoding()
	if err != nil {
		return nil, newUnsupportedMediaError(err)
	}
	if charset == encoding.Nop && (len(text) == 0 || text[0] < utf8.RuneSelf) {
		return text, nil
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), text); err != nil {
		return nil, newBadRequestError("the body is not valid text: %v", err)
	}
	return text, nil
}

// EncodeText converts a handler's UTF-8 text to the charset in header, which is a Content-Type value.
func EncodeText(header string, text []byte) ([]byte, error) {
	contentType := parseContentType(header)
	charset, err := contentType.lookupEncoding()
	if err != nil || charset == encoding.Nop {
		return text, err
	}
	if text, err = charset.NewEncoder().Bytes(text); err != nil {
		return nil, fmt.Errorf("the response cannot be written in %s: %w", contentType.charset, err)
	}
	return text, nil
}
