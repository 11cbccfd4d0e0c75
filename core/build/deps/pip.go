package deps

import (
	_ "embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// These file names must match the names in install.py.
const (
	requirementsFile = "requirements.txt"
	constraintsFile  = "polyfn-constraints.txt"
	installScript    = "polyfn-install.py"
)

//go:embed install.py
var installPy []byte

func newPipManager() Manager {
	return Manager{
		OutputDir:   shimenv.SitePackagesDir,
		Interpreter: "python3",
		// -I (isolated mode) prevents a module in the source from shadowing one that the script imports.
		Command:   []string{"python3", "-I", installScript},
		ConfigKey: "pip.conf", ConfigEnv: "PIP_CONFIG_FILE", CAEnv: "POLYFN_CA_BUNDLE",

		handlerFiles:          []string{"handler.py"},
		computePlan:           planPip,
		lockFile:              constraintsFile,
		readInstalledVersions: listInstalledDistributions,
	}
}

// kymaPythonLibraries lists the modules that handlers written for Kyma may import undeclared.
var kymaPythonLibraries = []struct{ module, distribution, versions string }{
	{"bottle", "bottle", "~=0.13.0"},
	{"cloudevents", "cloudevents", "~=1.12"},
	{"opentelemetry", "opentelemetry-api", ""},
	{"opentelemetry.instrumentation.requests", "opentelemetry-instrumentation-requests", ""},
	{"opentelemetry.sdk", "opentelemetry-sdk", ""},
	{"prometheus_client", "prometheus-client", ""},
	{"requests", "requests", ""},
}

func planPip(source fs.FS) (Plan, error) {
	text, err := readText(source, requirementsFile)
	if err != nil {
		return Plan{}, err
	}
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line, _, _ = strings.Cut(" "+line, " #"); strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	readsSource := slices.ContainsFunc(lines, refersToSource)
	// In hash-checking mode, pip rejects an added requirement without a hash.
	if !strings.Contains(string(text), "--hash") {
		if lines, err = appendUndeclaredRequirements(lines, source, readsSource); err != nil {
			return Plan{}, err
		}
	}
	if len(lines) == 0 {
		return Plan{}, nil
	}
	files := map[string][]byte{requirementsFile: []byte(strings.Join(lines, "\n") + "\n"), installScript: installPy}
	return Plan{files: files, readsSource: readsSource}, nil
}

func appendUndeclaredRequirements(lines []string, source fs.FS, referencesOtherFiles bool) ([]string, error) {
	importedModules, err := scanImports(source, parsePythonImports, ".py")
	for _, library := range kymaPythonLibraries {
		topLevelModule, _, _ := strings.Cut(library.module, ".")
		isImported := slices.ContainsFunc(importedModules, func(module string) bool { return strings.HasPrefix(module+".", library.module+".") })
		isDeclared := slices.ContainsFunc(lines, func(line string) bool { return parseDistributionName(line) == library.distribution })
		switch {
		case !isImported || isDeclared || fileExists(source, topLevelModule) || fileExists(source, topLevelModule+".py"):
		case referencesOtherFiles: // A referenced file may pin a conflicting version.
			lines = append(lines, library.distribution)
		default:
			lines = append(lines, library.distribution+library.versions)
		}
	}
	return lines, err
}

func parseDistributionName(requirement string) string {
	if end := strings.IndexAny(requirement, " \t<>=!~[;@("); end >= 0 {
		requirement = requirement[:end]
	}
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(requirement))
}

// refersToSource reports whether a requirements line references another file or directory.
func refersToSource(line string) bool {
	if strings.Contains(line, "://") {
		return false
	}
	for _, prefix := range []string{".", "-r", "-c", "-e", "-f", "--requirement", "--constraint", "--editable", "--find-links"} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	return strings.Contains(line, "/") || strings.Contains(line, "file:") || slices.Contains([]string{".whl", ".gz", ".zip"}, path.Ext(line))
}

var pythonImportPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+([\w., \t]*)`)
})

// parsePythonImports returns the modules that code imports. "from a import b" yields a and a.b.
func parsePythonImports(code string) (modules []string) {
	for _, match := range pythonImportPattern().FindAllStringSubmatch(code, -1) {
		prefix := ""
		if match[1] != "" {
			modules, prefix = append(modules, match[1]), match[1]+"."
		}
		for clause := range strings.SplitSeq(match[2], ",") {
			if fields := strings.Fields(clause); len(fields) > 0 {
				modules = append(modules, prefix+fields[0])
			}
		}
	}
	return modules
}

// listInstalledDistributions returns constraints that pin the installed versions.
func listInstalledDistributions(project fs.FS) ([]byte, error) {
	requirements, err := readText(project, requirementsFile)
	if err != nil || strings.Contains(string(requirements), "--hash") {
		return nil, err
	}
	dirs, err := fs.Glob(project, shimenv.SitePackagesDir+"/*-*.dist-info")
	var constraints []byte
	for _, dir := range dirs {
		name, version, _ := strings.Cut(strings.TrimSuffix(path.Base(dir), ".dist-info"), "-")
		constraints = fmt.Appendf(constraints, "%s==%s\n", name, version)
	}
	return constraints, err
}
