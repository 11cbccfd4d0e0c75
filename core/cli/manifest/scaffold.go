package manifest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
)

const settingsTemplate = `# The settings of the Function. Its code is the rest of this directory.
# ` + "`kubectl explain function.spec`" + ` describes every field.
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: %s
spec:
  runtime: %s
  # env:
  #   - name: GREETING
  #     value: Hello
  # replicas: {min: 0, max: 5}  # autoscale, and scale to zero when idle
  # http: {}                    # a public URL, behind a generated API key
`

const nodeJSTemplate = `module.exports = {
  async main(event, context) {
    const name = event.data?.name ?? "world";
    console.log("greeting", name);
    return { message: ` + "`Hello, ${name}!`" + ` };
  },
};
`

const pythonTemplate = `def main(event, context):
    data = event.get("data")
    name = data.get("name", "world") if isinstance(data, dict) else "world"
    print("greeting", name)
    return {"message": f"Hello, {name}!"}
`

// Scaffold writes the source files of a new Function to dir. name defaults to the directory name. It never overwrites
// a file, and returns the names of the files that it wrote.
func Scaffold(dir, name string, runtime v1alpha2.Runtime) ([]string, error) {
	if !slices.Contains(v1alpha2.HandlerRuntimes(), runtime) {
		return nil, fmt.Errorf("no runtime %q: choose from %s", runtime, strings.Trim(fmt.Sprint(v1alpha2.HandlerRuntimes()), "[]"))
	}
	if name == "" {
		name = deriveNameFromDirectory(dir)
	}
	if len(validation.IsDNS1035Label(name)) > 0 {
		return nil, fmt.Errorf("%q is not a valid Function name: pass --name with at most 63 lower-case letters, digits and dashes, starting with a letter", name)
	}
	if HasHandler(dir) || pathExists(filepath.Join(dir, SettingsFile)) {
		return nil, fmt.Errorf("%s already contains a Function; choose another directory", dir)
	}

	files := map[string]string{
		SettingsFile:   fmt.Sprintf(settingsTemplate, quoteYAML(name), runtime),
		"handler.js":   nodeJSTemplate,
		"package.json": "{\n  \"private\": true,\n  \"dependencies\": {}\n}\n",
		".gitignore":   ".env\nnode_modules/\n",
	}
	if runtime.IsPython() {
		files = map[string]string{
			SettingsFile:       files[SettingsFile],
			"handler.py":       pythonTemplate,
			"requirements.txt": "",
			".gitignore":       ".env\n.venv/\n__pycache__/\n",
		}
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return pathExists(filepath.Join(dir, name)) })

	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // These are the user's source files, so the umask sets the mode.
		return nil, wrapFileError(dir, err)
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil { //nolint:gosec // These are the user's source files, so the umask sets the mode.
			return nil, wrapFileError(path, err)
		}
	}
	return slices.Sorted(maps.Keys(files)), nil
}

// quoteYAML quotes a name such as "no" or "null", which YAML would not parse as a string.
func quoteYAML(name string) string {
	quoted, _ := yaml.Marshal(name) // Marshaling a string never fails.
	return strings.TrimSpace(string(quoted))
}
