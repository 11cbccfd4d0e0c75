package validate

import (
	"context"
	"fmt"
	"io/fs"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/config"
)

// LoadCRDs returns the embedded CustomResourceDefinitions.
func LoadCRDs() ([]apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(config.FS, "crd/*_*.yaml")
	if err != nil {
		return nil, err
	}
	crds := make([]apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		text, err := config.FS.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(text, &crds[i]); err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
	}
	return crds, nil
}

// kindSchema validates objects of one kind with the API server's validation packages.
type kindSchema struct {
	version        string
	structural     *structuralschema.Structural
	valueValidator validation.SchemaValidator
	// getRuleValidator compiles the CEL rules on first use, because compilation is much slower than validation.
	getRuleValidator func() *cel.Validator
}

func loadSchemas() (map[schema.GroupKind]*kindSchema, error) {
	crds, err := LoadCRDs()
	if err != nil {
		return nil, err
	}
	schemas := map[schema.GroupKind]*kindSchema{}
	for _, crd := range crds {
		kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		if schemas[kind], err = newKindSchema(crd.Spec.Versions[0]); err != nil {
			return nil, fmt.Errorf("read the schema of %s: %w", kind, err)
		}
	}
	return schemas, nil
}

func newKindSchema(version apiextensionsv1.CustomResourceDefinitionVersion) (s *kindSchema, err error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	s = &kindSchema{version: version.Name}
	if s.structural, err = structuralschema.NewStructural(&props); err != nil {
		return nil, err
	}
	s.getRuleValidator = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.structural, true, celconfig.PerCallLimit) })
	s.valueValidator, _, err = validation.NewSchemaValidator(&props)
	return s, err
}

func (s *kindSchema) validateObject(ctx context.Context, object *unstructured.Unstructured) field.ErrorList {
	if kind := object.GroupVersionKind(); kind.Version != s.version {
		expected := kind.GroupKind().WithVersion(s.version).GroupVersion().String()
		return field.ErrorList{field.NotSupported(field.NewPath("apiVersion"), object.GetAPIVersion(), []string{expected})}
	}
	content := object.DeepCopy().Object
	errs := checkMetadata(content)
	for _, path := range pruning.PruneWithOptions(content, s.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		errs = append(errs, newUnknownFieldError(path, suggestField(s.structural, path)))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.structural)
	defaulting.Default(content, s.structural)
	errs = append(errs, addTypeHints(validation.ValidateCustomResource(nil, content, s.valueValidator))...)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structural, content)...)
	if len(errs) > 0 { // CEL rules assume an object that matches the schema.
		return errs
	}
	errs, _ = s.getRuleValidator().Validate(ctx, nil, s.structural, content, nil, celconfig.RuntimeCELCostBudget)
	for _, err := range errs {
		err.BadValue = field.OmitValueType{} // A rule's message is self-contained, and its value may be the whole spec.
	}
	return errs
}

func checkMetadata(content map[string]any) field.ErrorList {
	path := field.NewPath("metadata")
	metadata, _, unknownFields, err := objectmeta.GetObjectMetaWithOptions(content, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error()+"; "+quoteHint)}
	}
	errs := apivalidation.ValidateObjectMeta(metadata, metadata.Namespace != "", apivalidation.NameIsDNSSubdomain, path)
	for _, name := range unknownFields {
		errs = append(errs, newUnknownFieldError(name, ""))
	}
	return errs
}
