package gateway

import (
	"bytes"
	"errors"
	"sync/atomic"
)

const (
	maxHeaderBytes = 32 << 10
	// headerLineCost approximates the memory overhead of one header line. A header of short lines uses twenty times its
	// wire size, so maxHeaderBytes alone does not bound memory across all connections.
	headerLineCost = 100
	// headerAllowance is the memory each request may use without charging the shared budget.
	headerAllowance = 6 << 10
)

var errHeaderBudget = errors.New("the memory budget for large request headers is exhausted")

// headerAccount tracks the memory used by a connection's current request header.
type headerAccount struct {
	// inRequest indicates that the header is complete, so subsequent reads are body bytes.
	inRequest atomic.Bool
	cost      atomic.Int64
}

func computeExcessCost(cost int64) int64 { return max(cost-headerAllowance, 0) }

// Read returns errHeaderBudget if the header exceeds headerAllowance while headerBudget is exhausted.
func (c *callerConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 || c.header.inRequest.Load() {
		return n, err
	}
	header, _, _ := bytes.Cut(p[:n], []byte("\r\n\r\n"))
	addedCost := int64(len(header) + headerLineCost*bytes.Count(header, []byte("\n")))
	cost := c.header.cost.Add(addedCost)
	if charge := computeExcessCost(cost) - computeExcessCost(cost-addedCost); charge > 0 && c.tracker.headerMemory.Add(charge) > c.tracker.headerBudget {
		return 0, errHeaderBudget
	}
	return n, err
}

func (c *callerConn) beginRequest() { c.header.inRequest.Store(true) }

func (c *callerConn) endRequest() {
	c.header.inRequest.Store(false)
	if chargedCost := computeExcessCost(c.header.cost.Swap(0)); chargedCost > 0 {
		c.tracker.headerMemory.Add(-chargedCost)
	}
}
