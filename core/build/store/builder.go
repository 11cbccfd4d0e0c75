package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// Builder is the metadata of a Cloud Native Buildpacks builder image.
type Builder struct {
	// User and Group are the UID and GID that own the builder's directories. The lifecycle must run with these IDs.
	User, Group int64
	RunImage    string
}

// InspectBuilder returns the metadata of the builder image at digest for architecture. It downloads no layers.
func (u Upstream) InspectBuilder(ctx context.Context, digest, architecture string) (builder Builder, err error) {
	image, err := u.LoadImage(ctx, digest, architecture)
	if err != nil {
		return builder, err
	}
	configFile, err := image.ConfigFile()
	if err != nil {
		return builder, err
	}
	for _, variable := range configFile.Config.Env {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "CNB_USER_ID":
			builder.User, _ = strconv.ParseInt(value, 10, 32)
		case "CNB_GROUP_ID":
			builder.Group, _ = strconv.ParseInt(value, 10, 32)
		}
	}
	var metadata struct {
		Images []struct{ Image string }
		Stack  struct{ RunImage struct{ Image string } }
	}
	if json.Unmarshal([]byte(configFile.Config.Labels["io.buildpacks.builder.metadata"]), &metadata) == nil {
		for _, runImage := range metadata.Images {
			builder.RunImage = cmp.Or(builder.RunImage, runImage.Image)
		}
		builder.RunImage = cmp.Or(builder.RunImage, metadata.Stack.RunImage.Image)
	}
	if builder.User <= 0 || builder.RunImage == "" {
		return builder, errors.New("a builder must name its run image, and a CNB_USER_ID other than root")
	}
	return builder, nil
}
