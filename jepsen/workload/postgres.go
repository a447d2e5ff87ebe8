package workload

import (
	"fmt"
	"math/rand"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	// Longer than any pause, and than a gateway keeps a subscription without a leader.
	rowPatience = 10 * time.Second

	// How long a subscriber may be told nothing of an upper that others have seen.
	rowDelayMax = 8 * time.Second
)

// postgres is pgx's connections to each gateway, beside RPC clients in the same domain.
type postgres struct {
	*store
	stamps journal[check.Stamp]
}

// Each gateway's transactions have a collection to themselves, so that no hold hides the loss of another.
func runPostgres(l *lane) {
	var collections []string
	for _, gateway := range l.Cluster.Gateways {
		collections = append(collections, gateway.Name)
	}
	l.withStore(collections, func(s *store) {
		p := &postgres{store: s}
		defer p.stamps.judge(l, s.domain, "uniqueness and order", check.Order)()
		var clients group
		for gateway := range collections {
			l.spawn(&clients, 0, p.callOverRPC)
			for _, attend := range []attendant{p.call, p.transact, p.subscribe} {
				gateway, attend, random := gateway, attend, fork(l.seeds)
				clients.start(func() { p.keepConnected(gateway, attend, random) })
			}
		}
		clients.Wait()
	})
}

// attendant uses a connection, and returns when it is of no more use.
type attendant func(conn *client.Postgres, gateway int, random *rand.Rand)

func (p *postgres) keepConnected(gateway int, attend attendant, random *rand.Rand) {
	for sleep(p.lane.ctx, 50*time.Millisecond) {
		if conn, err := p.lane.pg.DialPostgres(gateway); err == nil {
			attend(conn, gateway, random)
			conn.Close()
		} else if !err.Elsewhere() {
			p.lane.succeeded("connecting", err)
		}
	}
}

func (p *postgres) awaitTurn() bool {
	return onBeat(p.lane.ctx, p.lane.interval(2*len(p.collections)))
}

func (p *postgres) drawCall(random *rand.Rand) history.Op {
	op := history.Op{Domain: p.domain.name, Kind: pick(random, history.Ts, history.Next)}
	if op.Kind == history.Next {
		op.Arg = 1 + random.Int63n(4)
	}
	return op
}

func (p *postgres) callOverRPC(session *client.Session, random *rand.Rand) {
	// Half a turn later, so that these begin after the calls of pgx have ended.
	for p.awaitTurn() && sleep(p.lane.ctx, p.lane.interval(len(p.collections))) {
		if op := p.drawCall(random); p.lane.attempt(p.domain, session, &op) {
			p.stamps.add(check.AppendStamps(nil, op)...)
		}
	}
}

// The setting must last as long as the connection.
func (p *postgres) call(conn *client.Postgres, gateway int, random *rand.Rand) {
	if !p.lane.succeeded("SET", conn.Query(nil, "SET timeline = "+p.domain.name)) {
		return
	}
	for conn.Open() && p.awaitTurn() {
		op := p.drawCall(random)
		op.Process = gateway
		var domain string
		row := []any{&op.Value, &domain, nil}
		err := p.lane.perform(&op, func() *client.Error {
			if op.Kind == history.Ts {
				return conn.Query(row, "SELECT ts()")
			}
			return conn.Query(row, "SELECT next_ts($1)", op.Arg)
		})
		if err == nil && domain != p.domain.name {
			err = &client.Error{Code: "wrong_domain", Message: "the answer is of " + domain}
		}
		if p.lane.succeeded(string(op.Kind), err) {
			p.stamps.add(check.AppendStamps(nil, op)...)
		}
	}
}

func (p *postgres) transact(conn *client.Postgres, gateway int, random *rand.Rand) {
	for p.holdOnce(conn, p.collections[gateway], random) &&
		p.lane.succeeded("COMMIT", conn.Query(nil, "COMMIT")) {
		sleep(p.lane.ctx, time.Duration(random.Intn(500))*time.Millisecond)
	}
}

// holdOnce keeps a transaction open for seconds, and says whether it still is. Its hold stands until
// COMMIT or Terminate is sent, and for the grace after the latest answer if the connection is lost.
func (p *postgres) holdOnce(conn *client.Postgres, collection string, random *rand.Rand) bool {
	l, target := p.lane, p.domain.object(collection)
	read := func(ticks *int64) *client.Error {
		return conn.Query([]any{ticks, nil, nil, nil}, "SELECT ts() FROM "+target)
	}
	hold := history.Op{Kind: history.TransactionHold}
	alive := history.Now()
	if !l.succeeded("BEGIN", conn.Query(nil, fmt.Sprintf("BEGIN ACQUIRE READ HOLDS (%s)", target))) ||
		!l.succeeded("a transaction's first read", read(&hold.Value)) {
		return false
	}
	hold.Start = history.Now()
	for turns := 1 + random.Intn(15); turns > 0 && conn.Open() && sleep(l.ctx, 200*time.Millisecond); turns-- {
		var again int64
		sent := history.Now()
		err := read(&again)
		if err == nil && (again != hold.Value || !conn.InTransaction()) {
			err = &client.Error{Code: "moved", Message: fmt.Sprint("from ", hold.Value, " to ", again)}
		}
		if l.succeeded("reading again in a transaction", err) {
			alive = sent
		}
	}
	hold.End = alive + int64(l.Grace)
	if now := history.Now(); now < hold.End {
		hold.End = now // pgx sends Terminate when it gives up on a connection.
	}
	p.addHold(hold, collection)
	return conn.Open() && l.ctx.Err() == nil
}

// A row may be old, so it counts as a look at the frontiers that began with the subscription.
func (p *postgres) subscribe(conn *client.Postgres, gateway int, _ *rand.Rand) {
	l, collection := p.lane, p.collections[gateway]
	began := history.Now()
	var last history.Op
	err := conn.Subscribe(l.ctx, p.domain.object(collection), rowPatience, func(since, upper int64) {
		row := history.Op{
			Domain: p.domain.name, Process: gateway, Kind: history.Subscription, Collections: []string{collection},
			Start: history.Now(), End: history.Now(), Value: since, Upper: upper,
		}
		l.record(row)
		l.Verdicts.Add("postgres: SUBSCRIBE keeps up", 1, check.Row(last, row))
		last = row
		row.Kind, row.Start = history.Frontiers, began
		p.ops.add(row)
	})
	if l.succeeded("SUBSCRIBE", err) && last.End != 0 {
		l.Verdicts.Add("postgres: SUBSCRIBE keeps up", 0,
			check.LastRow(last, p.ops.snapshot(), history.Now()-int64(rowDelayMax)))
	}
}
