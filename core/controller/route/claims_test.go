package route

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	routing "github.com/polyfn/polyfn/api/routing/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/test/testutil"
)

// The test applies random match rules to several Functions. A write may return an error whether or not it was stored.
func TestReservationTable_PreventsOverlapAndEnqueuesWaiters(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		table := newReservationTable()
		desiredRoutes, storedRoutes := map[string]routing.Public{}, map[string]routing.Public{}
		conflictCounts, queuedFunctions := map[string]int{}, map[string]bool{}
		enqueueFunctions := func(functions []types.NamespacedName) {
			for _, function := range functions {
				queuedFunctions[function.Name] = true
			}
		}
		publishRoute := func(name string, isWritten, isAcknowledged bool) {
			publicRoute, function := desiredRoutes[name], types.NamespacedName{Name: name}
			conflicts := table.reserveAddresses(function, &publicRoute)
			if isWritten {
				storedRoutes[name] = publicRoute
			}
			if queuedFunctions[name] = true; isWritten && isAcknowledged {
				delete(queuedFunctions, name)
				conflictCounts[name] = len(conflicts)
				enqueueFunctions(table.commitReservations(function, &publicRoute, conflicts))
			}
			requireNoOverlap(t, storedRoutes)
		}

		names := []string{"a", "b", "c"}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			name := rapid.SampledFrom(names).Draw(t, "function")
			publicRoute := routing.Public{Methods: computeUnion(rapid.SliceOf(rapid.SampledFrom([]string{"GET", "HEAD", "POST"})).Draw(t, "methods"))}
			for _, path := range computeUnion(rapid.SliceOf(rapid.SampledFrom([]string{"/x", "/y"})).Draw(t, "paths")) {
				publicRoute.Matches = append(publicRoute.Matches, routing.RouteMatch{Path: path})
			}
			desiredRoutes[name] = publicRoute
			publishRoute(name, rapid.Bool().Draw(t, "written"), rapid.Bool().Draw(t, "acknowledged"))
		}
		for round := 0; len(queuedFunctions) > 0; round++ {
			require.Less(t, round, 10, "Functions enqueue each other indefinitely")
			for _, name := range names {
				if queuedFunctions[name] {
					publishRoute(name, true, true)
				}
			}
		}
		for name, publicRoute := range desiredRoutes {
			assert.Len(t, table.reserveAddresses(types.NamespacedName{Name: name}, &publicRoute), conflictCounts[name], "%s was not enqueued for a released address", name)
		}

		for _, name := range names {
			table.commitReservations(types.NamespacedName{Name: name}, nil, nil)
		}
		assert.Equal(t, newReservationTable(), table)
	})
}

func requireNoOverlap(t *rapid.T, storedRoutes map[string]routing.Public) {
	for _, method := range []string{"GET", "HEAD", "POST", "PUT"} {
		var servedPaths []string
		for _, publicRoute := range storedRoutes {
			for _, match := range publicRoute.Matches {
				if methodSet(publicRoute.Methods).allows(method) {
					require.NotContains(t, servedPaths, match.Path, method)
					servedPaths = append(servedPaths, match.Path)
				}
			}
		}
	}
}

func TestBuildMatches_AreValidAndScopedToNamespace(t *testing.T) {
	testutil.CheckProperty(t, func(t *rapid.T) {
		function := types.NamespacedName{Namespace: "shop", Name: rapid.StringMatching(`[a-z][a-z-]{0,61}[a-z]`).Draw(t, "name")}
		triggers := driver.Triggers{
			HTTP:   &v1alpha2.HTTP{Path: rapid.StringMatching(`(/(|\.|\.\.|a|bank)){0,4}`).Draw(t, "path")},
			Stages: []v1alpha2.Stage{{Name: rapid.StringMatching(`[a-z]{1,30}`).Draw(t, "stage")}},
		}
		for _, match := range buildMatches(function, triggers, "fn.test", "") {
			assert.True(t, strings.HasSuffix("."+match.Host, ".shop.fn.test"), match.Host)
			assert.Empty(t, validation.IsDNS1123Label(strings.Split(match.Host, ".")[0]))
		}
		for _, match := range buildMatches(function, triggers, "", "fn.test") {
			segments := strings.Split(match.Path, "/")
			assert.Equal(t, "shop", segments[1])
			assert.False(t, slices.Contains(segments, ".."), match.Path)
		}
	})
}
