package mux

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/polyfn/polyfn/core/protocol/frame"
)

// clientStream is the gateway's state of one request. It is also the response body.
type clientStream struct {
	client    *Client
	id        uint32
	request   *http.Request
	dataReady chan struct{}

	// client.mu guards the remaining fields. headFrame holds the response head once it is received.
	headFrame  frame.Frame
	unreadData []byte
	// uncreditedBytes counts the bytes read since the last kindCredit frame.
	uncreditedBytes int
	endErr          error
}

func (c *clientStream) deliverFrameLocked(f frame.Frame) error {
	switch hasHead := c.headFrame.Kind != 0; {
	case f.Kind == kindAbort:
		c.client.endStreamLocked(c, io.ErrUnexpectedEOF)
		return nil
	case !hasHead && (f.Kind == kindResponse || f.Kind == kindStart):
		c.headFrame = f
	case hasHead && (f.Kind == kindData || f.Kind == kindEnd) && len(c.unreadData)+len(f.Payload) <= windowBytes:
		if len(c.unreadData) == 0 {
			c.unreadData = f.Payload
		} else {
			c.unreadData = append(c.unreadData, f.Payload...)
		}
	default:
		return errMalformed
	}
	if f.Kind == kindResponse || f.Kind == kindEnd {
		c.client.endStreamLocked(c, io.EOF)
	} else {
		frame.Signal(c.dataReady)
	}
	return nil
}

// waitForResponse blocks until the response head is received, or until deadline.
func (c *clientStream) waitForResponse(deadline time.Time) (*http.Response, error) {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-c.dataReady:
	case <-timer.C:
		return nil, os.ErrDeadlineExceeded
	case <-c.request.Context().Done():
		return nil, c.request.Context().Err()
	}
	c.client.mu.Lock()
	headFrame, endErr := c.headFrame, c.endErr
	c.headFrame.Payload = nil
	c.client.mu.Unlock()
	if headFrame.Kind == 0 {
		return nil, endErr
	}

	var tokens [1]string
	header, body, err := parseHead(headFrame.Payload, tokens[:])
	status, _ := strconv.Atoi(tokens[0])
	if err != nil || status < http.StatusOK || status > 999 || headFrame.Kind == kindStart && len(body) > 0 {
		return nil, errMalformed
	}
	response := &http.Response{StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, Body: c, Request: c.request}
	if headFrame.Kind == kindResponse {
		c.unreadData = body // The stream has ended, so no lock is needed.
	}
	response.ContentLength, err = parseContentLength(header)
	return response, err
}

// parseContentLength returns the Content-Length, or -1 if absent. The gateway's HTTP server enforces it.
func parseContentLength(header http.Header) (int64, error) {
	headerValues := header["Content-Length"]
	if headerValues == nil {
		return -1, nil
	}
	length, err := strconv.ParseUint(headerValues[0], 10, 63)
	if err != nil || len(headerValues) > 1 {
		return 0, errMalformed
	}
	return int64(length), nil
}

func (c *clientStream) Read(p []byte) (int, error) {
	for {
		if n, err := c.readBuffered(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		select {
		case <-c.dataReady:
		case <-c.request.Context().Done():
			return 0, c.request.Context().Err()
		}
	}
}

func (c *clientStream) readBuffered(p []byte) (int, error) {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	n := copy(p, c.unreadData)
	c.unreadData = c.unreadData[n:]
	for c.uncreditedBytes += n; c.uncreditedBytes >= windowBytes/2 && c.endErr == nil; c.uncreditedBytes -= windowBytes / 2 {
		c.client.writer.Send(c.id, kindCredit)
	}
	if len(c.unreadData) > 0 {
		return n, nil
	}
	return n, c.endErr
}

func (c *clientStream) Close() error {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	if c.endErr == nil {
		c.client.writer.Send(c.id, kindCancel)
		c.client.endStreamLocked(c, http.ErrBodyReadAfterClose)
	}
	return nil
}
