package main

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

// freeze suspends the API server for duration. Its connections stay open and receive no response.
func (c *cluster) freeze(ctx context.Context, duration time.Duration) error {
	initPID, err := c.findInitProcess(ctx)
	if err != nil {
		return err
	}
	pid, err := findChildProcess(ctx, initPID, "kube-apiserver")
	if err != nil {
		return fmt.Errorf("find the API server: %w", err)
	}
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return syscall.Kill(pid, syscall.SIGCONT)
}
