package main

import (
	"context"
	"os"
	"strconv"
)

// volumeCount is the number of PersistentVolumes. Released volumes are not recycled, so each reinstallation
// requires a new one.
const volumeCount = 8

// installVolumes substitutes for a provisioner: it creates PersistentVolumes of the default StorageClass from node
// directories.
func (c *cluster) installVolumes(ctx context.Context) error {
	var paths []string
	for i := range volumeCount {
		path := c.getStatePath("volumes", strconv.Itoa(i))
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	return c.applyTemplate(ctx, "volumes.yaml", paths)
}
