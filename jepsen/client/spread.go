package client

import (
	"fmt"
	"sync/atomic"
	"time"

	"tideline/jepsen/history"
)

// Spread counts the calls that succeeded.
type Spread struct {
	Calls   []atomic.Int64 // by gateway
	Carried atomic.Int64   // on a connection that had been answered under an earlier leader
}

func newSpread(gateways []Gateway) *Spread {
	return &Spread{Calls: make([]atomic.Int64, len(gateways))}
}

// Visit is the life of one connection, on either port. One goroutine may use it at a time.
type Visit struct {
	cluster *Cluster
	gateway int
	began   int64

	firstAnswered int64
	lastAsked     int64 // of the calls that succeeded
}

// Visit must be called before connecting.
func (c *Cluster) Visit(gateway int) *Visit {
	now := history.Now()
	return &Visit{cluster: c, gateway: gateway, began: now, lastAsked: now}
}

// Count takes a call that has succeeded, by when it was sent.
func (v *Visit) Count(asked int64) {
	v.lastAsked = asked
	if v.firstAnswered == 0 {
		v.firstAnswered = history.Now()
	}
	v.cluster.Spread.Calls[v.gateway].Add(1)
	if reign := v.cluster.Reign(); v.firstAnswered < reign.lastOfFormer && asked > reign.first {
		v.cluster.Spread.Carried.Add(1)
	}
}

// Silence is the longest that the gateway can have been without a leader.
func (v *Visit) Silence() time.Duration {
	return time.Duration(history.Now() - v.lastAsked)
}

// Explain judges the loss of the connection. A gateway that runs may close one only after it has been
// without a leader for a while, so any other loss becomes an error that no fault explains.
func (v *Visit) Explain(lost *Error) *Error {
	gateway := v.cluster.Gateways[v.gateway]
	if silence := v.Silence(); silence < silenceBeforeClosing && gateway.RanSince(v.began) {
		return &Error{Code: closed, Message: fmt.Sprintf(
			"%s closed a connection %v after it had a leader: %v", gateway.Name, silence, lost)}
	}
	return lost
}
