package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SettingsFile is the manifest in a handler's directory. It specifies the Function except for the source, which is
// read from the directory.
const SettingsFile = "function.yaml"

// MaxSourceBytes keeps a Function below the 1.5 MiB that etcd stores by default.
const MaxSourceBytes = 1 << 20

type language struct {
	runtime        string
	extensions     []string
	dependencyFile string
}

var languages = []language{
	{runtime: "nodejs26", extensions: []string{".js", ".mjs", ".cjs"}, dependencyFile: "package.json"},
	{runtime: "python312", extensions: []string{".py"}, dependencyFile: "requirements.txt"},
}

func detectLanguage(path string) *language {
	for i := range languages {
		if slices.Contains(languages[i].extensions, strings.ToLower(filepath.Ext(path))) {
			return &languages[i]
		}
	}
	return nil
}

func getFileStem(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

func isHandler(name string) bool {
	return getFileStem(name) == "handler" && detectLanguage(name) != nil
}

func findHandlers(dir string) []string {
	var handlerNames []string
	for _, language := range languages {
		for _, extension := range language.extensions {
			if name := "handler" + extension; pathExists(filepath.Join(dir, name)) {
				handlerNames = append(handlerNames, name)
			}
		}
	}
	return handlerNames
}

// HasHandler reports whether dir is the source directory of a Function.
func HasHandler(dir string) bool {
	return len(findHandlers(dir)) > 0
}

// NewFunction returns a Function with only its kind and name set.
func NewFunction(name string) *unstructured.Unstructured {
	function := &unstructured.Unstructured{}
	function.SetGroupVersionKind(FunctionKind)
	function.SetName(name)
	return function
}

var invalidNameCharacters = regexp.MustCompile(`[^a-z0-9]+`)

// DeriveName converts the name of a file, directory or repository to a Function name.
func DeriveName(text string) string {
	return strings.Trim(invalidNameCharacters.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

func deriveNameFromDirectory(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return DeriveName(filepath.Base(dir))
}

func loadSourceFile(path string) ([]Object, error) {
	name := DeriveName(getFileStem(path))
	if isHandler(path) {
		name = deriveNameFromDirectory(filepath.Dir(path))
	}
	function := Object{Unstructured: NewFunction(name), Origin: path, SourceOnly: true}
	if err := function.setSource(path, nil); err != nil {
		return nil, err
	}
	return []Object{function}, nil
}

func loadSourceDirectory(dir string) ([]Object, error) {
	handlers := findHandlers(dir)
	if len(handlers) > 1 {
		return nil, fmt.Errorf("%s: both %s and %s exist; a Function has one handler", dir, handlers[0], handlers[1])
	}
	objects := []Object{{Unstructured: NewFunction(deriveNameFromDirectory(dir)), Origin: dir, SourceOnly: true}}
	if settingsPath := filepath.Join(dir, SettingsFile); pathExists(settingsPath) {
		var err error
		if objects, err = ReadFile(settingsPath); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(objects, Object.IsFunction) {
			return nil, fmt.Errorf("%s: contains no Function of apiVersion %s", settingsPath, FunctionKind.GroupVersion())
		}
	}
	for i, object := range objects {
		if _, hasInlineSource, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "source", "inline"); hasInlineSource && object.IsFunction() {
			return nil, fmt.Errorf("%s: spec.source.inline and %s both contain code; remove one", object.Origin, handlers[0])
		}
		if source, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "source"); source != nil || !object.IsFunction() {
			continue // spec.source may refer to the repository that contains dir.
		}
		files, err := collectFiles(dir, handlers[0], detectLanguage(handlers[0]).dependencyFile, SettingsFile)
		if err != nil {
			return nil, err
		}
		if err := objects[i].setSource(filepath.Join(dir, handlers[0]), files); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// setSource sets o's inline source to the handler at path, the dependency file in the same directory, and files.
func (o *Object) setSource(path string, files map[string]any) error {
	language := detectLanguage(path)
	source, err := readCode(path)
	if err != nil {
		return err
	}
	if strings.TrimSpace(source) == "" {
		return fmt.Errorf("%s: the file is empty; it must define main(event, context)", path)
	}
	inlineSource := map[string]any{"source": source}
	if dependencyPath := filepath.Join(filepath.Dir(path), language.dependencyFile); pathExists(dependencyPath) {
		if inlineSource["dependencies"], err = readCode(dependencyPath); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		inlineSource["files"] = files
	}

	if o.Object["spec"] == nil {
		o.Object["spec"] = map[string]any{}
	}
	spec, ok := o.Object["spec"].(map[string]any)
	if !ok {
		return fmt.Errorf("%s: spec must be an object", o.Origin)
	}
	spec["source"] = map[string]any{"inline": inlineSource}
	if spec["runtime"] == nil {
		spec["runtime"] = language.runtime
	}
	return nil
}

// readCode reads a source file and normalizes its line endings and encoding, so that a checkout on any operating
// system produces the same revision.
func readCode(path string) (string, error) {
	raw, err := readSource(path)
	if err != nil {
		return "", err
	}
	text, err := normalizeText(raw)
	if err != nil {
		return "", wrapFileError(path, err)
	}
	return string(text), nil
}

func readSource(path string) ([]byte, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, wrapFileError(path, err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, MaxSourceBytes+1))
	if err != nil {
		return nil, wrapFileError(path, err)
	}
	if len(content) > MaxSourceBytes {
		return nil, newSourceTooLargeError(path)
	}
	return content, nil
}

func newSourceTooLargeError(path string) error {
	return fmt.Errorf("%s: makes the source exceed the %d MiB limit for inline source; %s", path, MaxSourceBytes>>20, excludeHint)
}
