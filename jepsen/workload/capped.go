package workload

import (
	"fmt"
	"math/rand"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// feed is a consumer that keeps its checkpoint in a capped hold, and at last falls behind.
type feed struct {
	store   *store
	name    string
	cap     int64 // in ticks
	session *client.Session
	asked   history.Op // the latest time that it has sent, from when that was ready
	granted int64      // the latest that was acknowledged; or -1
}

const fed = "fed"

func runCapped(l *lane) {
	random, lag := fork(l.seeds), int64(30)
	if l.clock {
		lag = time.Second.Microseconds()
	}
	l.withStore([]string{fed}, func(s *store) {
		for round := 1; l.ctx.Err() == nil; round++ {
			f := &feed{store: s, name: s.domain.object(fmt.Sprint("feed", round)), cap: lag, granted: -1}
			f.live(random)
		}
	})
}

func (f *feed) live(random *rand.Rand) {
	l := f.store.lane
	f.session = client.NewSession(l.Cluster, 0)
	defer func() { f.session.Close() }()
	lost := false
	for turns := 1 + random.Intn(8); (turns > 0 || f.granted < 0) && !lost; turns-- {
		if !sleep(l.ctx, time.Duration(random.Intn(100))*time.Millisecond) {
			return
		}
		lost = f.checkpoint() == history.HoldLost
	}
	if !f.awaitPassing() {
		return
	}
	// The session that made the hold must be told, and so must one that has never seen it.
	for told := 0; told < 2 && l.ctx.Err() == nil; {
		start := history.Now()
		if code := f.checkpoint(); code == "" {
			l.Verdicts.Add(l.workload.Name+": losses", 1,
				check.Violated("%s was moved or made anew after a since had passed it", f.name))
			return
		} else if code == history.HoldLost {
			l.record(history.Op{
				Domain: f.store.domain.name, Kind: history.LostHold, Value: f.granted,
				Start: start, End: history.Now(),
			})
			told++
			f.session.Close()
			f.session = client.NewSession(l.Cluster, 0)
		}
	}
	l.insist(f.session, "DROP HOLD IF EXISTS "+f.name)
}

// checkpoint moves the hold to the present, and returns the code of its error.
func (f *feed) checkpoint() string {
	l, target := f.store.lane, []string{f.store.domain.object(fed)}
	var read client.Selection
	if err := f.session.Call(&read, "read", target, waiting); !l.succeeded("read", err) {
		sleep(l.ctx, 10*time.Millisecond)
		return err.Code
	}
	earlier := f.asked
	f.asked = history.Op{Kind: history.NamedHold, Value: read.Ts.Ticks, Start: history.Now()}
	err := f.session.Call(nil, "hold", f.name, read.Ts, client.Options{"on": target, "max_hold_lag": f.cap})
	switch {
	case err == nil:
		// A move that succeeds says that the hold has stood since it was made.
		if f.granted >= 0 {
			earlier.End = f.asked.Start
			f.store.addHold(earlier, fed)
		}
		f.granted = read.Ts.Ticks
		return ""
	case err.Code == history.HoldLost:
		f.checkLagged()
	case f.granted < 0 && (err.Code == "compacted" || err.Code == "invalid_argument"):
		// The time was already too old for a new hold.
	default:
		l.succeeded("hold", err)
	}
	return err.Code
}

// The hold has no TTL, so only its cap can have ended it.
func (f *feed) checkLagged() {
	l := f.store.lane
	var present client.Timestamp
	if f.granted >= 0 && l.succeeded("ts", f.session.Call(&present, "ts", f.store.domain.name)) {
		l.Verdicts.Add(l.workload.Name+": losses", 1, check.Lagged(f.granted, f.cap, present.Ticks))
	}
}

// awaitPassing stalls until the since has passed the hold, which only its cap allows.
func (f *feed) awaitPassing() bool {
	for sleep(f.store.lane.ctx, 50*time.Millisecond) {
		op := history.Op{Kind: history.Frontiers, Collections: []string{fed}}
		if f.store.lane.attempt(f.store.domain, f.session, &op) {
			f.store.ops.add(op)
			if op.Value > f.asked.Value {
				return true
			}
		}
	}
	return false
}
