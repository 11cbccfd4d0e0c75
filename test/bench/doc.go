// Package bench compares Polyfn with its peers. Each benchmark starts its
// subjects, measures them alternately within one run and prints a table of ratios.
//
//	go test -run '^$' -bench . -benchtime 1x ./test/bench
//
// The files that are not tests are the harness. It needs Linux and wrk.
package bench
