// Package layer packs directories into image layers and unpacks them. The same files always produce the same bytes,
// regardless of owner and modification time.
package layer

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

const (
	regularMode, executableMode = 0o644, 0o755
	// epoch is the modification time of every file. Python's zipfile rejects times before 1980.
	epoch = 315532801
)

// Pack writes files to w as a tar.gz, under the image directory dir.
func Pack(w io.Writer, files fs.FS, dir string) error {
	gzipWriter, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive, parent := tar.NewWriter(gzipWriter), ""
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		parent = path.Join(parent, name)
		if err := archive.WriteHeader(newHeader(tar.TypeDir, parent+"/", executableMode)); err != nil {
			return err
		}
	}
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return writeEntry(archive, files, name, path.Join(parent, name), entry)
	})
	return errors.Join(err, archive.Close(), gzipWriter.Close())
}

func writeEntry(archive *tar.Writer, files fs.FS, name, archivePath string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return archive.WriteHeader(newHeader(tar.TypeDir, archivePath+"/", executableMode))
	case entry.Type() == fs.ModeSymlink:
		linkHeader := newHeader(tar.TypeSymlink, archivePath, executableMode)
		if linkHeader.Linkname, err = fs.ReadLink(files, name); err != nil {
			return err
		}
		return archive.WriteHeader(linkHeader)
	case !entry.Type().IsRegular():
		return fmt.Errorf("%s is neither a regular file, a directory nor a symlink", name)
	case strings.HasPrefix(entry.Name(), ".wh."):
		return fmt.Errorf("%s cannot be in an image, where that prefix marks a deleted file", name)
	}
	fileHeader := newHeader(tar.TypeReg, archivePath, regularMode)
	if fileHeader.Size = info.Size(); info.Mode()&0o100 != 0 {
		fileHeader.Mode = executableMode
	}
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.WriteHeader(fileHeader); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

func newHeader(kind byte, name string, mode int64) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: name, Mode: mode, ModTime: time.Unix(epoch, 0)}
}

// Unpack extracts the image directory dir from layer into target. It writes nothing outside target.
func Unpack(layer io.Reader, dir string, target *os.Root) error {
	gzipReader, err := gzip.NewReader(layer)
	if err != nil {
		return err
	}
	archive, prefix := tar.NewReader(gzipReader), path.Join("/", dir)+"/"
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name, isInsideDir := strings.CutPrefix(path.Join("/", entry.Name), prefix); isInsideDir { //nolint:gosec // os.Root prevents path traversal.
			if err := extractEntry(target, name, entry, archive); err != nil {
				return err
			}
		}
	}
}

func extractEntry(target *os.Root, name string, entry *tar.Header, content io.Reader) error {
	switch entry.Typeflag {
	case tar.TypeDir:
		return target.MkdirAll(name, executableMode)
	case tar.TypeSymlink:
		return target.Symlink(entry.Linkname, name)
	case tar.TypeReg:
		file, err := target.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	default:
		return fmt.Errorf("%s is neither a regular file, a directory nor a symlink", name)
	}
}
