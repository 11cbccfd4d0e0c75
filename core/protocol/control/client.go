package control

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
)

// RedialInterval is the delay between connection attempts. There is no backoff, because queued requests wait for the
// reconnection, and only one of the controller replicas behind the Service listens.
const RedialInterval = 200 * time.Millisecond

// Dialer connects to the control server.
type Dialer func(ctx context.Context) (net.Conn, error)

// NewDialer returns a Dialer for the control server that listens at address with the same key.
func NewDialer(address string, key []byte) (Dialer, error) {
	config, err := NewTLSConfig(key)
	if err != nil {
		return nil, err
	}
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * time.Second}, Config: config}
	return func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", address) }, nil
}

// Gateway is the interface through which a Client reads and updates its gateway.
type Gateway interface {
	// BuildReport returns the changes since the previous call. If full is true, it includes every route.
	BuildReport(full bool) Report
	// FlushRequests delivers a value when a report must be sent immediately.
	FlushRequests() <-chan struct{}
	// ApplyOverrides applies overrides. If full is true, it also deletes every override not in the list.
	ApplyOverrides(overrides []EndpointOverride, full bool)
}

// Client keeps one gateway connected to the control server.
type Client struct {
	// Name is the gateway's name in the server's list of expected gateways.
	Name    string
	Dial    Dialer
	Gateway Gateway
	Log     logr.Logger

	connected atomic.Bool
}

// Connected reports whether the client is connected to the leading controller.
func (c *Client) Connected() bool { return c.connected.Load() }

// Run reconnects until ctx is canceled, and then sends a final report. Cancel ctx only after the
// gateway has drained its requests.
func (c *Client) Run(ctx context.Context) {
	failureLogged := false
	for ctx.Err() == nil {
		conn, err := c.Dial(ctx)
		if err == nil {
			c.Log.V(1).Info("Connected to the controller")
			failureLogged = false
			err = c.runSession(ctx, conn)
		}
		if !failureLogged && ctx.Err() == nil {
			c.Log.Info("No connection to the controller; running Functions are still served", "cause", err.Error())
			failureLogged = true
		}
		select {
		case <-ctx.Done():
		case <-time.After(RedialInterval):
		}
	}
}

func (c *Client) runSession(ctx context.Context, conn net.Conn) error {
	stream := NewStream(conn)
	var receiveErr error
	receiveDone := make(chan struct{})
	go func() {
		defer close(receiveDone)
		receiveErr = c.receiveUpdates(stream)
	}()
	defer func() {
		_ = conn.Close()
		<-receiveDone
	}()

	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	var lastSentAt time.Time
	hadLoad := false
	for full := true; ; full = false {
		report := c.Gateway.BuildReport(full)
		report.Gateway, report.Final = c.Name, ctx.Err() != nil
		hasChanges := len(report.Loads)+len(report.Routes)+len(report.ReadyNotifications) > 0
		if hasChanges || hadLoad || report.Final || time.Since(lastSentAt) >= HeartbeatInterval {
			if err := stream.Send(report); err != nil || report.Final {
				return err
			}
			lastSentAt, hadLoad = time.Now(), len(report.Loads) > 0
		}
		select {
		case <-receiveDone:
			return receiveErr
		case <-ctx.Done():
		case <-ticker.C:
		case <-c.Gateway.FlushRequests():
		}
	}
}

func (c *Client) receiveUpdates(stream *Stream) error {
	defer c.connected.Store(false)
	for full := true; ; full = false {
		var update Update
		if err := stream.Receive(&update); err != nil {
			return err
		}
		c.connected.Store(true)
		c.Gateway.ApplyOverrides(update.Overrides, full)
	}
}
