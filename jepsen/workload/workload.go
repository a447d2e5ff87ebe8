// Package workload calls a cluster, records what happens, and has it checked as it goes.
package workload

import (
	"context"
	"fmt"
	"math/rand"
	"strings"
	"sync"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// Config is what workloads share.
type Config struct {
	Cluster    *client.Cluster // each workload has a share of its own
	Advertised []string
	Grace      time.Duration // of a hold without a lease
	Rate       int           // operations a second, in each workload
	Seed       int64
	Puppets    string // the folder of the client libraries' puppets
	Bank       string // the program built from examples/bank
	Folder     string
	Recorder   *history.Recorder
	Verdicts   *check.Verdicts
}

// Workload is one kind of traffic.
type Workload struct {
	Name  string
	kinds []history.Kind // what must succeed after the faults
	run   func(*lane)
}

// All lists them.
var All = []Workload{
	modelled("oracle", oracleMix),
	modelled("timelines", timelinesMix),
	modelled("reads", readsMix),
	modelled("catalog", catalogMix),
	{"holds", []history.Kind{
		history.SessionHold, history.TransactionHold, history.NamedHold, history.Compaction,
	}, runHolds},
	{"capped", []history.Kind{history.LostHold, history.Compaction}, runCapped},
	{"unleased", []history.Kind{history.UnleasedHold, history.Compaction}, runUnleased},
	{"identity", []history.Kind{
		history.StaleRelease, history.StaleCommit, history.StaleTs, history.StaleAdvance,
	}, runIdentity},
	{"owners", []history.Kind{history.Claim, history.OwnedAdvance}, runOwners},
	{"pipeline", []history.Kind{history.Batch}, runPipeline},
	{"handover", []history.Kind{history.Batch}, runHandover},
	{"postgres", []history.Kind{
		history.Ts, history.Next, history.TransactionHold, history.Subscription, history.Compaction,
	}, runPostgres},
	library("c"), library("asyncio"), library("blocking"), library("rust"), library("go"),
	{"writes", []history.Kind{
		history.OpenWrite, history.FinishWrite, history.ListWrites, history.AwaitRead, history.Read,
		history.Frontiers,
	}, runWrites},
	{"reclock", []history.Kind{history.Bind, history.Reclock, history.Folding}, runReclock},
	{"forks", []history.Kind{history.Restart, history.Report, history.ForkedRead}, runForks},
	{"bank", []history.Kind{history.Transfer, history.Snapshot, history.Compaction}, runBank},
}

// The lease of every session that has one.
const lease = 3 * time.Second

// lane is a workload in domains of one type. Each workload has a counter lane and a clock lane.
type lane struct {
	Config
	ctx      context.Context
	workload Workload
	name     string
	clock    bool
	seeds    *rand.Rand
	pg       *client.Cluster // the share of its clients on the PostgreSQL port
}

// Running is the workloads under way.
type Running struct {
	lanes  []*lane
	cancel context.CancelFunc
	group  group
}

// Start runs the workloads until Stop.
func Start(config Config, workloads []Workload) *Running {
	ctx, cancel := context.WithCancel(context.Background())
	running := &Running{cancel: cancel}
	seeds := rand.New(rand.NewSource(config.Seed))
	cluster := config.Cluster
	running.group.start(func() { cluster.Follow(ctx) })
	for _, workload := range workloads {
		config.Cluster = cluster.Share()
		pg := cluster.Share()
		for _, kind := range []string{"counter", "clock"} {
			name := strings.ReplaceAll(workload.Name, "-", "_") + "_" + kind
			l := &lane{config, ctx, workload, name, kind == "clock", fork(seeds), pg}
			running.lanes = append(running.lanes, l)
			running.group.start(func() { l.workload.run(l) })
		}
	}
	return running
}

// AwaitProgress requires every kind of operation of every lane to begin anew and succeed.
func (r *Running) AwaitProgress(ctx context.Context, patience time.Duration) error {
	healed := history.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, l := range r.lanes {
		for _, kind := range l.workload.kinds {
			for !l.Recorder.SucceededSince(l.name, kind, healed) {
				if !sleep(ctx, 50*time.Millisecond) {
					return fmt.Errorf("%s has completed no %s since the faults ended", l.name, kind)
				}
			}
		}
	}
	return nil
}

// Stop returns once every history has been checked.
func (r *Running) Stop() {
	r.cancel()
	r.group.Wait()
}

type group struct{ sync.WaitGroup }

func (g *group) start(work func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		work()
	}()
}

func fork(seeds *rand.Rand) *rand.Rand {
	return rand.New(rand.NewSource(seeds.Int63()))
}

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.Intn(len(choices))]
}

