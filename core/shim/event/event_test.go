package event_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/core/shim/event"
	"github.com/polyfn/polyfn/test/testutil"
)

const (
	bodyLimit      = 1 << 16
	formType       = "application/x-www-form-urlencoded"
	multipartType  = "multipart/form-data; boundary=b"
	structuredType = "application/cloudevents+json"
)

type eventExtras struct {
	Files []struct{ Start, End int }
}

func decodeTestBody(contentType, encoding, body string) (event.Content, string, error) {
	content, err := event.Decode(http.Header{"Content-Type": {contentType}, "Content-Encoding": {encoding}}, []byte(body), bodyLimit)
	if content.Data != nil {
		body = string(content.Data)
	}
	return content, body, err
}

func gzipString(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}

func TestDecode_NestedFormNames(t *testing.T) {
	for body, expected := range map[string]string{
		"a=1&a=2&b":           `{"a":["1","2"],"b":""}`,
		"a[]=1":               `{"a":["1"]}`,
		"a[1]=y&a[0]=x":       `{"a":["x","y"]}`,
		"a[0][b]=1&a[0][c]=2": `{"a":[{"b":"1","c":"2"}]}`,
		"a[999999999]=1":      `{"a":{"999999999":"1"}}`,
		"a=1&a[b]=2":          `{"a":["1",{"b":"2"}]}`,
		"a[b=1&[c]=2&0=3":     `{"a[b":"1","[c]":"2","0":"3"}`,
		"a=100%+sure;b":       `{"a":"100% sure;b"}`,
	} {
		_, data, err := decodeTestBody(formType, "", body)
		require.NoError(t, err)
		assert.JSONEq(t, expected, data, body)
	}
}

func TestDecode_BinaryBodyWithFormTypeIsBytes(t *testing.T) {
	content, _, err := decodeTestBody(formType, "", strings.Repeat("\xff&", 2000))
	require.NoError(t, err)
	assert.Equal(t, event.Content{Format: event.Bytes}, content)
}

func TestDecode_HonorsCharsetAndEncoding(t *testing.T) {
	for _, test := range [][3]string{
		{"application/json", "", "\xef\xbb\xbf\"é\""},
		{"application/json", "", "\xff\xfe\"\x00\xe9\x00\"\x00"},
		{"Application/JSON; charset=ISO-8859-1", "", "\"\xe9\""},
		{"application/json", "GZIP", gzipString(`"é"`)},
		{structuredType, "", `{"type":"t","source":"s","datacontenttype":"application/json","data_base64":"IsOpIg=="}`},
	} {
		content, data, err := decodeTestBody(test[0], test[1], test[2])
		require.NoError(t, err, test)
		assert.Equal(t, event.JSON, content.Format, test)
		assert.Equal(t, `"é"`, data, test)
	}
}

func TestDecode_RejectsInvalidBody(t *testing.T) {
	for _, test := range []struct {
		contentType, encoding, body string
		status                      int
		cause                       string
	}{
		{"application/json", "", "{a}", 400, "invalid character 'a'"},
		{"text/plain; charset=klingon", "", "a", 415, `"klingon"`},
		{"text/plain", "br", "a", 415, `"br"`},
		{"text/plain", "gzip", "a", 400, "not valid gzip"},
		{"text/plain", "gzip", gzipString(strings.Repeat("a", bodyLimit+1)), 413, "65536 bytes"},
		{formType, "", strings.Repeat("a=1&", 1001), 413, "1000 fields"},
		{multipartType, "", strings.Repeat("--b\r\n\r\n\r\n", 1001) + "--b--", 413, "1000 fields"},
		{multipartType, "", "--b\r\n\r\ncut short", 400, "not valid multipart"},
		{"multipart/form-data", "", "a", 400, "boundary"},
		{structuredType, "", "[]", 400, "JSON object"},
		{structuredType, "", `{"type":"t","source":1}`, 400, "no source"},
		{structuredType, "", `{"type":"t","source":"s","data_base64":"!"}`, 400, "base64"},
	} {
		_, _, err := decodeTestBody(test.contentType, test.encoding, test.body)
		var requestErr *event.Error
		require.ErrorAs(t, err, &requestErr, test.cause)
		assert.Equal(t, test.status, requestErr.Status, test.cause)
		assert.Contains(t, requestErr.Message, test.cause)
	}
}

func TestDecode_FlatFormRoundTrips(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		fields := rapid.MapOfN(rapid.StringMatching(`[^\[]+`), rapid.String(), 1, 5).Draw(t, "fields")
		values := url.Values{}
		for name, value := range fields {
			values.Set(name, value)
		}
		_, data, err := decodeTestBody(formType, "", values.Encode())
		require.NoError(t, err)
		var decodedFields map[string]string
		require.NoError(t, json.Unmarshal([]byte(data), &decodedFields))
		assert.Equal(t, fields, decodedFields)
	})
}

func TestDecode_FileOffsetsMatchBody(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		files := rapid.SliceOfN(rapid.StringMatching(`[-\r\nCf\x00]*`), 1, 5).Draw(t, "files")
		var body strings.Builder
		writer := multipart.NewWriter(&body)
		for _, file := range files {
			part, _ := writer.CreateFormFile("f", "f")
			_, _ = part.Write([]byte(file))
		}
		require.NoError(t, writer.Close())

		content, _, err := decodeTestBody(writer.FormDataContentType(), "", body.String())
		require.NoError(t, err)
		var actualExtras eventExtras
		require.NoError(t, json.Unmarshal(content.Extras, &actualExtras))
		require.Len(t, actualExtras.Files, len(files))
		for i, file := range actualExtras.Files {
			assert.Equal(t, files[i], body.String()[file.Start:file.End])
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(formType, "a[b][]=1&a=%zz")
	f.Add(multipartType, "--b\r\nContent-Disposition: form-data; name=a; filename=a\r\n\r\nx\r\n--b--")
	f.Add(structuredType, `{"type":"t","source":"s","data_base64":"AA=="}`)
	f.Add("text/plain; charset=utf-16", "\xff\xfea\x00")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		content, data, err := decodeTestBody(contentType, "", body)
		if err != nil {
			require.ErrorAs(t, err, new(*event.Error))
			return
		}
		assert.True(t, content.Format != event.JSON || json.Valid([]byte(data)), "a worker could not parse %q", data)
		if content.Extras != nil {
			var actualExtras eventExtras
			require.NoError(t, json.Unmarshal(content.Extras, &actualExtras))
			for _, file := range actualExtras.Files {
				assert.True(t, 0 <= file.Start && file.Start <= file.End && file.End <= len(body))
			}
		}
	})
}
