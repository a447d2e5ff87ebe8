package workload

import (
	"fmt"
	"math/rand"
	"strings"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const trackedWriters = 3

// tracked is two collections whose uppers Tideline keeps.
type tracked struct {
	lane   *lane
	domain domain
	ops    journal[history.Op]
}

func runWrites(l *lane) {
	admin := client.NewSession(l.Cluster, 0)
	defer admin.Close()
	t := &tracked{lane: l}
	t.domain, _ = l.createDomain(admin, l.name, 6)
	for _, name := range []string{check.A, check.B} {
		if !l.insist(admin, fmt.Sprintf(
			"CREATE COLLECTION IF NOT EXISTS %s (TIME DOMAIN %s, SINCE 0, UPPER AUTO, RETAIN HISTORY FOREVER)",
			t.domain.object(name), t.domain.name)) {
			return
		}
	}
	defer t.ops.judge(l, t.domain, "reads against open writes", check.Writes)()
	var clients group
	for i := 0; i < trackedWriters; i++ {
		random := fork(l.seeds)
		clients.start(func() {
			for l.ctx.Err() == nil {
				t.writeAndVanish(random)
			}
		})
	}
	l.spawn(&clients, 0, t.observe)
	l.spawn(&clients, 0, t.finishOrphans)
	clients.Wait()
}

func (t *tracked) perform(session *client.Session, op *history.Op) bool {
	succeeded := t.lane.attempt(t.domain, session, op)
	if succeeded {
		t.ops.add(*op)
	}
	return succeeded
}

// persist returns false if the lane ends before the operation succeeds.
func (t *tracked) persist(session *client.Session, op *history.Op) bool {
	for !t.perform(session, op) {
		if !sleep(t.lane.ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}

func (t *tracked) finish(session *client.Session, ticks int64, collections []string) bool {
	op := history.Op{Kind: history.FinishWrite, Arg: ticks, Collections: collections}
	t.ops.add(op.Sent())
	return t.persist(session, &op)
}

func (t *tracked) pause(random *rand.Rand) bool {
	return sleep(t.lane.ctx, time.Duration(random.Int63n(int64(t.lane.interval(8*trackedWriters)))))
}

func drawCollections(random *rand.Rand) []string {
	return pick(random, []string{check.A}, []string{check.B}, []string{check.A, check.B})
}

// writeAndVanish is one session, which leaves its last write open.
func (t *tracked) writeAndVanish(random *rand.Rand) {
	session := client.NewSession(t.lane.Cluster, lease)
	defer session.Close()
	for token := uint64(1); t.pause(random); token++ {
		open := history.Op{
			Kind: history.OpenWrite, Arg: 1 + random.Int63n(3), Collections: drawCollections(random), Token: token,
		}
		if !t.persist(session, &open) || random.Intn(20) == 0 || !t.pause(random) {
			return
		}
		// Its own write must hold a read at its timestamp, and none below.
		t.perform(session, &history.Op{
			Kind: pick(random, history.Read, history.Read, history.AwaitRead), Level: history.AsOf,
			Arg: open.Value - 1, Collections: []string{pick(random, check.A, check.B)},
		})
		t.perform(session, &history.Op{
			Kind: history.Read, Level: history.AsOf, Arg: open.Value, Collections: drawCollections(random),
		})
		// If the session has lapsed, a repeat opens a new write, and the first is an orphan.
		if random.Intn(3) == 0 && !t.persist(session, &open) {
			return
		}
		t.finish(session, open.Value, open.Collections)
	}
}

func (t *tracked) observe(session *client.Session, random *rand.Rand) {
	for sleep(t.lane.ctx, t.lane.interval(4)) {
		op := history.Op{Kind: history.Frontiers, Collections: []string{pick(random, check.A, check.B)}}
		if random.Intn(2) == 0 {
			op = history.Op{Kind: history.Read, Level: history.Strict, Collections: drawCollections(random)}
		}
		t.perform(session, &op)
	}
}

func (t *tracked) finishOrphans(session *client.Session, random *rand.Rand) {
	for sleep(t.lane.ctx, t.lane.interval(4)) {
		list := history.Op{
			Domain: t.domain.name, Kind: history.ListWrites, Collections: []string{pick(random, check.A, check.B)},
		}
		orphans := map[int64][]string{}
		if !t.lane.succeeded("SHOW WRITES", t.lane.perform(&list, func() *client.Error {
			return t.list(session, &list, orphans)
		})) {
			continue
		}
		t.ops.add(list)
		for ticks, collections := range orphans {
			t.finish(session, ticks, collections)
		}
	}
}

// list fills in the open writes of one collection, and the collections of every orphan.
func (t *tracked) list(session *client.Session, op *history.Op, orphans map[int64][]string) *client.Error {
	var writes client.Writes
	err := session.Call(&writes, "sql", "SHOW WRITES")
	for _, row := range writes.Rows {
		for _, name := range []string{check.A, check.B} {
			if !strings.Contains(row.Collections, t.domain.object(name)) {
				continue
			}
			if name == op.Collections[0] {
				op.Values = append(op.Values, row.Ticks)
			}
			if row.State == "orphaned" {
				orphans[row.Ticks] = append(orphans[row.Ticks], name)
			}
		}
	}
	return err
}
