package ocisim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// document is the JSON representation of a resource. Only its top-level keys are ever modified, so a shallow copy is
// a snapshot.
type document map[string]any

func (d document) getString(field string) string {
	text, _ := d[field].(string)
	return text
}

// overlay returns a copy of d in which each of fields that is set in changes is replaced entirely.
func (d document) overlay(changes document, fields []string) document {
	result := maps.Clone(d)
	for _, field := range fields {
		if value := changes[field]; value != nil {
			result[field] = value
		}
	}
	return result
}

func (d document) decode(target any) error {
	return json.Unmarshal(newJSONResponse(0, d).body, target)
}

type resource struct {
	kind *kind
	document
	version int
}

func (r *resource) id() string    { return r.getString("id") }
func (r *resource) state() string { return r.getString("lifecycleState") }

func (r *resource) applyChanges(changes document) {
	r.document = maps.Clone(r.document)
	maps.Copy(r.document, changes)
	r.document["timeUpdated"] = formatCurrentTime()
	r.version++
}

// etag returns an opaque entity tag. For even versions it has the suffix "--gzip", which OCI sometimes appends.
func (r *resource) etag() string {
	tag := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", r.id(), r.version)))
	if r.version%2 == 0 {
		tag += "--gzip"
	}
	return tag
}

// kind describes applications or functions.
type kind struct {
	name, path, idPrefix string
	// parentField is the field that names the scope of lists and of unique names.
	parentField string
	// requiredFields must be set on creation. immutableFields can be set only on creation, and updatableFields at any
	// time.
	requiredFields, immutableFields, updatableFields []string
	defaults                                         document
}

var applications = &kind{
	name: "Application", path: "/applications", idPrefix: "fnapp", parentField: "compartmentId",
	requiredFields:  strings.Fields("compartmentId displayName subnetIds"),
	immutableFields: strings.Fields("compartmentId displayName subnetIds shape"),
	updatableFields: strings.Fields(`config freeformTags definedTags traceConfig networkSecurityGroupIds syslogUrl
		logging imagePolicyConfig securityAttributes`),
	defaults: document{
		"config": document{}, "freeformTags": document{}, "systemTags": document{}, "securityAttributes": document{},
		"shape": "GENERIC_X86", "syslogUrl": "", "networkSecurityGroupIds": []string{},
		"logging":     document{"lineFormat": "PLAIN_TEXT"},
		"traceConfig": document{"domainId": "", "isEnabled": false},
	},
}

var functions = &kind{
	name: "Function", path: "/functions", idPrefix: "fnfunc", parentField: "applicationId",
	requiredFields:  strings.Fields("applicationId displayName sourceDetails memoryInMBs"),
	immutableFields: strings.Fields("applicationId displayName"),
	updatableFields: strings.Fields(`config freeformTags definedTags traceConfig sourceDetails memoryInMBs timeoutInSeconds
		detachedModeTimeoutInSeconds provisionedConcurrencyConfig successDestination failureDestination`),
	defaults: document{
		"config": document{}, "freeformTags": document{}, "systemTags": document{},
		"timeoutInSeconds": 30, "detachedModeTimeoutInSeconds": nil, "provisionedConcurrencyConfig": nil,
		"successDestination": nil, "failureDestination": nil,
		"traceConfig": document{"isEnabled": false},
	},
}

// settings contains the fields of a document that are validated or that configure a container.
type settings struct {
	DisplayName  string                       `json:"displayName"`
	Shape        string                       `json:"shape"`
	SubnetIDs    []string                     `json:"subnetIds"`
	Config       map[string]string            `json:"config"`
	FreeformTags map[string]string            `json:"freeformTags"`
	DefinedTags  map[string]map[string]string `json:"definedTags"`
	Memory       int64                        `json:"memoryInMBs"`
	Timeout      int                          `json:"timeoutInSeconds"`
	Source       source                       `json:"sourceDetails"`
	Provisioned  struct {
		Strategy string `json:"strategy"`
		Count    int    `json:"count"`
	} `json:"provisionedConcurrencyConfig"`
}

type source struct {
	Type   string `json:"sourceType"`
	Image  string `json:"image,omitempty"`
	Digest string `json:"imageDigest,omitempty"`
}
