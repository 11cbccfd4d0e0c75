// Package meta defines the namespaces, object names, labels and ports that all components agree on.
package meta

// SystemNamespace is where Polyfn is installed.
const SystemNamespace = "polyfn-system"

// The gateway, in SystemNamespace.
const (
	// GatewayName is the name of the gateway's Deployment and Service.
	GatewayName = "polyfn-gateway"
	// GatewayPort is the port of the gateway's internal listener and of its Service.
	GatewayPort = 8000
)

// The DaemonSet through which nodes pull from the internal registry.
const (
	// NodeNamespace holds the host-network pods, so that SystemNamespace can stay at the restricted level.
	NodeNamespace     = "polyfn-node"
	RegistryProxyName = "polyfn-registry-proxy"
	// RegistryProxyPort is part of every stored image name, so it cannot change.
	RegistryProxyPort = 32137
)

// The labels of the objects that Polyfn creates.
const (
	// LabelManaged, set to "true", marks a managed object. The controller's cache selects on it.
	LabelManaged = "polyfn.io/managed"
	// LabelFunction is the name of the Function that an object belongs to.
	LabelFunction = "polyfn.io/function"
	// LabelRevision is the revision id. On a pod it also selects the pod as an endpoint: the gateway and the
	// Function's Service send requests directly to such pods. A driver whose pods must be reached through a proxy must
	// therefore omit it from them.
	LabelRevision = "polyfn.io/revision"
	// LabelBuild is on the objects that run a build task. Its value is the task's name.
	LabelBuild = "polyfn.io/build"
)
