package workload

import (
	"fmt"
	"math/rand"
	"time"

	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// Each kind of holder has a collection to itself, so that no hold hides the loss of another.
func runHolds(l *lane) {
	ways := []func(*holder){(*holder).acquire, (*holder).transact, (*holder).holdByName}
	l.withStore([]string{"acquired", "transacted", "named"}, func(s *store) {
		var holders group
		for i, way := range ways {
			way, h := way, &holder{store: s, collection: s.collections[i], random: fork(l.seeds)}
			holders.start(func() {
				// A session whose holds are in doubt is best ended, so each hold has its own.
				for sleep(l.ctx, time.Duration(h.random.Intn(300))*time.Millisecond) {
					h.session = client.NewSession(l.Cluster, lease)
					way(h)
					h.session.Close()
				}
			})
		}
		holders.Wait()
	})
}

type holder struct {
	store      *store
	collection string
	random     *rand.Rand
	session    *client.Session
}

// The server's wait for the store ends before the client's wait for the server.
var waiting = client.Options{"timeout_ms": client.Patience.Milliseconds() * 3 / 4}

func (h *holder) target() string {
	return h.store.domain.object(h.collection)
}

// call fails the run on an unexpected error. A session that has lapsed may answer `hold_lost`.
func (h *holder) call(result any, method string, params ...any) bool {
	return h.succeeded(fmt.Sprint(method, params), h.session.Call(result, method, params...))
}

func (h *holder) succeeded(what string, err *client.Error) bool {
	return (err == nil || err.Code != history.HoldLost) && h.store.lane.succeeded(what, err)
}

func (h *holder) acquire() {
	var selection client.Selection
	if h.call(&selection, "acquire", []string{h.target()}, waiting) &&
		h.keep(history.SessionHold, selection.Ts.Ticks, h.ping) {
		h.succeeded("release", h.session.Release(selection.Hold))
	}
}

func (h *holder) ping() *client.Error {
	return h.session.Call(nil, "ping")
}

func (h *holder) transact() {
	begin := pick(h.random, "BEGIN", "BEGIN ACQUIRE READ HOLDS ("+h.target()+")")
	// On a timeline of one collection, a plain BEGIN holds no other holder's.
	var first client.Selection
	if !h.call(nil, "sql", fmt.Sprintf(
		"CREATE TEMPORARY TIMELINE own (TIME DOMAIN %s, COLLECTIONS (%s), READ HOLDS off)",
		h.store.domain.name, h.target())) ||
		!h.call(nil, "sql", "SET timeline = own") || !h.call(nil, "sql", begin, waiting) ||
		!h.call(&first, "read", []string{h.target()}, waiting) {
		return
	}
	reread := func() *client.Error {
		var again client.Selection
		err := h.session.Call(&again, "read", []string{h.target()})
		if err == nil && again.Ts != first.Ts {
			return &client.Error{Code: "moved", Message: fmt.Sprint("from ", first.Ts, " to ", again.Ts)}
		}
		return err
	}
	if h.keep(history.TransactionHold, first.Ts.Ticks, reread) {
		h.call(nil, "sql", "COMMIT")
	}
}

// keep renews a session's hold for a while, and says whether it may still stand.
func (h *holder) keep(kind history.Kind, ticks int64, renew func() *client.Error) bool {
	hold := history.Op{Kind: kind, Value: ticks, Start: history.Now()}
	lost := false
	for turns := 1 + h.random.Intn(6); turns > 0 && !lost && h.linger(); turns-- {
		err := renew()
		h.succeeded("renewing a hold", err)
		lost = err != nil && err.Code == history.HoldLost
	}
	if hold.End = history.Now(); hold.End >= h.session.TrustedUntil() {
		hold.End = h.session.TrustedUntil()
	} else if lost {
		hold.Error = history.HoldLost
	}
	h.store.addHold(hold, h.collection)
	return !lost
}

func (h *holder) linger() bool {
	return sleep(h.store.lane.ctx, time.Duration(h.random.Intn(600))*time.Millisecond)
}

// A named hold needs no lease: it stands until a DROP is sent, whatever the clocks do.
func (h *holder) holdByName() {
	name := fmt.Sprint(h.target(), "_", h.random.Int63())
	var created client.StampedRead
	create := fmt.Sprintf("CREATE HOLD %s ON (%s) (TTL %s)", name, h.target(), pick(h.random, "FOREVER", "'24h'"))
	if h.call(&created, "sql", create, waiting) {
		hold := history.Op{Kind: history.NamedHold, Value: created.Rows[0].Ticks, Start: history.Now()}
		for turns := 1 + h.random.Intn(6); turns > 0 && h.linger(); turns-- {
			h.call(nil, "ping")
		}
		hold.End = history.Now()
		h.store.addHold(hold, h.collection)
	}
	h.store.lane.insist(h.session, "DROP HOLD IF EXISTS "+name)
}
