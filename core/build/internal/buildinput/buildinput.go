// Package buildinput reads and hashes the inputs of a build: the source, the build environment and the credentials.
// The image packager and the host packager share it.
package buildinput

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"testing/fstest"

	"github.com/polyfn/polyfn/core/driver"
)

// The condition reasons for inputs that cannot be fetched or used.
const (
	ReasonFetching      = "FetchingSource"
	ReasonSourceFailed  = "SourceUpdateFailed"
	ReasonInvalidSource = "InvalidSource"
	ReasonInstallFailed = "InstallFailed"
	ReasonMisconfigured = "BuildMisconfigured"
)

// formatVersion is an input of every hash. Incrementing it invalidates all existing build outputs.
const formatVersion = 1

// ComputeHash returns a hash of the JSON encoding of parts that is short enough for a tag or a label value.
func ComputeHash(parts ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(append(parts, formatVersion)); err != nil {
		panic(err) // Callers pass only JSON-encodable values.
	}
	return hex.EncodeToString(hash.Sum(nil)[:20])
}

// ComputeSourceID returns a hash that identifies the files of a source.
func ComputeSourceID(t driver.Template, origin driver.Origin) string {
	return ComputeHash(t.Runtime, t.Source.Inline, origin.SourceDigest)
}

// NewInlineFS returns the files of an inline source.
func NewInlineFS(t driver.Template) fs.FS {
	inline := t.Source.Inline
	files := fstest.MapFS{t.Runtime.HandlerFile(): {Data: []byte(inline.Source), Mode: 0o644}}
	if inline.Dependencies != "" {
		files[t.Runtime.DependencyFile()] = &fstest.MapFile{Data: []byte(inline.Dependencies), Mode: 0o644}
	}
	for name, text := range inline.Files {
		files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	return files
}
