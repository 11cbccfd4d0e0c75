// Package faults injects faults into a running Polyfn and checks that it recovers: it kills the controller,
// freezes the API server, wipes the registry, restores a backup and upgrades. It requires exclusive use of
// the test cluster.
//
//	make test-faults
//
// With -short it tests a seeded sample of the failure points, and uses shorter durations.
package faults
