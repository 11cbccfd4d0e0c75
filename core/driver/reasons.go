package driver

// These condition reasons apply to both the route of a Function and the exposure of a Serverless.
const (
	ReasonRouteConflict  = "RouteConflict"
	ReasonAddressPending = "AddressPending"
)
