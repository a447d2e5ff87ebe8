package workload

import (
	"fmt"
	"math/rand"
	"sync/atomic"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	restartEvery = 400 * time.Millisecond
	forkUsers    = 3
	forkDepth    = 20 // how far a fork, or a call's LSN, is from the end
)

// wal is an LSN domain that is restarted again and again, with one collection.
type wal struct {
	lane   *lane
	domain domain
	ops    journal[history.Op]
	ids    journal[uint32] // of its branches
	end    atomic.Int64    // roughly how far the collection has come
}

func runForks(l *lane) {
	admin := client.NewSession(l.Cluster, 0)
	defer admin.Close()
	w := &wal{lane: l}
	w.domain, _ = l.createDomainOfType(admin, l.name, "PG_LSN")
	if !l.insist(admin, fmt.Sprintf(
		"CREATE COLLECTION IF NOT EXISTS %s (TIME DOMAIN %s, RETAIN HISTORY FOREVER)",
		w.domain.object(check.A), l.name)) {
		return
	}
	w.ops.add(history.Op{Kind: history.Restart, Value: int64(w.domain.id)})
	w.ids.add(w.domain.id)
	w.end.Store(forkDepth + 1)
	defer w.ops.judge(l, w.domain, "reads against reports", check.Forks)()
	var clients group
	l.spawn(&clients, 0, w.restart)
	for i := 0; i < forkUsers; i++ {
		l.spawn(&clients, 0, w.use)
	}
	clients.Wait()
}

// restart has each restart acknowledged twice, as if two processes had noticed one promotion.
func (w *wal) restart(session *client.Session, random *rand.Rand) {
	l := w.lane
	for branch := 1; sleep(l.ctx, restartEvery); branch++ {
		op := history.Op{
			Domain: l.name, Kind: history.Restart, Process: branch, Arg: w.end.Load() - random.Int63n(forkDepth),
		}
		statement := fmt.Sprintf("ALTER TIME DOMAIN %s RESTART AT '0/%X' BRANCH %d", l.name, op.Arg, branch+1)
		w.ops.add(op.Sent())
		for acknowledged := 0; acknowledged < 2 && sleep(l.ctx, 10*time.Millisecond); {
			op.Error = ""
			if l.succeeded(statement, l.perform(&op, func() *client.Error {
				var result struct {
					Rows [1][1]int64 `msgpack:"rows"`
				}
				err := session.Call(&result, "sql", statement)
				op.Value = result.Rows[0][0]
				return err
			})) {
				w.ops.add(op)
				if acknowledged++; acknowledged == 1 {
					w.ids.add(uint32(op.Value))
				}
			}
		}
	}
}

// use reports and reads near the end, now and then with a former id.
func (w *wal) use(session *client.Session, random *rand.Rand) {
	l := w.lane
	for sleep(l.ctx, l.interval(forkUsers)) {
		ids := w.ids.snapshot()
		op := history.Op{
			Domain:  l.name,
			Kind:    pick(random, history.Report, history.ForkedRead, history.ForkedRead),
			Process: len(ids) - 1 - random.Intn(pick(random, 1, 1, 4))%len(ids),
			Arg:     w.end.Load() - random.Int63n(forkDepth),
		}
		if op.Kind == history.Report {
			op.Arg = w.end.Add(1) - pick[int64](random, 0, forkDepth, forkDepth)
			w.ops.add(op.Sent())
		}
		lsn := client.Timestamp{Domain: ids[op.Process], Ticks: op.Arg}
		if l.succeeded(string(op.Kind), l.perform(&op, func() *client.Error { return w.call(session, &op, lsn) })) {
			w.ops.add(op)
		}
	}
}

func (w *wal) call(session *client.Session, op *history.Op, lsn client.Timestamp) *client.Error {
	collection := w.domain.object(check.A)
	var err *client.Error
	if op.Kind == history.Report {
		err = session.Call(nil, "advance", [][]any{{collection, lsn}}, client.Options{"through": true})
	} else {
		var selection client.Selection
		err = session.Call(&selection, "read", []string{collection}, client.Options{"as_of": lsn, "wait": false})
		op.Value, op.Ready = int64(selection.Ts.Domain), selection.Ready
	}
	if err != nil && err.Code == "domain_mismatch" {
		op.Refusal = err.Code
		return nil
	}
	return err
}
