package workload

import (
	"fmt"
	"math/rand"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// A round ends at either bound, which keeps Porcupine's search short.
const (
	roundCallsMax = 300
	roundOpenMax  = 6

	checkPatience = time.Minute
)

// modelled is a workload that Porcupine checks, in rounds that each have a fresh domain.
func modelled(name string, m mix) Workload {
	return Workload{name, m.kinds, func(l *lane) {
		admin := client.NewSession(l.Cluster, 0)
		defer admin.Close()
		for number := 1; l.ctx.Err() == nil; number++ {
			if d, created := l.createDomain(admin, fmt.Sprint(l.name, "_", number), 3); created {
				(&round{lane: l, domain: d, mix: m, spread: l.spread()}).run(admin)
			}
		}
	}}
}

// The widest spread keeps G as far ahead of a clock as it may be, which is further than an election
// takes. Only then does a new leader depend on the ceiling.
func (l *lane) spread() int64 {
	if l.clock {
		return pick[int64](l.seeds, check.Staleness, 300, 1500, 1500)
	}
	return check.Staleness
}

type round struct {
	lane   *lane
	domain domain
	mix    mix
	spread int64 // how far from G the timestamps of calls lie

	ops         journal[history.Op]
	calls, open atomic.Int32
	recent      atomic.Int64 // a recent G
}

func (r *round) run(admin *client.Session) {
	l, d := r.lane, r.domain
	if !l.insist(admin,
		d.createCollection(check.A, "FOREVER"), d.createCollection(check.B, "FOREVER"),
		d.createTimeline("", check.Fresh, "fresh"), d.createTimeline("", check.Fast, "fast"),
		d.createTimeline("", check.Stale, fmt.Sprint("fast, MAX STALENESS ", check.Staleness))) {
		return
	}
	var processes group
	for id := 0; id < check.Processes; id++ {
		p := &process{round: r, id: id, random: fork(l.seeds)}
		processes.start(p.run)
	}
	processes.Wait()
	ops := r.ops.snapshot()
	drawing := filepath.Join(l.Folder, d.name+".html")
	l.Verdicts.Add(l.workload.Name+": linearizability", len(ops),
		check.Linearizable(ops, l.clock, checkPatience, drawing))
	l.insist(admin, "DROP TIME DOMAIN IF EXISTS "+d.name+" CASCADE",
		"DROP TIME DOMAIN IF EXISTS "+d.object(check.Spare)+"_domain")
}

func (d domain) createTimeline(modifier, name, policy string) string {
	return fmt.Sprintf("CREATE %s TIMELINE IF NOT EXISTS %s (TIME DOMAIN %s, READ HOLDS off, POLICY %s)",
		modifier, d.object(name), d.name, policy)
}

// process is one session of a round.
type process struct {
	*round
	id      int
	random  *rand.Rand
	session *client.Session
	setting string // the latest SET, which must outlast any failover
}

func (p *process) run() {
	l := p.lane
	p.session = client.NewSession(l.Cluster, lease)
	defer p.session.Close()
	if !l.insist(p.session, p.domain.createTimeline("TEMPORARY", check.Private, []string{"fresh", "fast"}[p.id%2])) {
		return
	}
	for p.calls.Load() < roundCallsMax && p.open.Load() < roundOpenMax && onBeat(l.ctx, l.interval(check.Processes)) {
		if op := p.mix.draw(p.random, p.recent.Load(), p.spread); p.prepare(op) {
			p.perform(op)
		}
	}
}

// prepare gives the session the settings that a read needs.
func (p *process) prepare(op history.Op) bool {
	setting := p.setting
	switch op.Level {
	case history.Serializable:
		setting = "SET transaction_isolation = serializable"
	case history.Strict:
		setting = "SET transaction_isolation = 'strict serializable'"
	case history.StrongSession:
		setting = "SET timeline = " + strings.Join(p.domain.objects(op.Timelines), ", ")
	}
	if setting == p.setting {
		return true
	}
	p.setting = setting
	return p.lane.insist(p.session, setting)
}

// The spare objects are dropped and made again. A session would be refused the successor of one that
// it has used, which the model leaves to the workload `identity`, so such a call has a new session.
func namesSpare(op history.Op) bool {
	return op.Kind == history.DropHold || op.Kind == history.DropDomain ||
		len(op.Collections) > 0 && op.Collections[0] == check.Spare ||
		len(op.Timelines) > 0 && op.Timelines[0] == check.Spare
}

// A gateway repeats none of the statements that the model knows.
func isRepeatable(kind history.Kind) bool {
	return kind == history.Ts || kind == history.Next || kind == history.Finalize || kind == history.Read ||
		kind == history.Advance
}

func (p *process) perform(op history.Op) {
	session := p.session
	if namesSpare(op) {
		session = client.NewSession(p.lane.Cluster, 0)
		defer session.Close()
	}
	if _, err := session.Connect(); !p.lane.succeeded("hello", err) {
		return
	}
	op.Domain, op.Process = p.domain.name, p.id
	op.Repeated = session.Relinks(func() {
		timed(&op, func() *client.Error { return p.domain.call(session, &op) })
	}) && isRepeatable(op.Kind)
	p.lane.record(op)
	p.ops.add(op)
	p.calls.Add(1)
	if check.IsOpen(op) || check.HasOpenTry(op) {
		p.open.Add(1)
	}
	if op.Error == "" && (op.Kind == history.Next || op.Level == history.Strict) {
		p.recent.Store(op.Value)
	}
}
