package harness

import "github.com/polyfn/polyfn/api/serverless/v1alpha2"

// Mutation edits a Function's spec.
type Mutation func(*v1alpha2.FunctionSpec)

// WithBody sets the body of a Node.js Function's main handler to body.
func WithBody(body string) Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.Source.Inline.Source = formatNodeSource(body) }
}

// WithServerless sets spec.serverlessName to serverless.
func WithServerless(serverless string) Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.ServerlessName = serverless }
}

// WithAPIKey clears spec.http.auth, so that the public URL requires the generated API key.
func WithAPIKey(s *v1alpha2.FunctionSpec) { s.HTTP.Auth = nil }

// WithPath sets spec.http.path to path and spec.http.methods to methods.
func WithPath(path string, methods ...string) Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.HTTP.Path, s.HTTP.Methods = path, methods }
}

// WithStage replaces spec.stages with one stage.
func WithStage(name, revision string) Mutation {
	return func(s *v1alpha2.FunctionSpec) { s.Stages = []v1alpha2.Stage{{Name: name, Revision: revision}} }
}
