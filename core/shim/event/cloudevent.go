package event

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const structuredEventType = "application/cloudevents+json"

// IsCloudEvent reports whether header indicates a CloudEvent in binary or structured mode.
func IsCloudEvent(header http.Header) bool {
	return isBinaryEvent(header) || isStructuredEvent(header)
}

// IsComplete reports whether header and body form a CloudEvent with every attribute that a broker requires.
func IsComplete(header http.Header, body []byte) bool {
	getAttribute := func(name string) string { return header.Get("ce-" + name) }
	if isStructuredEvent(header) {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(body, &members) // A body that is not a JSON object has no attributes.
		getAttribute = func(name string) string { return getStringMember(members, name) }
	}
	return getAttribute("specversion") != "" && getAttribute("id") != "" && getAttribute("type") != "" && getAttribute("source") != ""
}

func isBinaryEvent(header http.Header) bool {
	return getHeader(header, "Ce-Type") != "" && getHeader(header, "Ce-Source") != ""
}

func isStructuredEvent(header http.Header) bool {
	return parseContentType(getHeader(header, "Content-Type")).media == structuredEventType
}

func decodeBinaryEvent(header http.Header, contentType contentType, body []byte) (decodedBody, error) {
	attributes := map[string]any{}
	for name := range header {
		if attribute, ok := strings.CutPrefix(name, "Ce-"); ok {
			value := getHeader(header, name)
			// The HTTP binding percent-encodes values, but not every sender does.
			if unescaped, err := url.PathUnescape(value); err == nil {
				value = unescaped
			}
			attributes[strings.ToLower(attribute)] = value
		}
	}
	if value := getHeader(header, "Content-Type"); value != "" {
		attributes["datacontenttype"] = value
	}
	result, err := decodeData(contentType, body)
	result.Attributes = setDefaultTime(attributes)
	return result, err
}

func decodeStructuredEvent(contentType contentType, body []byte) (decodedBody, error) {
	text, err := decodeJSON(contentType, body)
	if err != nil {
		return decodedBody{}, err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil {
		return decodedBody{}, newBadRequestError("a structured CloudEvent must be a JSON object")
	}
	attributes := map[string]any{}
	for name, value := range members {
		if name != "data" && name != "data_base64" && string(value) != "null" {
			attributes[name] = value
		}
	}
	for _, requiredAttribute := range []string{"type", "source"} {
		if getStringMember(members, requiredAttribute) == "" {
			return decodedBody{}, newBadRequestError("the CloudEvent has no %s", requiredAttribute)
		}
	}
	result, err := decodeEventData(members)
	result.Attributes = setDefaultTime(attributes)
	return result, err
}

func decodeEventData(members map[string]json.RawMessage) (decodedBody, error) {
	if data, ok := members["data"]; ok {
		return decodedBody{format: JSON, data: data}, nil
	}
	var data []byte
	if encoded, ok := members["data_base64"]; ok && json.Unmarshal(encoded, &data) != nil {
		return decodedBody{}, newBadRequestError("the CloudEvent's data_base64 is not valid base64")
	}
	dataType := parseContentType(getStringMember(members, "datacontenttype"))
	if dataType.media == multipartType {
		dataType = contentType{} // An uploadedFile is a byte range of the body, but this data is base64-encoded.
	}
	return decodeData(dataType, data)
}

func getStringMember(members map[string]json.RawMessage, name string) (value string) {
	_ = json.Unmarshal(members[name], &value) // A missing or non-string member leaves value empty.
	return value
}

// setDefaultTime defaults the "time" attribute to the current time, because handlers written for Kyma require it.
func setDefaultTime(attributes map[string]any) map[string]any {
	if attributes["time"] == nil {
		attributes["time"] = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return attributes
}
