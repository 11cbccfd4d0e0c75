package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/core/build/selfimage"
)

func newImageCommand() *cobra.Command {
	command := &cobra.Command{Use: "image", Short: "Compile Polyfn and build its image", Args: cobra.NoArgs}
	var release selfimage.Release
	flags := command.Flags()
	flags.StringVar(&release.Dir, "dir", "bin/linux", "output directory for the binaries")
	flags.StringSliceVar(&release.Architectures, "arch", []string{"amd64", "arm64"}, "architectures")
	ldflags := flags.String("ldflags", "", "additional linker flags")
	target := flags.String("push", "", "tag to push to, with Docker's stored credentials; without it, an OCI layout is written to DIR/image")
	command.RunE = func(*cobra.Command, []string) error {
		location, err := publishImage(command.Context(), release, *ldflags, *target)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), location)
		return err
	}
	return command
}

// publishImage builds the image, pushes it to target and returns its digest reference. If target is empty, it
// writes an OCI layout under release.Dir and returns its path.
func publishImage(ctx context.Context, release selfimage.Release, ldflags, target string) (string, error) {
	if err := release.Compile(ctx, ldflags); err != nil {
		return "", err
	}
	index, err := release.Index()
	if err != nil {
		return "", err
	}
	if target != "" {
		return pushIndex(ctx, index, target)
	}
	path := filepath.Join(release.Dir, "image")
	if err := os.RemoveAll(path); err != nil {
		return "", err
	}
	_, err = layout.Write(path, index)
	return path, err
}

func pushIndex(ctx context.Context, index v1.ImageIndex, target string) (string, error) {
	tag, err := name.NewTag(target)
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	return tag.Digest(digest.String()).String(), err
}
