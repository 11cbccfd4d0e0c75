// Package dist builds the artifacts of a release: CLI archives, the image, manifests, the Helm chart and checksums.
package dist

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/cmd/polyfn-release/internal/chart"
	"github.com/polyfn/polyfn/core/build/selfimage"
	"github.com/polyfn/polyfn/core/cli/install"
)

const (
	checksumFile   = "checksums.txt"
	manifestHeader = `# Polyfn %s. It needs a default StorageClass, and the image %s from %s.
# Apply it first, and then the default Serverless, whose CRD it creates:
#   kubectl apply --server-side -f %s
#   kubectl wait --for=condition=Established crd/serverlesses.operator.kyma-project.io
#   kubectl apply --server-side -f %s
`
)

// versionPattern matches versions that are valid in an image tag, a file name and a chart version.
var versionPattern = regexp.MustCompile(`^[0-9A-Za-z]+([.-][0-9A-Za-z]+)*$`)

// SupportedPlatforms are the operating systems and architectures that a release can be built for.
var SupportedPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

// Options describe a release.
type Options struct {
	Version string
	// Image is the image name in the manifests, the chart and the image archive. It defaults to localhost/polyfn:Version.
	Image string
	// Platforms is a subset of SupportedPlatforms. The image has the architectures of its Linux entries.
	Platforms []string
	// BinaryDirectory has a subdirectory OS/ARCHITECTURE for each platform.
	BinaryDirectory string
	LicenseFile     string
}

func (o Options) validate() error {
	if !versionPattern.MatchString(o.Version) {
		return fmt.Errorf("version %q must consist of letters and digits, separated by single dots or hyphens", o.Version)
	}
	if _, err := name.NewTag(o.getImage()); err != nil {
		return fmt.Errorf("image %q is not a tagged image name: %w", o.Image, err)
	}
	for _, platform := range o.Platforms {
		if !slices.Contains(SupportedPlatforms, platform) {
			return fmt.Errorf("platform %q is not one of %v", platform, SupportedPlatforms)
		}
	}
	if len(o.getLinuxRelease().Architectures) == 0 {
		return fmt.Errorf("platforms %v include no Linux platform, which the image requires", o.Platforms)
	}
	return nil
}

func (o Options) getImage() string { return cmp.Or(o.Image, "localhost/polyfn:"+o.Version) }

func (o Options) getLinuxRelease() selfimage.Release {
	linuxRelease := selfimage.Release{Dir: filepath.Join(o.BinaryDirectory, "linux")}
	for _, platform := range o.Platforms {
		if architecture, found := strings.CutPrefix(platform, "linux/"); found && !slices.Contains(linuxRelease.Architectures, architecture) {
			linuxRelease.Architectures = append(linuxRelease.Architectures, architecture)
		}
	}
	return linuxRelease
}

// CompileBinaries compiles the binaries for options.Platforms into options.BinaryDirectory. The working directory
// must be inside the repository.
func CompileBinaries(ctx context.Context, options Options, ldflags string) error {
	if err := options.validate(); err != nil {
		return err
	}
	for _, platform := range options.Platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		if err := selfimage.CompilePlatform(ctx, goos, goarch, ldflags, filepath.Join(options.BinaryDirectory, platform)); err != nil {
			return err
		}
	}
	return nil
}

// WriteArtifacts packages the binaries in BinaryDirectory, and writes all artifacts to outputDirectory.
func WriteArtifacts(options Options, outputDirectory string) error {
	if err := options.validate(); err != nil {
		return err
	}
	artifacts := map[string][]byte{}
	for _, addArtifacts := range []func(map[string][]byte) error{options.addCLIArchives, options.addImage, options.addManifests, options.addChart} {
		if err := addArtifacts(artifacts); err != nil {
			return err
		}
	}
	var checksums []byte
	for _, fileName := range slices.Sorted(maps.Keys(artifacts)) {
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(artifacts[fileName]), fileName)
	}
	artifacts[checksumFile] = checksums
	if err := os.MkdirAll(outputDirectory, 0o750); err != nil {
		return err
	}
	for fileName, content := range artifacts {
		if err := os.WriteFile(filepath.Join(outputDirectory, fileName), content, 0o644); err != nil { //nolint:gosec // Artifacts are public.
			return err
		}
	}
	return nil
}

func (o Options) formatFileName(suffix string) string { return "polyfn-" + o.Version + suffix }

func (o Options) addCLIArchives(artifacts map[string][]byte) error {
	license, err := os.ReadFile(o.LicenseFile)
	if err != nil {
		return err
	}
	for _, platform := range o.Platforms {
		binary, err := os.ReadFile(filepath.Join(o.BinaryDirectory, platform, "polyfn"))
		if err != nil {
			return err
		}
		archive, err := buildTarGzip(map[string][]byte{"polyfn": binary, "LICENSE": license}, "polyfn")
		if err != nil {
			return err
		}
		artifacts[o.formatFileName("-"+strings.ReplaceAll(platform, "/", "-")+".tar.gz")] = archive
	}
	return nil
}

func (o Options) addImage(artifacts map[string][]byte) error {
	index, err := o.getLinuxRelease().Index()
	if err != nil {
		return err
	}
	artifacts[o.formatFileName("-image.tar")], err = buildImageArchive(index, o.getImage())
	return err
}

// addManifests writes the Serverless to a separate file, because kubectl resolves every kind before it creates any CRD.
func (o Options) addManifests(artifacts map[string][]byte) error {
	objects, err := install.Render(install.Options{Image: o.getImage()})
	if err != nil {
		return err
	}
	mainFile, serverlessFile := o.formatFileName(".yaml"), o.formatFileName("-serverless.yaml")
	objectsByFile := map[string][]*unstructured.Unstructured{}
	for _, object := range objects {
		fileName := mainFile
		if object.GetKind() == v1alpha1.ServerlessKind {
			fileName = serverlessFile
		}
		objectsByFile[fileName] = append(objectsByFile[fileName], object)
	}
	for fileName, fileObjects := range objectsByFile {
		var manifest bytes.Buffer
		if fileName == mainFile {
			fmt.Fprintf(&manifest, manifestHeader, o.Version, o.getImage(), o.formatFileName("-image.tar"), mainFile, serverlessFile)
		}
		if err := install.WriteManifests(&manifest, fileObjects); err != nil {
			return err
		}
		artifacts[fileName] = manifest.Bytes()
	}
	return nil
}

func (o Options) addChart(artifacts map[string][]byte) error {
	helmChart, err := chart.Generate(o.Version, o.getImage())
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for path, content := range helmChart.Files {
		files[chart.Name+"/"+path] = content
	}
	artifacts[chart.Name+"-"+helmChart.Version+".tgz"], err = buildTarGzip(files)
	return err
}
