package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/polyfn/polyfn/core/protocol/shimenv"
)

// generateOrdersJSON returns a JSON array of about size bytes.
func generateOrdersJSON(size int) string {
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		fmt.Fprintf(&text, `,{"id":%d,"item":"green tea, loose","price":%d.5,"tags":["gift","eu"]}`, n, n%97)
	}
	return "[" + text.String()[1:] + "]"
}

// BenchmarkPayloads compares each runtime with a plain server in its language, for several payload types.
func BenchmarkPayloads(b *testing.B) {
	const smallBodyBytes, largeBodyBytes = 10_000, 10_000_000
	binaryHeaders, jsonHeaders := []string{"Content-Type: application/octet-stream"}, []string{"Content-Type: application/json"}
	eventHeaders := append([]string{"Ce-Specversion: 1.0", "Ce-Id: 1", "Ce-Source: shop", "Ce-Type: order.created"}, jsonHeaders...)
	cases := []struct {
		name string
		Load
	}{
		{"no body", Load{}},
		{"echo 10 KB of bytes", Load{URL: "bytes", Headers: binaryHeaders, Body: strings.Repeat("b", smallBodyBytes)}},
		{"echo 10 MB of bytes", Load{URL: "bytes", Headers: binaryHeaders, Body: strings.Repeat("b", largeBodyBytes), Connections: 2}},
		{"echo 10 KB of JSON", Load{URL: "json", Headers: jsonHeaders, Body: generateOrdersJSON(smallBodyBytes)}},
		{"echo 10 MB of JSON", Load{URL: "json", Headers: jsonHeaders, Body: generateOrdersJSON(largeBodyBytes), Connections: 2, Seconds: 5}},
		{"CloudEvent of 10 KB", Load{URL: "event", Headers: eventHeaders, Body: generateOrdersJSON(smallBodyBytes)}},
		{"stream of 100 chunks", Load{URL: "stream"}},
		{"extensions.request", Load{URL: "request"}},
	}
	python := filepath.Join(InstallConda(b, "python=3.12", "bottle", "cheroot"), "bin", "python3")
	for _, subjects := range []struct {
		title        string
		polyfn, peer server
	}{
		{"Node.js, requests/s, vs. bare node:http", newShimServer(b, "nodejs26"), server{command: []string{"node", runtimeDir + "/peers/cases.js"}}},
		{
			"Python, requests/s, vs. Bottle on Cheroot", newShimServer(b, "python312", shimenv.EnvInterpreter+"="+python),
			server{command: []string{python, runtimeDir + "/peers/bottle_on_cheroot.py"}},
		},
	} {
		_, polyfn, _ := subjects.polyfn.start(b)
		_, peer, _ := subjects.peer.start(b)
		var rows []Row
		for _, c := range cases {
			newLoad := func(base Load) Load {
				load := c.Load
				load.URL, load.Seconds = base.URL+c.URL, max(c.Seconds, base.Seconds)
				return load
			}
			results := Compare(b, 1, newLoad(polyfn), newLoad(peer))
			rows = append(rows, Row{Measure: c.name, Polyfn: results[0].PerSecond, Peer: results[1].PerSecond})
		}
		Report(subjects.title, rows...)
	}
}
