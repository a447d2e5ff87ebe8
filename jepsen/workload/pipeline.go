package workload

import (
	"context"
	"fmt"
	"math/rand"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	batchSize = 32

	// Bounds what is sent to a node that does not answer.
	batchesInFlightMax = 256

	// A fresh domain after this many calls bounds the memory that the check needs.
	stampsMax = 3_000_000

	// Longer than any pause, so that a paused leader wakes to questions that are still awaited.
	probePatience = 8 * time.Second
)

// A writer follows the leader, while a reader stays with each node whether it leads or not.
func runPipeline(l *lane) {
	admin := client.NewSession(l.Cluster, 0)
	defer admin.Close()
	for number := 1; ; number++ {
		d, created := l.createDomain(admin, fmt.Sprint(l.name, "_", number), 9)
		if !created {
			return
		}
		p := &pipeline{lane: l, domain: d}
		p.run()
	}
}

type pipeline struct {
	lane   *lane
	domain domain
	stamps journal[check.Stamp]
	ctx    context.Context
}

func (p *pipeline) run() {
	defer p.stamps.judge(p.lane, p.domain, "uniqueness and order", check.Order)()
	var cancel context.CancelFunc
	p.ctx, cancel = context.WithCancel(p.lane.ctx)
	var clients group
	clients.start(func() { p.attendEachNode(p.read) })
	random := fork(p.lane.seeds)
	clients.start(func() { p.write(random) })
	for len(p.stamps.snapshot()) < stampsMax && p.ctx.Err() == nil {
		sleep(p.ctx, 100*time.Millisecond)
	}
	cancel()
	clients.Wait()
}

func (p *pipeline) write(random *rand.Rand) {
	session := client.NewSession(p.lane.Cluster, 0)
	defer session.Close()
	for sleep(p.ctx, p.lane.interval(2)) {
		conn, err := session.Connect()
		if !p.lane.succeeded("hello", err) {
			continue
		}
		sent := p.send(conn, len(p.lane.Cluster.Addresses), batchSize, 1+random.Int63n(1000))
		if !p.await(conn, sent, client.Patience) {
			session.Disconnect()
		}
	}
}

// attendEachNode keeps a connection to every node. `attend` is given it once that node leads, and
// returns when it is of no more use.
func (p *pipeline) attendEachNode(attend func(conn *client.Conn, node int)) {
	var attendants group
	for node, address := range p.lane.Cluster.Addresses {
		node, address := node, address
		attendants.start(func() {
			for sleep(p.ctx, 20*time.Millisecond) {
				if conn, err := p.lane.Cluster.Dial(address); err == nil {
					if p.greet(conn) {
						attend(conn, node)
					}
					conn.Close()
				}
			}
		})
	}
	attendants.Wait()
}

// A follower keeps the connection, which starts a session once it leads.
func (p *pipeline) greet(conn *client.Conn) bool {
	for {
		_, err := p.lane.Cluster.Greet(conn, client.Options{})
		if err == nil || !err.Elsewhere() {
			return p.lane.succeeded("hello", err)
		}
		if err.Code != history.NotLeader || !sleep(p.ctx, 20*time.Millisecond) {
			return false
		}
	}
}

func (p *pipeline) read(conn *client.Conn, node int) {
	// Sending does not wait for answers. Only a question asked after a new leader has answered
	// another can show that the old one still serves.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	inFlight := make(chan *batch, batchesInFlightMax)
	go func() {
		defer close(inFlight)
		for sleep(ctx, p.lane.interval(2)) {
			inFlight <- p.send(conn, node, batchSize, 0)
		}
	}()
	for sent := range inFlight {
		if !p.await(conn, sent, probePatience) {
			cancel()
		}
	}
}

type batch struct {
	op      history.Op
	pending []*client.Pending
}

// send asks `size` times for `count` write timestamps, or for `ts` if that is 0.
func (p *pipeline) send(conn *client.Conn, process, size int, count int64) *batch {
	request := client.Request{Method: "ts", Params: []any{p.domain.name}}
	if count > 0 {
		request = client.Request{Method: "next", Params: []any{p.domain.name, count}}
	}
	requests := make([]client.Request, size)
	for i := range requests {
		requests[i] = request
	}
	op := history.Op{
		Domain: p.domain.name, Process: process, Kind: history.Batch, Arg: count, Start: history.Now(),
	}
	return &batch{op, conn.Send(requests...)}
}

// await says whether every call of the batch succeeded.
func (p *pipeline) await(conn *client.Conn, sent *batch, patience time.Duration) bool {
	op := &sent.op
	for _, pending := range sent.pending {
		var ts client.Timestamp
		if err := conn.Await(pending, patience, &ts); p.lane.succeeded("a pipelined call", err) {
			op.Values = append(op.Values, ts.Ticks)
		} else if !history.IsUnknown(op.Error) {
			op.Error = err.Code
		}
	}
	op.End = history.Now()
	if len(op.Values) > 0 || history.IsUnknown(op.Error) {
		p.lane.record(*op)
		p.stamps.add(check.AppendStamps(nil, *op)...)
	}
	return op.Error == ""
}
