package ocisim

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// NewInProcessRuntime returns a Runtime that serves requests with the handler from newHandler instead of running the image.
func NewInProcessRuntime(newHandler func(Container) http.Handler) Runtime {
	return func(ctx context.Context, c Container) error {
		const socket = "handler.sock"
		listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(c.SocketDir, socket))
		if err != nil {
			return err
		}
		defer listener.Close()
		server := &http.Server{Handler: newHandler(c), ReadHeaderTimeout: time.Minute}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		if err := os.Symlink(socket, filepath.Join(c.SocketDir, ListenerName)); err != nil {
			return err
		}
		return server.Serve(listener)
	}
}
