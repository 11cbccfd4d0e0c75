package shimenv

// EnvDapr indicates that the pod requires a Dapr sidecar. The shim fails if none was injected.
const EnvDapr = "POLYFN_DAPR"

// Variables that Dapr's injector sets. EnvDaprPort enables Dapr support in the shim.
const (
	EnvDaprPort     = "DAPR_HTTP_PORT"
	EnvDaprAPIToken = "DAPR_API_TOKEN"
	EnvDaprAppToken = "APP_API_TOKEN"
)

// Paths that a Dapr sidecar calls on the function port.
const (
	// DaprEventsPath is the route of every subscription.
	DaprEventsPath = "/dapr/events"
	// DaprHealthPath returns 200 while the shim has in-flight requests that may need the sidecar.
	DaprHealthPath = "/dapr/health"
)
