package local

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// maxLogBytes is the size above which a Function's log file is rotated. One rotated file is kept.
const maxLogBytes = 16 << 20

// logFile collects the output of all processes of one Function.
type logFile struct {
	path, prefix string
	output       io.Writer

	mu        sync.Mutex
	file      *os.File
	size      int64
	isRemoved bool
}

func newLogFile(options Options, function types.NamespacedName) *logFile {
	return &logFile{
		path:   filepath.Join(options.LogDir, function.Namespace, function.Name+".log"),
		prefix: function.String(),
		output: options.Output,
	}
}

// newLineWriter returns a writer for one process. It buffers by line, so that the output of concurrent processes
// does not interleave within a line.
func (l *logFile) newLineWriter() io.WriteCloser {
	pipeReader, pipeWriter := io.Pipe()
	go func() {
		for lineReader := bufio.NewReaderSize(pipeReader, 64<<10); ; {
			line, err := lineReader.ReadSlice('\n')
			if len(line) > 0 {
				l.writeLine(bytes.TrimSuffix(line, []byte("\n")))
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
		}
	}()
	return pipeWriter
}

// writeLine writes line to output and to the log file. It ignores errors, because a full disk or a closed terminal must
// not stop a handler.
func (l *logFile) writeLine(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = fmt.Fprintf(l.output, "%s | %s\n", l.prefix, line)
	if l.size > maxLogBytes {
		_ = errors.Join(l.file.Close(), os.Rename(l.path, l.path+".1"))
		l.file, l.size = nil, 0
	}
	if l.isRemoved || l.file == nil && l.open() != nil {
		return
	}
	byteCount, _ := fmt.Fprintf(l.file, "%s\n", line)
	l.size += int64(byteCount)
}

func (l *logFile) open() (err error) {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	if l.file, err = os.OpenFile(l.path, os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		l.size, err = l.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (l *logFile) remove() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = errors.Join(l.file.Close(), os.Remove(l.path), os.Remove(l.path+".1"))
	l.file, l.size, l.isRemoved = nil, 0, true
}
