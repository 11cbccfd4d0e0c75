// Package frame multiplexes requests over one stream and batches frames into one system call.
//
// A frame is the length of its payload (uint32), the id of the request that it belongs to (uint32), its
// kind (one byte) and the payload. Numbers are big-endian.
package frame

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
)

const (
	headerBytes = 9
	// BufferBytes is the size of a batch. Larger payloads are written without copying.
	BufferBytes = 32 << 10
)

// Kind identifies the payload type. Each protocol defines its own kinds.
type Kind byte

// Frame is one message.
type Frame struct {
	ID      uint32
	Kind    Kind
	Payload []byte
}

// Read returns the next frame, whose payload may have at most limit bytes.
func Read(r *bufio.Reader, limit uint32) (Frame, error) {
	header, err := r.Peek(headerBytes)
	if err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint32(header)
	if size > limit {
		return Frame{}, fmt.Errorf("frame of %d bytes exceeds the limit of %d", size, limit)
	}
	f := Frame{ID: binary.BigEndian.Uint32(header[4:]), Kind: Kind(header[8]), Payload: make([]byte, size)}
	_, _ = r.Discard(headerBytes)
	_, err = io.ReadFull(r, f.Payload)
	return f, err
}

// Writer sends frames without ever blocking the sender.
type Writer struct {
	framesPending chan struct{}

	mu            sync.Mutex
	queuedBuffers net.Buffers
	batch         []byte
	backlog       int
}

// NewWriter returns a Writer that queues frames until Run is called.
func NewWriter() *Writer {
	return &Writer{framesPending: make(chan struct{}, 1)}
}

// Send queues a frame whose payload is the concatenation of parts. A part larger than BufferBytes is not copied, and
// must not be modified afterwards.
func (o *Writer) Send(id uint32, kind Kind, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	o.mu.Lock()
	o.backlog += headerBytes + size
	o.batch = AppendLength(o.batch, size)
	o.batch = append(binary.BigEndian.AppendUint32(o.batch, id), byte(kind))
	for _, part := range parts {
		if len(part) > BufferBytes {
			o.queuedBuffers, o.batch = append(o.queuedBuffers, o.batch, part), nil
		} else {
			o.batch = append(o.batch, part...)
		}
	}
	o.mu.Unlock()
	Signal(o.framesPending)
}

// Backlog returns the number of bytes queued behind the write in progress.
func (o *Writer) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backlog
}

// Run writes queued frames to w until done is closed or a write fails.
func (o *Writer) Run(w io.Writer, done <-chan struct{}) {
	var freeBuffer []byte
	for {
		select {
		case <-o.framesPending:
		case <-done:
			return
		}
		runtime.Gosched() // Let runnable goroutines add their frames to this batch.

		o.mu.Lock()
		queuedBuffers, batch := o.queuedBuffers, o.batch
		o.queuedBuffers, o.batch, o.backlog = nil, freeBuffer, 0
		o.mu.Unlock()

		queuedBuffers = append(queuedBuffers, batch)
		if _, err := queuedBuffers.WriteTo(w); err != nil {
			return
		}
		if freeBuffer = batch[:0]; cap(freeBuffer) > 4*BufferBytes {
			freeBuffer = nil
		}
	}
}

// AppendLength appends length as a big-endian uint32.
func AppendLength(buffer []byte, length int) []byte {
	return binary.BigEndian.AppendUint32(buffer, uint32(length)) //nolint:gosec // The body limit keeps lengths in range.
}

// Signal does a non-blocking send on signal, which must have a buffer of one.
func Signal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
