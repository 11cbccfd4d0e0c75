package resolve

// ListDefaultBuildpackImages returns the default builders, and the run images that their metadata names.
func ListDefaultBuildpackImages() []string {
	return []string{
		GetDefaultBuilder("amd64"), "docker.io/paketobuildpacks/run-jammy-base",
		GetDefaultBuilder("arm64"), "docker.io/paketobuildpacks/ubuntu-noble-run",
	}
}

// GetDefaultBuilder returns Paketo's builder for architecture. The Jammy builder is published only for amd64,
// and remains the default there because the Noble builder has no buildpacks for Go, Python or Ruby.
func GetDefaultBuilder(architecture string) string {
	if architecture == "amd64" {
		return "docker.io/paketobuildpacks/builder-jammy-base"
	}
	return "docker.io/paketobuildpacks/ubuntu-noble-builder"
}
