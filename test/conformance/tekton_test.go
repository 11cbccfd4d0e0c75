package conformance

import (
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/core/build/layer"
	"github.com/polyfn/polyfn/test/harness"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestPipelineRuns_AreCancelledPrunedAndSkippedOnSourceEdit(t *testing.T) {
	t.Parallel()
	harness.RequireKind(t, "Service.serving.knative.dev")
	s := harness.New(t)
	listRunFields := func(field string) []string {
		return strings.Fields(s.Kubectl("get", "pipelineruns", "--output=jsonpath={.items[*]"+field+"}"))
	}
	s.Create(harness.NewNodeFunction("fn", "return 'one'", withLocalPackage("sleep 1000")))
	s.WaitUntil(func(t *assert.CollectT) { assert.Len(t, s.ListPods(t), 1) })
	assert.Equal(t, "30m0s", s.Kubectl("get", "taskruns", "--output=jsonpath={.items[*].spec.timeout}"))
	s.Edit("fn", withDependencies(""))
	s.WaitUntil(func(t *assert.CollectT) {
		assert.Equal(t, []string{"Cancelled"}, listRunFields(".status.conditions[0].reason"))
	})

	// The dependency is a tarball URL. Unlike a file: dependency it is independent of the source, so a source edit
	// does not invalidate it.
	packageServerURL := mirror.Serve(t, harness.RequireNodeAddress(t), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = layer.Pack(w, fstest.MapFS{"package.json": {Data: []byte(`{"name": "remote", "version": "1.0.0"}`)}}, "package")
	}))
	s.Edit("fn", withDependencies(`{"dependencies": {"remote": "`+packageServerURL+`/remote.tgz"}}`))
	url := s.WaitReady("fn").Status.URL
	require.Len(t, listRunFields(".metadata.name"), 1, "the cancelled run is pruned")

	s.Kubectl("delete", "pipelineruns", "--all")
	s.Edit("fn", harness.WithBody("return require('remote/package.json').name"))
	s.WaitForBody(url, "remote")
	assert.Empty(t, listRunFields(".metadata.name"), "neither pruning nor an edit may start a build")
}
