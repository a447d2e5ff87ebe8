package workload

import (
	"sync/atomic"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
)

// A leader that is cut off and busy soon waits for something that it cannot get. So this workload
// leaves the leader nearly idle. Once another node leads and has answered a `next`, it asks every
// other gateway for `ts`: the old leader, and those that may still forward to it. It is sharpest when
// it runs alone.
func runHandover(l *lane) {
	d, created := l.createOwnDomain(9)
	if !created {
		return
	}
	h := &handover{pipeline: pipeline{lane: l, domain: d, ctx: l.ctx}}
	defer h.stamps.judge(l, d, "uniqueness and order", check.Order)()
	h.attendEachGateway(h.attend)
}

type handover struct {
	pipeline
	written atomic.Uint64 // the latest term whose leader has answered a `next`
}

func (h *handover) attend(conn *client.Conn, gateway int) {
	var asked time.Time
	for read := uint64(0); sleep(h.ctx, 2*time.Millisecond); {
		var err *client.Error
		reign, written := h.lane.Cluster.Reign(), h.written.Load()
		if reign.Leader == gateway && reign.Term > written {
			if err = h.await(conn, h.send(conn, gateway, 1, 1)); err == nil {
				h.written.Store(reign.Term)
			}
		} else if written != read || time.Since(asked) > 3*time.Second { // or to show progress
			read, asked = written, time.Now()
			err = h.await(conn, h.send(conn, gateway, 1, 0))
		}
		if isFinal(err) {
			return
		}
	}
}