// sleep says whether the context is still alive after it.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// interval is the time between the operations of each of a lane's clients.
func (l *lane) interval(clients int) time.Duration {
	return 2 * time.Duration(clients) * time.Second / time.Duration(l.Rate)
}

// onBeat sleeps until a beat that all clients share, so that their calls overlap.
func onBeat(ctx context.Context, beat time.Duration) bool {
	return sleep(ctx, beat-time.Duration(history.Now())%beat)
}

// atEachGateway runs a client for each, and waits for them.
func (l *lane) atEachGateway(work func(gateway int)) {
	var clients group
	for gateway := range l.Cluster.Gateways {
		gateway := gateway
		clients.start(func() { work(gateway) })
	}
	clients.Wait()
}

// timed makes a call, which fills in the operation's results.
func timed(op *history.Op, call func() *client.Error) *client.Error {
	op.Start = history.Now()
	err := call()
	op.End = history.Now()
	if err != nil {
		op.Error = err.Code
	}
	return err
}

// perform times a call, and records it unless it was never sent.
func (l *lane) perform(op *history.Op, call func() *client.Error) *client.Error {
	err := timed(op, call)
	if op.Error != history.Unreachable {
		l.record(*op)
	}
	return err
}

// attempt performs an operation in a domain, and fails the run on an error that no fault explains.
func (l *lane) attempt(d domain, session *client.Session, op *history.Op) bool {
	op.Domain, op.Error = d.name, ""
	return l.succeeded(string(op.Kind), l.perform(op, func() *client.Error { return d.call(session, op) }))
}

// spawn runs a client of the lane, with a session of its own.
func (l *lane) spawn(clients *group, lease time.Duration, work func(*client.Session, *rand.Rand)) {
	random := fork(l.seeds)
	clients.start(func() {
		session := client.NewSession(l.Cluster, lease)
		defer session.Close()
		work(session, random)
	})
}

func (l *lane) record(op history.Op) {
	l.Recorder.Record(l.workload.Name, l.name, op)
}

// succeeded fails the run on any error that no fault explains.
func (l *lane) succeeded(what string, err *client.Error) bool {
	if err != nil && !err.Transient() {
		l.Verdicts.Add(l.workload.Name+": errors", 0, check.Violated("%s: %s: %v", l.name, what, err))
	}
	return err == nil
}

// insist repeats each statement until it succeeds. It returns false if the lane ends first.
func (l *lane) insist(session *client.Session, statements ...string) bool {
	for _, statement := range statements {
		for l.ctx.Err() == nil && !l.succeeded(statement, session.Call(nil, "sql", statement)) {
			sleep(l.ctx, 10*time.Millisecond)
		}
	}
	return l.ctx.Err() == nil
}

// domain is a time domain, whose name starts the names of its objects.
type domain struct {
	name   string
	id     uint32
	source uint32 // the domain that is bound to this one, if any
}

func (d domain) object(name string) string {
	return d.name + "_" + name
}

func (d domain) objects(names []string) []string {
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = d.object(name)
	}
	return full
}

func (d domain) at(ticks int64) client.Timestamp {
	return client.Timestamp{Domain: d.id, Ticks: ticks}
}

// createDomain makes a counter, or a clock with this many digits of a second.
func (l *lane) createDomain(session *client.Session, name string, precision int) (domain, bool) {
	kind := "COUNTER"
	if l.clock {
		kind = fmt.Sprintf("TIMESTAMP(%d)", precision)
	}
	return l.createDomainOfType(session, name, kind)
}

// createOwnDomain is for a lane that needs no other statement.
func (l *lane) createOwnDomain(precision int) (domain, bool) {
	session := client.NewSession(l.Cluster, 0)
	defer session.Close()
	return l.createDomain(session, l.name, precision)
}

func (l *lane) createDomainOfType(session *client.Session, name, kind string) (domain, bool) {
	create := fmt.Sprintf("CREATE TIME DOMAIN IF NOT EXISTS %s (TYPE %s)", name, kind)
	for l.insist(session, create) {
		var ts client.Timestamp
		if l.succeeded("ts", session.Call(&ts, "ts", name)) {
			return domain{name: name, id: ts.Domain}, true
		}
	}
	return domain{}, false
}

func (d domain) createCollection(name, retention string) string {
	return fmt.Sprintf(
		"CREATE COLLECTION IF NOT EXISTS %s (TIME DOMAIN %s, SINCE 0, UPPER 1, RETAIN HISTORY %s)",
		d.object(name), d.name, retention)
}
