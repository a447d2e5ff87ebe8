package workload

import (
	"fmt"
	"math/rand"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// reliance is a way for a session to rely on an object, which another then drops and makes again.
type reliance struct {
	kind   history.Kind
	object string // COLLECTION or TIMELINE

	// begin returns the call that must not succeed on the object's successor, or nil.
	begin func(*reliant) func() *client.Error
}

var reliances = []reliance{
	{history.StaleRelease, "COLLECTION", (*reliant).acquire},
	{history.StaleCommit, "COLLECTION", (*reliant).transact},
	{history.StaleTs, "TIMELINE", (*reliant).setTimeline},
	{history.StaleTs, "TIMELINE", (*reliant).nameTimeline},
	{history.StaleAdvance, "COLLECTION", (*reliant).advance},
}

// reliant is a session and the object that it relies on.
type reliant struct {
	lane    *lane
	domain  domain
	name    string
	session *client.Session
}

func runIdentity(l *lane) {
	d, created := l.createOwnDomain(6)
	if !created {
		return
	}
	var clients group
	for i, way := range reliances {
		i, way := i, way
		l.spawn(&clients, 0, func(admin *client.Session, random *rand.Rand) {
			for round := 1; sleep(l.ctx, l.interval(6*len(reliances))); round++ {
				r := &reliant{l, d, fmt.Sprint(i, "_", round), client.NewSession(l.Cluster, lease)}
				r.outlive(way, admin, random)
				r.session.Close()
			}
		})
	}
	clients.Wait()
}

func (r *reliant) object() string {
	return r.domain.object(r.name)
}

func (r *reliant) outlive(way reliance, admin *client.Session, random *rand.Rand) {
	l := r.lane
	create := r.domain.createCollection(r.name, "FOREVER")
	if way.object == "TIMELINE" {
		create = r.domain.createTimeline("", r.name, "fast")
	}
	drop := fmt.Sprintf("DROP %s IF EXISTS %s", way.object, r.object())
	defer l.insist(admin, drop)
	if !l.insist(admin, create) {
		return
	}
	stale := way.begin(r)
	if stale == nil {
		return
	}
	// The session may be away at either change, and resume, perhaps at another leader.
	for _, change := range []string{drop, create} {
		if random.Intn(3) == 0 {
			r.session.Disconnect()
		}
		if !l.insist(admin, change) {
			return
		}
		sleep(l.ctx, time.Duration(random.Intn(100))*time.Millisecond)
	}
	op := history.Op{Domain: r.domain.name, Kind: way.kind, Collections: []string{r.name}, Start: history.Now()}
	err := stale()
	if op.End = history.Now(); err != nil && err.Transient() {
		return
	}
	if err != nil {
		op.Refusal = err.Code
	}
	l.record(op)
	l.Verdicts.Add("identity: no call reaches a successor", 1, check.Identity([]history.Op{op}))
}

// A session that has lapsed may answer `hold_lost`.
func (r *reliant) call(result any, method string, params ...any) bool {
	err := r.session.Call(result, method, params...)
	return (err == nil || err.Code != history.HoldLost) && r.lane.succeeded(fmt.Sprint(method, params), err)
}

func (r *reliant) acquire() func() *client.Error {
	var selection client.Selection
	if !r.call(&selection, "acquire", []string{r.object()}, client.Options{"as_of": r.domain.at(0)}) {
		return nil
	}
	return func() *client.Error { return r.session.Release(selection.Hold) }
}

func (r *reliant) transact() func() *client.Error {
	if !r.call(nil, "sql", "SET transaction_isolation = serializable") ||
		!r.call(nil, "sql", fmt.Sprintf("BEGIN ACQUIRE READ HOLDS (%s)", r.object())) ||
		!r.call(nil, "read", []string{r.object()}) {
		return nil
	}
	return func() *client.Error { return r.session.Call(nil, "sql", "COMMIT") }
}

func (r *reliant) setTimeline() func() *client.Error {
	if !r.call(nil, "sql", "SET timeline = "+r.object()) || !r.call(nil, "finalize", nil, r.domain.at(90)) {
		return nil
	}
	return func() *client.Error { return r.session.Call(nil, "ts", nil) }
}

func (r *reliant) nameTimeline() func() *client.Error {
	if !r.call(nil, "finalize", r.object(), r.domain.at(90)) {
		return nil
	}
	return func() *client.Error { return r.session.Call(nil, "ts", r.object()) }
}

func (r *reliant) advance() func() *client.Error {
	report := func(upper int64) [][]any { return [][]any{{r.object(), r.domain.at(upper)}} }
	if !r.call(nil, "advance", report(5)) {
		return nil
	}
	return func() *client.Error { return r.session.Call(nil, "advance", report(6)) }
}
