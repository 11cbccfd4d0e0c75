package bench

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// Row compares a Polyfn measurement with a peer's from the same run.
type Row struct {
	// Measure names the metric, its unit and the peer.
	Measure      string
	Polyfn, Peer float64
	// AtLeast or AtMost is the target for Polyfn/Peer. A row may have neither.
	AtLeast, AtMost float64
}

// Report prints rows as a table of ratios. A missed target is marked but does not fail the benchmark, because other
// load on the host can cause it.
func Report(title string, rows ...Row) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\n%s\tPolyfn\tPeer\tRatio\tTarget\n", title)
	for _, row := range rows {
		_, _ = fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.3g\t%s\n", row.Measure, row.Polyfn, row.Peer, row.Polyfn/row.Peer, row.formatTarget())
	}
	_ = table.Flush()
}

func (r Row) formatTarget() string {
	outcome := map[bool]string{true: "met", false: "MISSED"}
	switch ratio := r.Polyfn / r.Peer; {
	case r.AtLeast != 0:
		return fmt.Sprintf(">= %.3g %s", r.AtLeast, outcome[ratio >= r.AtLeast])
	case r.AtMost != 0:
		return fmt.Sprintf("<= %.3g %s", r.AtMost, outcome[ratio <= r.AtMost])
	default:
		return ""
	}
}

// Percentile returns the nearest-rank percentile of samples. A percent of 50 selects the median.
func Percentile[T cmp.Ordered](samples []T, percent float64) T {
	rank := int(math.Ceil(percent / 100 * float64(len(samples))))
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

// Millis returns duration in milliseconds.
func Millis(duration time.Duration) float64 {
	return float64(duration) / float64(time.Millisecond)
}
