package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// watchdog kills the servers if this process exits without stopping them. envtest would leave them running, with etcd
// holding the lock on its data directory.
type watchdog struct {
	dir   string
	cmd   *exec.Cmd
	stdin io.WriteCloser
}

// startWatchdog starts a shell that reads one line from this process. EOF without a line means that this process exited
// without calling stop.
func startWatchdog(dir string) (*watchdog, error) {
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", `read -r _ || { kill -KILL $(cat "$0"/*.pid); rm -rf "$0"; }`, dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &watchdog{dir: dir, cmd: cmd, stdin: stdin}, cmd.Start()
}

// wrapProgram returns the path of a script that records its PID for the watchdog and then execs program.
func (w *watchdog) wrapProgram(program string) (string, error) {
	if _, err := os.Stat(program); err != nil {
		return "", err
	}
	wrapper := filepath.Join(w.dir, filepath.Base(program))
	script := fmt.Sprintf("#!/bin/sh\necho $$ >\"$0.pid\"\nexec '%s' \"$@\"\n", strings.ReplaceAll(program, "'", `'\''`))
	return wrapper, os.WriteFile(wrapper, []byte(script), 0o700) //nolint:gosec // The wrapper script must be executable.
}

func (w *watchdog) stop() error {
	_, err := io.WriteString(w.stdin, "\n")
	return errors.Join(err, w.cmd.Wait(), os.RemoveAll(w.dir))
}
