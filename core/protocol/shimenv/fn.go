package shimenv

// Headers of the Fn contract, which wraps an HTTP request and response in an invocation over EnvFnListener.
const (
	// FnIntentHeader is FnIntentHTTP in an invocation that uses FnMethodHeader, FnURLHeader and FnHeaderPrefix.
	FnIntentHeader = "Fn-Intent"
	FnIntentHTTP   = "httprequest"
	// FnMethodHeader and FnURLHeader hold the request line.
	FnMethodHeader = "Fn-Http-Method"
	FnURLHeader    = "Fn-Http-Request-Url"
	// FnHeaderPrefix prefixes every wrapped header name, except the response's Content-Type.
	FnHeaderPrefix = "Fn-Http-H-"
	// FnStatusHeader holds the response's status. The outer response has status 200.
	FnStatusHeader = "Fn-Http-Status"
)

// FnProbeHeader marks an invocation that runs no handler. Its FnStatusHeader is 204 once the handler has
// loaded, or 500 with the cause as the body. No client can send it, since it lacks FnHeaderPrefix.
const FnProbeHeader = "Polyfn-Probe"
