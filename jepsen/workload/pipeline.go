package workload

import (
	"context"
	"fmt"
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

// Each gateway has a reader, and two writers whose calls it can merge.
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
	for _, attend := range []func(*client.Conn, int){p.read, p.write, p.write} {
		attend := attend
		clients.start(func() { p.attendEachGateway(attend) })
	}
	for len(p.stamps.snapshot()) < stampsMax && p.ctx.Err() == nil {
		sleep(p.ctx, 100*time.Millisecond)
	}
	cancel()
	clients.Wait()
}

func (p *pipeline) write(conn *client.Conn, gateway int) {
	writers := 2 * len(p.lane.Cluster.Gateways)
	for count := int64(1); onBeat(p.ctx, p.lane.interval(2*writers)); count = count*7%1000 + 1 {
		if isFinal(p.await(conn, p.send(conn, gateway, batchSize, count))) {
			return
		}
	}
}

func isFinal(err *client.Error) bool {
	return err != nil && err.Final()
}

// attendEachGateway keeps a connection to every one. `attend` returns when that is of no more use.
func (p *pipeline) attendEachGateway(attend func(conn *client.Conn, gateway int)) {
	p.lane.atEachGateway(func(gateway int) {
		for sleep(p.ctx, 20*time.Millisecond) {
			conn, err := p.lane.Cluster.Dial(gateway)
			if err != nil {
				continue
			}
			if _, err = p.lane.Cluster.Greet(conn, client.Options{}); err == nil {
				attend(conn, gateway)
			} else if !err.Elsewhere() {
				p.lane.succeeded("hello", err)
			}
			conn.Close()
		}
	})
}

func (p *pipeline) read(conn *client.Conn, gateway int) {
	// Sending does not wait for answers. Only a question asked after a new leader has answered
	// another can show that the old one still serves.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	inFlight := make(chan *batch, batchesInFlightMax)
	go func() {
		defer close(inFlight)
		for sleep(ctx, p.lane.interval(2)) {
			inFlight <- p.send(conn, gateway, batchSize, 0)
		}
	}()
	for sent := range inFlight {
		if isFinal(p.await(conn, sent)) {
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

// await returns the last error of the batch.
func (p *pipeline) await(conn *client.Conn, sent *batch) (last *client.Error) {
	op := &sent.op
	for _, pending := range sent.pending {
		var ts client.Timestamp
		err := conn.Await(pending, probePatience, &ts)
		if err == nil {
			op.Values = append(op.Values, ts.Ticks)
			conn.Visit.Count(op.Start)
			continue
		}
		if !history.IsUnknown(op.Error) {
			op.Error = err.Code
		}
		if last = err; err.Lost() {
			last = conn.Visit.Explain(err)
		}
		p.lane.succeeded("a pipelined call", last)
	}
	op.End = history.Now()
	if len(op.Values) > 0 || history.IsUnknown(op.Error) {
		p.lane.record(*op)
		p.stamps.add(check.AppendStamps(nil, *op)...)
	}
	return last
}
