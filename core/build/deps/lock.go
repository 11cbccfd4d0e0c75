package deps

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// maxLockBytes limits the encoded lock, so that a revision can store both the lock and the source. It is sufficient
// for about 4,000 packages.
const maxLockBytes = 384 << 10

// ReadLock returns the versions that Command installed in project, compressed for storage in a revision. It returns
// "" if there is nothing to pin or the result exceeds maxLockBytes.
func (m Manager) ReadLock(project fs.FS) (string, error) {
	versions, err := m.readInstalledVersions(project)
	if err != nil || len(versions) == 0 {
		return "", err
	}
	var compressedLock bytes.Buffer
	writer := gzip.NewWriter(&compressedLock)
	_, _ = writer.Write(versions) // Writes to a bytes.Buffer cannot fail.
	_ = writer.Close()
	if lock := base64.StdEncoding.EncodeToString(compressedLock.Bytes()); len(lock) <= maxLockBytes {
		return lock, nil
	}
	return "", nil
}

func decodeLock(lock string) ([]byte, error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(lock)))
	if err != nil {
		return nil, fmt.Errorf("read the recorded lock: %w", err)
	}
	return io.ReadAll(io.LimitReader(reader, maxDependencyFileBytes))
}
