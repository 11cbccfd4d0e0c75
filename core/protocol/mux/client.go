package mux

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

// maxBacklogBytes is the number of queued bytes above which RoundTrip returns ErrUnavailable.
const maxBacklogBytes = 1 << 20

// ErrUnavailable means that the connection is full or draining. The request was not sent.
var ErrUnavailable = errors.New("the multiplexed connection is full or draining")

// IsAdvertised reports whether response advertises the upgrade to a multiplexed connection.
func IsAdvertised(response *http.Response) bool {
	upgrade := response.Header["Upgrade"]
	return len(upgrade) == 1 && upgrade[0] == protocol
}

// NewUpgradeRequest returns the request that upgrades a connection.
func NewUpgradeRequest(ctx context.Context) *http.Request {
	request := &http.Request{
		Method: upgradeMethod,
		URL:    &url.URL{Host: "function", Opaque: upgradeTarget},
		Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}},
	}
	return request.WithContext(ctx)
}

// Client is the gateway's end of a multiplexed connection.
type Client struct {
	conn   io.ReadWriteCloser
	writer *frame.Writer

	mu      sync.Mutex
	streams map[uint32]*clientStream
	lastID  uint32
	// frameReceived reports whether a frame was received since the last idle check.
	frameReceived bool
	// draining means that new requests are rejected and conn closes after the last stream ends.
	draining bool
}

// NewClient takes ownership of an upgraded conn. It starts draining after idleTimeout without a frame: conn is
// then idle or its peer is unreachable, which only a new connection can detect.
func NewClient(conn io.ReadWriteCloser, idleTimeout time.Duration) *Client {
	c := &Client{conn: conn, writer: frame.NewWriter(), streams: map[uint32]*clientStream{}}
	done := make(chan struct{})
	go c.writer.Run(conn, done)
	go c.drainWhenIdle(idleTimeout, done)
	go func() {
		defer close(done)
		c.failStreams(c.readFrames())
	}()
	return c
}

// IsDraining reports whether the client permanently rejects new requests.
func (c *Client) IsDraining() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining
}

// RoundTrip sends request with content as its body; request.Body is not read. The response head must arrive
// before deadline.
func (c *Client) RoundTrip(request *http.Request, content []byte, deadline time.Time) (*http.Response, error) {
	// As in Request.Write, an empty User-Agent omits the header.
	if agent := request.Header["User-Agent"]; len(agent) == 1 && agent[0] == "" {
		request.Header["User-Agent"] = nil
		defer func() { request.Header["User-Agent"] = agent }()
	}
	head := appendHead(make([]byte, 0, 512), request.Header, request.Method, request.URL.RequestURI(), request.Host)
	stream := &clientStream{client: c, request: request, dataReady: make(chan struct{}, 1)}

	c.mu.Lock()
	c.lastID++
	stream.id = c.lastID
	if c.draining || len(c.streams) >= maxStreams || c.streams[stream.id] != nil || len(head)+len(content) > maxFrameBytes || c.writer.Backlog() > maxBacklogBytes {
		c.mu.Unlock()
		return nil, ErrUnavailable
	}
	c.streams[stream.id] = stream
	c.writer.Send(stream.id, kindRequest, head, content)
	c.mu.Unlock()

	response, err := stream.waitForResponse(deadline)
	if err != nil {
		_ = stream.Close()
	}
	return response, err
}

func (c *Client) readFrames() error {
	reader := bufio.NewReaderSize(c.conn, frame.BufferBytes)
	for {
		f, err := frame.Read(reader, maxFrameBytes)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.frameReceived = true
		if f.Kind == kindGoAway {
			c.drainLocked()
		} else if stream := c.streams[f.ID]; stream != nil { // Frames may arrive after the stream was canceled.
			err = stream.deliverFrameLocked(f)
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (c *Client) drainWhenIdle(idleTimeout time.Duration, done <-chan struct{}) {
	ticker := time.NewTicker(idleTimeout)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		if !c.frameReceived {
			c.drainLocked()
		}
		c.frameReceived = false
		c.mu.Unlock()
	}
}

func (c *Client) drainLocked() {
	c.draining = true
	if len(c.streams) == 0 {
		go c.conn.Close()
	}
}

// endStreamLocked ends stream. Its reader receives err after the buffered data.
func (c *Client) endStreamLocked(stream *clientStream, err error) {
	stream.endErr = err
	frame.Signal(stream.dataReady)
	delete(c.streams, stream.id)
	if c.draining {
		c.drainLocked()
	}
}

func (c *Client) failStreams(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stream := range c.streams {
		// Use %v: the connection's io.EOF must not be mistaken for the end of a body.
		c.endStreamLocked(stream, fmt.Errorf("the multiplexed connection failed: %v", cause)) //nolint:errorlint // See above.
	}
	c.drainLocked()
}
