package deps

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

const (
	packageJSON = "package.json"
	packageLock = "package-lock.json"
)

func newNPMManager() Manager {
	return Manager{
		OutputDir:   shimenv.NodeModulesDir,
		Interpreter: "node",
		// --install-links copies local packages, since the project directory is temporary.
		Command: []string{
			"npm", "install", "--prefix=.", "--omit=dev", "--install-links", "--package-lock", "--omit-lockfile-registry-resolved",
			"--no-audit", "--no-fund", "--no-update-notifier", "--no-color", "--logs-max=0",
		},
		ConfigKey: ".npmrc", ConfigEnv: "NPM_CONFIG_USERCONFIG", CAEnv: "NODE_EXTRA_CA_CERTS",

		handlerFiles:          []string{"handler.js", "handler.mjs", "handler.cjs"},
		computePlan:           planNPM,
		lockFile:              packageLock,
		readInstalledVersions: func(project fs.FS) ([]byte, error) { return readText(project, packageLock) },
	}
}

// npmManifest holds the fields of package.json that determine what is installed.
type npmManifest struct {
	Dependencies map[string]string `json:"dependencies,omitempty"`
	Optional     map[string]string `json:"optionalDependencies,omitempty"`
	Peers        map[string]string `json:"peerDependencies,omitempty"`
	PeersMeta    any               `json:"peerDependenciesMeta,omitempty"`
	Overrides    any               `json:"overrides,omitempty"`
	Scripts      map[string]string `json:"scripts,omitempty"`
	Workspaces   any               `json:"workspaces,omitempty"`
}

func planNPM(source fs.FS) (Plan, error) {
	manifest, err := readManifest(source)
	if err != nil {
		return Plan{}, err
	}
	importedPackages, err := scanImports(source, parseNodeImports, ".js", ".mjs", ".cjs")
	if err != nil {
		return Plan{}, err
	}
	for _, name := range importedPackages {
		_, isDeclared := manifest.listPackages()[name]
		if version := getKymaNodeVersion(name); version != "" && !isDeclared && !fileExists(source, "node_modules/"+name) {
			manifest.Dependencies[name] = version
		}
	}
	specs := slices.Collect(maps.Values(manifest.listPackages()))
	if len(specs) == 0 {
		return Plan{}, nil
	}
	plan := Plan{files: map[string][]byte{}, readsSource: slices.ContainsFunc(specs, isLocalPackage)}
	for _, hook := range []string{"preinstall", "install", "postinstall", "prepare"} {
		plan.readsSource = plan.readsSource || manifest.Scripts[hook] != ""
	}
	if !plan.readsSource {
		manifest.Scripts = nil
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return Plan{}, err
	}
	plan.files[packageJSON] = dottedFileSpec().ReplaceAll(text, []byte(`:"file:`))
	return plan, addNPMFiles(plan, source)
}

// dottedFileSpec matches the "file:./" prefix of a specifier. npm 11 symlinks file:./dir despite --install-links, but
// copies file:dir.
var dottedFileSpec = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:"file:(\./+)+`) })

func readManifest(source fs.FS) (npmManifest, error) {
	var manifest npmManifest
	text, err := readText(source, packageJSON)
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &manifest)
	}
	if err == nil && manifest.Workspaces != nil {
		err = errors.New("workspaces cannot be installed; depend on a local package as file:./directory")
	}
	if err != nil {
		return manifest, fmt.Errorf("%s: %w", packageJSON, err)
	}
	if manifest.Dependencies == nil {
		manifest.Dependencies = map[string]string{}
	}
	return manifest, nil
}

func (m npmManifest) listPackages() map[string]string {
	packages := maps.Clone(m.Dependencies)
	maps.Copy(packages, m.Optional)
	maps.Copy(packages, m.Peers)
	return packages
}

func addNPMFiles(plan Plan, source fs.FS) error {
	// npm-shrinkwrap.json has the same format as package-lock.json, and takes precedence over it.
	for _, file := range [][2]string{{".npmrc", ".npmrc"}, {packageLock, packageLock}, {"npm-shrinkwrap.json", packageLock}} {
		text, err := readText(source, file[0])
		if err != nil {
			return err
		}
		if len(text) > 0 {
			plan.files[file[1]] = text
		}
	}
	return nil
}

func isLocalPackage(spec string) bool {
	return strings.HasPrefix(spec, "file:") || strings.HasPrefix(spec, ".")
}

// getKymaNodeVersion returns the version range of the package name if Kyma handlers may import it without declaring
// it, and otherwise "".
func getKymaNodeVersion(name string) string {
	switch name {
	case "axios", "morgan", "@opentelemetry/api":
		return "^1"
	case "body-parser", "mz":
		return "^2"
	case "co":
		return "^4"
	case "express":
		return "^5"
	case "cloudevents":
		return "^10"
	}
	if strings.HasPrefix(name, "@opentelemetry/") {
		return "*"
	}
	return ""
}

var nodeImportPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*(?://|\*\s).*|(?:\brequire\s*\(|\bimport\s*\(?|\bfrom)\s*["'\x60]((?:@[\w.-]+/)?\w[\w.-]*)[/"'\x60]`)
})

// parseNodeImports returns the packages that code imports. The pattern also matches comment lines, to skip them.
func parseNodeImports(code string) (names []string) {
	for _, match := range nodeImportPattern().FindAllStringSubmatch(code, -1) {
		if match[1] != "" {
			names = append(names, match[1])
		}
	}
	return names
}
