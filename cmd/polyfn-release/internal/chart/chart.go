// Package chart generates the Helm chart from install.Render, so that config/ is the only source of manifests.
//
// Each object becomes one template. It has a branch for each combination of the values that change the object.
package chart

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

// Name is the chart's name.
const Name = "polyfn"

//go:embed all:static
var staticFiles embed.FS

// Chart is a generated Helm chart.
type Chart struct {
	// Version is a semantic version.
	Version string
	// Files maps paths relative to the chart's directory to their contents.
	Files map[string][]byte
}

// Generate returns the chart of appVersion. If defaultImage is empty, the chart value "image" is required.
func Generate(appVersion, defaultImage string) (Chart, error) {
	chart := Chart{Version: "0.0.0-g" + strings.ReplaceAll(appVersion, "_", "-"), Files: map[string][]byte{}}
	if semanticVersion, err := version.ParseSemantic(appVersion); err == nil {
		chart.Version = semanticVersion.String()
	}
	err := fs.WalkDir(staticFiles, "static", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			chart.Files[strings.TrimPrefix(path, "static/")], err = staticFiles.ReadFile(path)
		}
		return err
	})
	if err != nil {
		return Chart{}, err
	}
	chart.Files["values.yaml"] = []byte(strings.Replace(string(chart.Files["values.yaml"]), `image: ""`, fmt.Sprintf("image: %q", defaultImage), 1))
	chart.Files["Chart.yaml"], err = yaml.Marshal(map[string]string{
		"apiVersion": "v2", "name": Name, "description": "Runs functions on Kubernetes",
		"version": chart.Version, "appVersion": appVersion, "kubeVersion": ">=1.30.0-0",
	})
	if err != nil {
		return Chart{}, err
	}
	templates, err := generateTemplates()
	maps.Copy(chart.Files, templates)
	return chart, err
}

// WriteDirectory writes the chart to directory, which must be absent, be empty or contain an earlier Polyfn chart.
func (c Chart) WriteDirectory(directory string) error {
	if entries, _ := os.ReadDir(directory); len(entries) > 0 {
		metadata, _ := fs.ReadFile(os.DirFS(directory), "Chart.yaml")
		if !strings.Contains(string(metadata), "\nname: "+Name+"\n") {
			return fmt.Errorf("directory %s is not empty and does not contain the chart %s", directory, Name)
		}
	}
	templateDirectory := filepath.Join(directory, "templates")
	if err := os.RemoveAll(templateDirectory); err != nil {
		return err
	}
	if err := os.MkdirAll(templateDirectory, 0o750); err != nil {
		return err
	}
	for path, content := range c.Files {
		if err := os.WriteFile(filepath.Join(directory, path), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
