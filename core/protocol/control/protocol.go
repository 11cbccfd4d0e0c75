// Package control defines the control stream between the gateways and the leading controller, and
// implements its client. The server is in package gatewaysync.
//
// Each gateway runs one [Client]. It sends a [Report]: open requests per revision, applied route
// generations and readiness notifications. It receives an [Update]: endpoints that Kubernetes does not
// list yet, and the cause of a failed scale from zero. Both directions carry state rather than events,
// so a new connection replays the state and a disconnection loses no data.
package control

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Port is the TCP port on which the leading controller listens for gateways.
const Port = 8443

const (
	// reportInterval is the period of reports while requests are open. A queued request is reported immediately.
	reportInterval = 100 * time.Millisecond
	// HeartbeatInterval is the maximum time between two messages from either side.
	HeartbeatInterval = time.Second
	// streamTimeout is the read and write timeout, after which either side closes the connection.
	streamTimeout = 5 * time.Second
)

// RevisionKey identifies a revision.
type RevisionKey struct {
	Namespace string `json:"namespace"`
	Function  string `json:"function"`
	Revision  string `json:"revision"`
}

// NewRevisionKey returns the key of one of a Function's revisions.
func NewRevisionKey(function types.NamespacedName, revision string) RevisionKey {
	return RevisionKey{Namespace: function.Namespace, Function: function.Name, Revision: revision}
}

// FunctionName returns the Function that the revision belongs to.
func (k RevisionKey) FunctionName() types.NamespacedName {
	return types.NamespacedName{Namespace: k.Namespace, Name: k.Function}
}

// Load counts the requests to one revision.
type Load struct {
	// Open is the number of in-flight and queued requests.
	Open int `json:"open,omitempty"`
	// Queued is the number of open requests that wait for an instance.
	Queued int `json:"held,omitempty"`
	// Mean is the time-weighted mean of Open since the previous report.
	Mean float64 `json:"mean,omitempty"`
}

// Add returns the sum of l and other.
func (l Load) Add(other Load) Load {
	return Load{Open: l.Open + other.Open, Queued: l.Queued + other.Queued, Mean: l.Mean + other.Mean}
}

// Report is a message from a gateway to the controller.
type Report struct {
	// Gateway is the sender's name in the server's list of expected gateways.
	Gateway string `json:"gateway"`
	// Loads has an entry for each revision that had an open request since the previous report.
	Loads []RevisionLoad `json:"loads,omitempty"`
	// Routes lists the routes that changed since the previous report, or all in the first report of a connection.
	Routes             []RouteVersion      `json:"routes,omitempty"`
	ReadyNotifications []ReadyNotification `json:"announcements,omitempty"`
	// Final marks the last report of a gateway that has drained its requests.
	Final bool `json:"leaving,omitempty"`
}

// RevisionLoad is one gateway's share of a revision's load.
type RevisionLoad struct {
	RevisionKey
	Load
}

// RouteVersion is the FunctionRoute generation that a gateway has applied, or 0 if the route was deleted.
type RouteVersion struct {
	Function   types.NamespacedName `json:"function"`
	Generation int64                `json:"generation"`
}

// ReadyNotification reports that a pod has loaded its handler. The gateway verifies only that the
// source address is IP; the receiver must verify the other fields.
type ReadyNotification struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	UID       string `json:"uid"`
	IP        string `json:"ip"`
	Token     string `json:"token"`
}

// EndpointOverride supplements a revision's route. It replaces the previous override for the same revision.
type EndpointOverride struct {
	RevisionKey
	// Addresses are host:port pairs that are ready to serve requests.
	Addresses []string `json:"addresses,omitempty"`
	// Cause is the reason why no instance becomes ready.
	Cause string `json:"cause,omitempty"`
	// FailFast rejects requests instead of queueing them.
	FailFast bool `json:"hopeless,omitempty"`
}

// IsEmpty reports whether o has neither addresses nor a cause.
func (o EndpointOverride) IsEmpty() bool { return len(o.Addresses) == 0 && o.Cause == "" }

// Update is a message from the controller to a gateway. The first Update on a connection contains every override.
type Update struct {
	Overrides []EndpointOverride `json:"advice,omitempty"`
}
