package harness

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	serviceAddressPattern   = regexp.MustCompile(`^([^.]+)\.([^.]+)\.svc(?:\.cluster\.local)?:(\d+)$`)
	forwardedAddressPattern = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// Dial connects to address. It reaches a Service DNS name by its cluster IP inside the test cluster's network
// namespace, and through kubectl port-forward otherwise.
func (target *Target) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if match := serviceAddressPattern.FindStringSubmatch(address); match != nil {
		var service corev1.Service
		err := target.Client.Get(ctx, client.ObjectKey{Name: match[1], Namespace: match[2]}, &service)
		address = net.JoinHostPort(service.Spec.ClusterIP, match[3])
		if err == nil && os.Getenv(envNode) == "" {
			address, err = target.portForwarder.forwardPort(&service, match[3])
		}
		if err != nil {
			return nil, err
		}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

type portForwarder struct {
	mu        sync.Mutex
	addresses map[string]string
	processes []*os.Process
}

func (f *portForwarder) forwardPort(service *corev1.Service, port string) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := string(service.UID) + port
	if address, isForwarded := f.addresses[key]; isForwarded {
		return address, nil
	}
	cmd := exec.Command("kubectl", "port-forward", "--namespace", service.Namespace, "service/"+service.Name, ":"+port)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	f.processes = append(f.processes, cmd.Process)
	line, _ := bufio.NewReader(out).ReadString('\n')
	address := forwardedAddressPattern.FindString(line)
	if address == "" {
		return "", fmt.Errorf("%s: %w", cmd, cmd.Wait())
	}
	if f.addresses == nil {
		f.addresses = map[string]string{}
	}
	f.addresses[key] = address
	go func() { // kubectl exits when the target pod terminates.
		_, _ = io.Copy(io.Discard, out)
		_ = cmd.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.addresses, key)
	}()
	return address, nil
}

func (f *portForwarder) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, process := range f.processes {
		_ = process.Kill()
	}
}
