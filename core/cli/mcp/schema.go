package mcp

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/model/validate"
)

// inputSchemas are the input schemas of the tools that take a spec.
type inputSchemas struct {
	create, update *jsonschema.Schema
}

func newInputSchemas() (s inputSchemas, err error) {
	crds, err := validate.LoadCRDs()
	if err != nil {
		return s, err
	}
	index := slices.IndexFunc(crds, func(crd apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Names.Kind == v1alpha2.FunctionKind
	})
	if index < 0 {
		return s, errors.New("the Function's CRD is not embedded")
	}
	spec := crds[index].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	if s.create, err = buildInputSchema[createInput](spec, false); err != nil {
		return s, err
	}
	s.update, err = buildInputSchema[updateInput](spec, true)
	return s, err
}

// buildInputSchema returns the schema of In, with the CRD's schema as its spec field.
func buildInputSchema[In any](spec apiextensionsv1.JSONSchemaProps, isPartial bool) (*jsonschema.Schema, error) {
	input, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	specSchema := &jsonschema.Schema{}
	if err := json.Unmarshal(text, specSchema); err != nil {
		return nil, err
	}
	normalizeSchema(specSchema, isPartial, false)
	if specSchema.Properties["replicas"].AnyOf, err = buildReplicasSchemas(); err != nil {
		return nil, err
	}
	specSchema.Description = input.Properties["spec"].Description
	input.Properties["spec"] = specSchema
	return input, nil
}

// buildReplicasSchemas returns the alternatives for replicas, an integer or a range, which the CRD cannot express.
func buildReplicasSchemas() ([]*jsonschema.Schema, error) {
	bounds, err := jsonschema.For[v1alpha2.ReplicaRange](nil)
	return []*jsonschema.Schema{{Type: "integer"}, bounds}, err
}

// normalizeSchema converts a Kubernetes schema to plain JSON Schema. If isPartial is true, objects that are merged into
// the live spec have no required fields. omitDescriptions is set for built-in Kubernetes types, whose descriptions are
// well known and would be most of the schema's size.
func normalizeSchema(schema *jsonschema.Schema, isPartial, omitDescriptions bool) {
	schema.Extra, schema.Format, schema.Default = nil, "", nil
	if isPartial {
		schema.Required = nil
	}
	if omitDescriptions {
		schema.Description = ""
	}
	kubernetesFields := []string{"env", "envFrom", "resources", "podSecurityContext", "containerSecurityContext"}
	for name, field := range schema.Properties {
		description := field.Description
		normalizeSchema(field, isPartial, omitDescriptions || slices.Contains(kubernetesFields, name))
		if !omitDescriptions {
			field.Description = description
		}
	}
	if schema.Items != nil {
		normalizeSchema(schema.Items, false, omitDescriptions)
	}
	if schema.AdditionalProperties != nil {
		normalizeSchema(schema.AdditionalProperties, isPartial, omitDescriptions)
	}
}
