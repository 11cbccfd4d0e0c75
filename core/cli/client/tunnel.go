package client

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/polyfn/polyfn/api/meta"
	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
)

// gatewayPort is the name of the gateway's internal listener in the API server's Service proxy.
var gatewayPort = fmt.Sprintf("%s:%d", meta.GatewayName, meta.GatewayPort)

// dialGateway connects to the gateway through the API server's Service proxy, which RBAC can allow for this one port.
// The proxy rewrites HTML, redirects and paths, so the connection is upgraded to an opaque tunnel.
func (c *Client) dialGateway(ctx context.Context, _, _ string) (net.Conn, error) {
	config := rest.CopyConfig(c.config)
	config.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrade.
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	address := c.kube.CoreV1().RESTClient().Get().
		Namespace(meta.SystemNamespace).Resource(string(corev1.ResourceServices)).Name(gatewayPort).SubResource("proxy").URL()
	address.Path, address.RawQuery = address.Path+"/", ""
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", routing.TunnelProtocol)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if stream, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return newStreamConn(stream), nil
	}
	defer func() { _ = response.Body.Close() }()
	return nil, newTunnelError(response)
}

func newTunnelError(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	status := metav1.Status{Message: strings.TrimSpace(string(body))}
	if json.Unmarshal(body, &status) == nil && response.StatusCode == http.StatusForbidden {
		return &apierrors.StatusError{ErrStatus: status}
	}
	return fmt.Errorf("the API server cannot reach the gateway (%s: %s); see `polyfn doctor`", response.Status, status.Message)
}

// newStreamConn adapts stream to net.Conn.
func newStreamConn(stream io.ReadWriteCloser) net.Conn {
	localEnd, relayEnd := net.Pipe()
	copyAndClose := func(destination io.WriteCloser, source io.Reader) {
		_, _ = io.Copy(destination, source) // The reader sees a copy error as an early EOF.
		_ = destination.Close()
	}
	go copyAndClose(stream, relayEnd)
	go copyAndClose(relayEnd, stream)
	return localEnd
}
