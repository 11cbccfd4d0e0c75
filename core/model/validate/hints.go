package validate

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const quoteHint = "put a number, true, false, yes or no in quotes to make it text"

// FormatError formats err as "field: detail", without the validator's redundant prefixes.
func FormatError(err *field.Error) string {
	text := err.ErrorBody()
	switch err.BadValue.(type) {
	case map[string]any, []any, field.OmitValueType:
		text = err.Detail
	}
	if err.Detail != "" && (err.Type == field.ErrorTypeForbidden || err.Type == field.ErrorTypeTypeInvalid) {
		text = err.Detail
	}
	text = strings.Replace(text, err.Field+" in body ", "", 1)
	if err.Field == "" || err.Field == "<nil>" {
		return text
	}
	return err.Field + ": " + text
}

func newUnknownFieldError(path, suggestion string) *field.Error {
	detail := "unknown field"
	if suggestion != "" {
		detail += "; did you mean " + suggestion + "?"
	}
	return &field.Error{Type: field.ErrorTypeForbidden, Field: path, Detail: detail}
}

func addTypeHints(errs field.ErrorList) field.ErrorList {
	scalarForText := regexp.MustCompile(`must be of type string: "(integer|number|boolean)"`)
	for _, err := range errs {
		if scalarForText.MatchString(err.Detail) {
			err.Detail = "must be text; " + quoteHint
		}
	}
	return errs
}

// suggestField returns the likely intended name of the unknown field at path: a sibling with a similar spelling,
// or else the shallowest field of the same name, as after an indentation error.
func suggestField(root *structuralschema.Structural, path string) string {
	segments := strings.Split(regexp.MustCompile(`\[\d+]`).ReplaceAllString(path, ""), ".")
	parent, name := root, segments[len(segments)-1]
	for _, segment := range segments[:len(segments)-1] {
		parent = new(getProperties(parent)[segment])
	}
	siblings := slices.DeleteFunc(slices.Sorted(maps.Keys(getProperties(parent))), func(knownName string) bool { return !isSimilar(name, knownName) })
	if len(siblings) > 0 {
		return slices.MinFunc(siblings, func(a, b string) int { return computeEditDistance(name, a) - computeEditDistance(name, b) })
	}

	type schemaNode struct {
		path   string
		schema structuralschema.Structural
	}
	for queue := []schemaNode{{"spec", root.Properties["spec"]}}; len(queue) > 0; queue = queue[1:] {
		fields := getProperties(&queue[0].schema)
		for _, knownName := range slices.Sorted(maps.Keys(fields)) {
			if knownName == name {
				return queue[0].path + "." + knownName
			}
			queue = append(queue, schemaNode{queue[0].path + "." + knownName, fields[knownName]})
		}
	}
	return ""
}

func getProperties(schema *structuralschema.Structural) map[string]structuralschema.Structural {
	if schema.Items != nil {
		return schema.Items.Properties
	}
	return schema.Properties
}

func isSimilar(actualName, knownName string) bool {
	return computeEditDistance(actualName, knownName) <= max(1, (len(knownName)+1)/3)
}

func computeEditDistance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}
