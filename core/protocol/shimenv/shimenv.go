// Package shimenv defines the environment variables, ports and paths shared by the shim and the code that starts
// it. It imports only the standard library.
//
// The shim accepts connections on the function port only once the handler has
// loaded. If loading fails, it writes the cause to the termination log and exits
// with status 1. On SIGTERM it serves until it has been idle for the drain
// period, finishes in-flight requests and exits with status 0; SIGINT skips that period.
package shimenv

import "time"

// Variables that Kyma's runtimes also define.
const (
	// EnvRuntime is the runtime's name, such as nodejs26. It is the only required variable.
	EnvRuntime = "FUNC_RUNTIME"
	// EnvName is the Function's name.
	EnvName = "FUNC_NAME"
	// EnvNamespace is the Function's namespace.
	EnvNamespace = "SERVICE_NAMESPACE"
	// EnvTimeout is the invocation timeout, in seconds.
	EnvTimeout = "FUNC_TIMEOUT"
	// EnvBodyLimitMB is the user's request body limit in MiB. It overrides EnvMaxBodyBytes.
	EnvBodyLimitMB = "REQ_MB_LIMIT"
	// EnvTracesEndpoint is the URL that receives traces over OTLP/HTTP.
	EnvTracesEndpoint = "TRACE_COLLECTOR_ENDPOINT"
	// EnvMetricsEndpoint is the URL that receives metrics over OTLP/HTTP.
	EnvMetricsEndpoint = "METRICS_COLLECTOR_ENDPOINT"
	// EnvPublisherProxy is the URL to which emitCloudEvent posts.
	EnvPublisherProxy = "PUBLISHER_PROXY_ADDRESS"
	// EnvPort is the function port.
	EnvPort = "PORT"
	// EnvFuncPort overrides EnvPort, which a user may set for another purpose.
	EnvFuncPort = "FUNC_PORT"
)

// EnvPrefix is the prefix of variables that configure only the shim. They are removed from the handler's environment.
const EnvPrefix = "POLYFN_"

// Variables that configure only the shim.
const (
	// EnvHost is the address to bind. The default is every address.
	EnvHost = "POLYFN_HOST"
	// EnvAdminPort is the port of ReadyPath, HealthPath and MetricsPath. The value 0 selects an ephemeral port.
	EnvAdminPort = "POLYFN_ADMIN_PORT"
	// EnvAppDir is the directory that contains CodeDir, and NodeModulesDir or SitePackagesDir.
	EnvAppDir = "POLYFN_APP_DIR"
	// EnvInterpreter is the program that runs workers. The default is node or python3 on PATH.
	EnvInterpreter = "POLYFN_INTERPRETER"
	// EnvTerminationLog is the file that receives the cause of a failure.
	EnvTerminationLog = "POLYFN_TERMINATION_LOG"
	// EnvCPUMillis is the CPU limit, which sets the number of workers. If unset, one worker runs.
	EnvCPUMillis = "POLYFN_CPU_MILLIS"
	// EnvMemoryBytes is the memory limit, which bounds the additional workers and the buffered request bodies.
	EnvMemoryBytes = "POLYFN_MEMORY_BYTES"
	// EnvMaxBodyBytes is the platform's limit on a request body.
	EnvMaxBodyBytes = "POLYFN_MAX_BODY_BYTES"
	// EnvDrainSeconds is the idle period required after SIGTERM before shutdown. It may be fractional.
	EnvDrainSeconds = "POLYFN_DRAIN_SECONDS"
	// EnvCACertificates holds PEM certificates that are trusted, in addition to the default roots, for
	// telemetry and event publishing.
	EnvCACertificates = "POLYFN_CA_CERTIFICATES"
	// EnvReadyNotifyURL receives an empty POST as soon as the function port accepts connections.
	EnvReadyNotifyURL = "POLYFN_ANNOUNCE_URL"
	// EnvReadyNotifyToken is the bearer token of the request to EnvReadyNotifyURL.
	EnvReadyNotifyToken = "POLYFN_ANNOUNCE_TOKEN"
	// EnvWarmPodController enables warm pod mode. It is the public key of the only client that may load the pod.
	EnvWarmPodController = "POLYFN_SPARE_CONTROLLER"
	// EnvWarmPodKey is the private key that authenticates the warm pod to that client.
	EnvWarmPodKey = "POLYFN_SPARE_KEY"
	// EnvWarmPodPort is the port on which a warm pod waits to be loaded.
	EnvWarmPodPort = "POLYFN_SPARE_PORT"
)

// MaxCACertificatesBytes keeps EnvCACertificates below Linux's limit of 128 KiB for one variable.
const MaxCACertificatesBytes = 120 << 10

// EnvFnListener is set by OCI Functions. The shim then serves the Fn contract on
// that Unix socket and opens no port.
const EnvFnListener = "FN_LISTENER"

// Defaults of the variables above.
const (
	DefaultPort           = 8080
	DefaultAdminPort      = 8081
	DefaultWarmPodPort    = 8082
	DefaultAppDir         = "/usr/src/app"
	DefaultTerminationLog = "/dev/termination-log"
	DefaultTimeoutSeconds = 180
	DefaultMaxBodyBytes   = 32 << 20
	DefaultDrainSeconds   = 2
)

// Subdirectories of the app directory.
const (
	// CodeDir contains handler.js or handler.py, and the Function's other source files.
	CodeDir         = "function"
	NodeModulesDir  = "node_modules"
	SitePackagesDir = "site-packages"
)

// Paths on the admin port. ReadyPath blocks while the handler is loading.
const (
	ReadyPath   = "/readyz"
	HealthPath  = "/healthz"
	MetricsPath = "/metrics"
)

// IdleTimeout is how long the shim keeps an idle connection. A proxy must use a shorter timeout, or a request
// could race with the close.
const IdleTimeout = time.Hour
