package install

import (
	"slices"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/core/model/resolve"
)

// ListImages returns the sorted names of all images that an installation with a default Serverless can pull.
func ListImages(polyfnImage string) ([]string, error) {
	if err := validateImage(polyfnImage); err != nil {
		return nil, err
	}
	settings, fieldErrors := resolve.Settings(&v1alpha1.Serverless{})
	images := append(resolve.ListDefaultBuildpackImages(), polyfnImage)
	for _, runtime := range settings.Images {
		images = append(images, runtime.Image, runtime.BuildImage)
	}
	slices.Sort(images)
	return slices.Compact(images), fieldErrors.ToAggregate()
}
