package main

import (
	"cmp"
	"runtime/debug"
)

// The Makefile sets linkedVersion and linkedCommit with -ldflags -X.
var linkedVersion, linkedCommit string

// getVersion returns linkedVersion and linkedCommit. Each defaults to its value in the binary's build info.
func getVersion() (version, commit string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	return cmp.Or(linkedVersion, version, "(devel)"), cmp.Or(linkedCommit, commit, "unknown")
}
