package workload

import (
	"math/rand"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	bindingGap       = 10 // between the LSNs of neighbouring bindings
	unfoldedBindings = 10 // how far the upper stays behind
	reclockers       = 2
)

// bridge binds an LSN domain to the lane's, where the since of one collection folds the bindings.
type bridge struct {
	lane   *lane
	domain domain
	ops    journal[history.Op]
	bound  journal[int64] // what the LSN (index + 1) * bindingGap is bound to
}

func runReclock(l *lane) {
	admin := client.NewSession(l.Cluster, 0)
	defer admin.Close()
	b := &bridge{lane: l}
	source, _ := l.createDomainOfType(admin, l.name+"_source", "PG_LSN")
	b.domain, _ = l.createDomain(admin, l.name, 6)
	b.domain.source = source.id
	if !l.insist(admin, b.domain.createCollection(check.A, "0")) {
		return
	}
	defer b.ops.judge(l, b.domain, "answers against bindings", check.Reclocking)()
	var clients group
	l.spawn(&clients, 0, b.bind)
	for i := 0; i < reclockers; i++ {
		l.spawn(&clients, 0, b.reclock)
	}
	clients.Wait()
}

func (b *bridge) bind(session *client.Session, random *rand.Rand) {
	l := b.lane
	for sleep(l.ctx, l.interval(6)) {
		next := history.Op{Kind: history.Next, Arg: 2}
		if !l.attempt(b.domain, session, &next) {
			continue
		}
		bound := b.bound.snapshot()
		bind := history.Op{Kind: history.Bind, Arg: int64(len(bound)+1) * bindingGap, Value: next.Value}
		b.ops.add(bind.Sent())
		for !l.attempt(b.domain, session, &bind) {
			if !sleep(l.ctx, 10*time.Millisecond) {
				return
			}
		}
		b.ops.add(bind)
		b.bound.add(bind.Value)
		if random.Intn(4) == 0 {
			b.contradict(session, random, bind)
		}
		if len(bound) > unfoldedBindings {
			advance := history.Op{
				Kind: history.Advance, Collections: []string{check.A}, Arg: bound[len(bound)-unfoldedBindings] + 1,
			}
			b.ops.add(advance.Sent())
			l.attempt(b.domain, session, &advance)
		}
	}
}

// contradict offers a binding in which only one side rises.
func (b *bridge) contradict(session *client.Session, random *rand.Rand, op history.Op) {
	if random.Intn(2) == 0 {
		op.Arg++
	} else {
		op.Value++
	}
	err := b.lane.perform(&op, func() *client.Error { return b.domain.call(session, &op) })
	if err == nil {
		b.ops.add(op)
	} else if err.Code != "invalid_argument" {
		b.lane.succeeded("a contrary bind", err)
	}
}

// reclock asks about LSNs that are folded, that are bound, and that are yet to be.
func (b *bridge) reclock(session *client.Session, random *rand.Rand) {
	for sleep(b.lane.ctx, b.lane.interval(2*reclockers)) {
		bound := b.bound.snapshot()
		index := len(bound) + 1 - random.Intn(pick(random, 3, 3*unfoldedBindings))
		if index < 0 {
			index = 0
		}
		op := history.Op{
			Kind: history.Reclock, Arg: int64(index*bindingGap + pick(random, 0, 1, bindingGap-1)),
		}
		if !b.lane.attempt(b.domain, session, &op) {
			continue
		}
		b.ops.add(op)
		if index < len(bound) && op.Value > bound[index] {
			op.Kind = history.Folding
			b.lane.record(op)
		}
	}
}
