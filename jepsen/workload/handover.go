package workload

import (
	"sync/atomic"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
)

// A leader that is cut off and busy soon waits for something that it cannot get. So this workload
// leaves the leader nearly idle, offers the other nodes a write, and once one of them takes it,
// asks the old leader for `ts`. It is sharpest when it runs alone.
func runHandover(l *lane) {
	d, created := l.createOwnDomain(9)
	if !created {
		return
	}
	h := &handover{pipeline: pipeline{lane: l, domain: d, ctx: l.ctx}}
	defer h.stamps.judge(l, d, "uniqueness and order", check.Order)()
	for range l.Cluster.Addresses {
		h.replaced = append(h.replaced, make(chan struct{}, 1))
	}
	h.attendEachNode(h.attend)
}

type handover struct {
	pipeline
	leader   atomic.Int32
	replaced []chan struct{} // by node
}

func (h *handover) attend(conn *client.Conn, node int) {
	if !h.await(conn, h.send(conn, node, 1, 1), client.Patience) {
		return
	}
	if former := h.leader.Swap(int32(node)); int(former) != node {
		select {
		case h.replaced[former] <- struct{}{}:
		default:
		}
	}
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-h.replaced[node]:
		case <-time.After(3 * time.Second): // to show progress
		}
		if !h.await(conn, h.send(conn, node, 1, 0), probePatience) {
			return
		}
	}
}
