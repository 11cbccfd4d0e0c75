package event

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

const (
	maxFields = 1000
	maxDepth  = 32
)

// uploadedFile describes a file in a multipart body. Its content is body[Start:End], so that it is sent to the
// worker only once.
type uploadedFile struct {
	Field       string `json:"field"`
	Filename    string `json:"filename"`
	ContentType string `json:"contentType"`
	Start       int    `json:"start"`
	End         int    `json:"end"`
}

func newTooManyFieldsError() error {
	return &Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the form has more than %d fields", maxFields)}
}

func decodeForm(contentType contentType, body []byte) (decodedBody, error) {
	if bytes.Count(body, []byte("&")) >= maxFields {
		return decodedBody{}, newTooManyFieldsError()
	}
	charset, err := contentType.lookupEncoding()
	if err != nil {
		return decodedBody{}, newUnsupportedMediaError(err)
	}
	form := &formField{}
	for pair := range strings.SplitSeq(strings.TrimPrefix(string(body), "\ufeff"), "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		form.addValue(unescapeFormText(name, charset), unescapeFormText(value, charset))
	}
	return form.toDecodedBody(), nil
}

// unescapeFormText percent-decodes text and converts it from charset. It tolerates invalid escapes, because curl
// sends formType by default for any body.
func unescapeFormText(text string, charset encoding.Encoding) string {
	decodedText, err := url.QueryUnescape(text)
	if err != nil {
		decodedText = strings.ReplaceAll(text, "+", " ")
	}
	decodedText, _ = charset.NewDecoder().String(decodedText) // Decoders replace invalid bytes with U+FFFD.
	return decodedText
}

func decodeMultipart(boundary string, body []byte) (decodedBody, error) {
	form, parts, offset := &formField{}, multipart.NewReader(bytes.NewReader(body), boundary), 0
	var files []uploadedFile
	var content bytes.Buffer
	for range maxFields + 1 {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF indicates a truncated body.
			result := form.toDecodedBody()
			result.Files = files
			return result, nil
		}
		if err == nil {
			content.Reset()
			_, err = content.ReadFrom(part)
		}
		if err != nil {
			return decodedBody{}, newBadRequestError("the body is not valid %s: %v", multipartType, err)
		}
		if part.FileName() == "" && utf8.Valid(content.Bytes()) {
			form.addValue(part.FormName(), content.String())
			continue
		}
		// multipart.Reader exposes no offsets, but any range with the same bytes is equivalent.
		start := offset + bytes.Index(body[offset:], content.Bytes())
		offset = start + content.Len()
		files = append(files, uploadedFile{
			Field: part.FormName(), Filename: part.FileName(),
			ContentType: cmp.Or(part.Header.Get("Content-Type"), "application/octet-stream"),
			Start:       start, End: offset,
		})
	}
	return decodedBody{}, newTooManyFieldsError()
}

// formField is a node of a form whose names nest as they do in Express: a[b]=1, a[]=1, a[0]=1.
type formField struct {
	values    []string
	children  map[string]*formField
	nextIndex int
}

func (f *formField) addValue(name, value string) {
	for depth, key := range splitName(name) {
		if key == "" && depth > 0 {
			for f.children[strconv.Itoa(f.nextIndex)] != nil {
				f.nextIndex++
			}
			key = strconv.Itoa(f.nextIndex)
		}
		if f.children == nil {
			f.children = map[string]*formField{}
		}
		if f.children[key] == nil {
			f.children[key] = &formField{}
		}
		f = f.children[key]
	}
	f.values = append(f.values, value)
}

// splitName splits a name such as a[b][c] into the keys a, b and c. A name of any other form is a single key.
func splitName(name string) []string {
	root, subscripts, hasOpeningBracket := strings.Cut(name, "[")
	subscripts, hasClosingBracket := strings.CutSuffix(subscripts, "]")
	separatorCount := strings.Count(subscripts, "][")
	if !hasOpeningBracket || !hasClosingBracket || root == "" || separatorCount >= maxDepth ||
		strings.Count(subscripts, "[") != separatorCount || strings.Count(subscripts, "]") != separatorCount {
		return []string{name}
	}
	return append([]string{root}, strings.Split(subscripts, "][")...)
}

func (f *formField) toDecodedBody() decodedBody {
	data, _ := json.Marshal(f.toObject()) // Marshal cannot fail on maps, slices and strings.
	return decodedBody{format: JSON, data: data}
}

func (f *formField) toObject() map[string]any {
	object := make(map[string]any, len(f.children))
	for key, child := range f.children {
		object[key] = child.toValue()
	}
	return object
}

func (f *formField) toValue() any {
	items := make([]any, 0, len(f.values)+1)
	for _, value := range f.values {
		items = append(items, value)
	}
	if list, ok := f.toList(); !ok {
		items = append(items, f.toObject())
	} else if len(list) > 0 {
		return append(items, list...)
	}
	if len(items) == 1 {
		return items[0]
	}
	return items
}

// toList returns the children in order, if their keys are consecutive indexes starting at 0.
func (f *formField) toList() ([]any, bool) {
	for i := range len(f.children) {
		if f.children[strconv.Itoa(i)] == nil {
			return nil, false
		}
	}
	list := make([]any, len(f.children))
	for i := range list {
		list[i] = f.children[strconv.Itoa(i)].toValue()
	}
	return list, true
}
