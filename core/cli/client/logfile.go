package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const logFilePollInterval = 50 * time.Millisecond

// streamLogFile copies the log file at path, which the local driver writes, to out.
func (c *Client) streamLogFile(ctx context.Context, path string, options LogOptions, out io.Writer) error {
	if !c.isLocal() || filepath.Ext(path) != ".log" {
		return fmt.Errorf("the output is in the file %s, on the machine that runs `polyfn dev`", path)
	}
	if options.Since > 0 {
		return errors.New("under `polyfn dev` log lines have no timestamps; use --tail instead of --since")
	}
	position := filePosition{tailLineCount: options.Tail}
	for {
		if err := position.copyNewData(path, out); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !options.Follow {
			return nil
		}
		position.tailLineCount = -1
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(logFilePollInterval):
		}
	}
}

// filePosition is the read position in a log file.
type filePosition struct {
	file   fs.FileInfo
	offset int64
	// tailLineCount is the number of trailing lines to copy first. A negative value selects all lines.
	tailLineCount int64
}

// copyNewData copies the data appended since the last call. A replaced or truncated file is read from its start.
func (p *filePosition) copyNewData(path string, out io.Writer) error {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(p.file, info) || info.Size() < p.offset {
		p.file, p.offset = info, 0
	}
	if p.tailLineCount >= 0 {
		if p.offset, err = findTailOffset(file, info.Size(), p.tailLineCount); err != nil {
			return err
		}
	}
	copiedBytes, err := io.Copy(out, io.NewSectionReader(file, p.offset, info.Size()-p.offset))
	p.offset += copiedBytes
	return err
}

// findTailOffset returns the offset of the last lineCount lines of file. It reads backwards, so its cost is independent
// of the file size.
func findTailOffset(file io.ReaderAt, size, lineCount int64) (int64, error) {
	if lineCount == 0 {
		return size, nil
	}
	block := make([]byte, 32<<10)
	for end := size - 1; end > 0; { // Skip the last byte: it belongs to the last line even if it is a newline.
		start := max(0, end-int64(len(block)))
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		for i, char := range slices.Backward(block[:end-start]) {
			if char != '\n' {
				continue
			}
			if lineCount--; lineCount == 0 {
				return start + int64(i) + 1, nil
			}
		}
		end = start
	}
	return 0, nil
}
