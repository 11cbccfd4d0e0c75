package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
)

// DeveloperSecret names an environment variable of polyfn dev that handlers must not inherit.
const DeveloperSecret = "DEVELOPERS_OWN_TOKEN"

// Root returns the root directory of the repository.
var Root = sync.OnceValues(func() (string, error) {
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(gomod))), err
})

// Binary builds bin/polyfn from this checkout once, and returns its path.
var Binary = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "polyfn")
	if out, err := exec.Command("go", "build", "-C", root, "-o", binary, "./cmd/polyfn").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build polyfn: %w\n%s", err, out)
	}
	return binary, nil
})

// Dev holds the process, state directory and Target of a running polyfn dev.
type Dev struct {
	*Target
	Dir     string
	Process *os.Process

	outputFile string
	exited     chan struct{}
	exitErr    error
}

var readyLinePattern = regexp.MustCompile(`(?m)^ready`)

// StartDev runs polyfn dev with its state in dir, and waits until it prints its ready line.
func StartDev(dir string, args ...string) (*Dev, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	output, err := os.CreateTemp(dir, "output")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(binary, append([]string{"dev", "--dir", dir, "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), DeveloperSecret+"=private"), output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &Dev{Dir: dir, Process: cmd.Process, outputFile: output.Name(), exited: make(chan struct{})}
	go func() {
		d.exitErr = cmd.Wait()
		close(d.exited)
	}()
	err = wait.PollUntilContextTimeout(context.Background(), pollInterval, 5*time.Minute, true, func(context.Context) (bool, error) {
		select {
		case <-d.exited:
			return false, errors.New("the process exited before it was ready")
		default:
			return readyLinePattern.MatchString(d.Output()), nil
		}
	})
	if err == nil {
		d.Target, err = connectTarget(filepath.Join(dir, "kubeconfig"), v1alpha1.DefaultName)
	}
	if err != nil {
		return nil, fmt.Errorf("start polyfn dev: %w\n%s\n%s", errors.Join(err, d.Stop()), d.Output(), d.Errors())
	}
	d.Dev = d
	return d, nil
}

// Output returns the process's combined output so far.
func (d *Dev) Output() string {
	text, _ := os.ReadFile(d.outputFile)
	return string(text)
}

// Errors returns the last 20 error-level lines of polyfn.log, the log of the controller and the gateway.
func (d *Dev) Errors() string {
	log, _ := os.ReadFile(filepath.Join(d.Dir, "polyfn.log"))
	lines := regexp.MustCompile(`(?mi)^.*(\terror\t|"level":"error").*$`).FindAll(log, -1)
	return string(bytes.Join(lines[max(len(lines)-20, 0):], []byte("\n")))
}

// Stop sends SIGINT and returns the process's exit error.
func (d *Dev) Stop() error {
	_ = d.Process.Signal(os.Interrupt)
	select {
	case <-d.exited:
		return d.exitErr
	case <-time.After(Timeout):
		return errors.Join(errors.New("polyfn dev did not stop"), d.Process.Kill())
	}
}
