package workload

import (
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

const (
	libraryCallers = 4
	looksPerHold   = 12
	lookEvery      = 100 * time.Millisecond
)

// library is the workload of one client library, whose puppet has this name.
func library(name string) Workload {
	return Workload{"library-" + name, []history.Kind{
		history.Ts, history.Next, history.Finalize, history.SessionHold, history.Compaction,
	}, func(l *lane) {
		l.withStore([]string{"held"}, func(s *store) {
			l.Verdicts.Add(l.workload.Name+": no unexplained exit", 0, driveLibrary(s, name))
		})
	}}
}

// libraryUser has several callers share one client, so that their calls merge, while another takes
// holds on it.
type libraryUser struct {
	*lane
	store  *store
	puppet *puppet
	stamps journal[check.Stamp]
}

// A library repeats calls, so a `next` may skip timestamps that the model would expect. Its calls
// are checked for uniqueness and order.
func driveLibrary(s *store, name string) error {
	u := &libraryUser{lane: s.lane, store: s}
	defer u.stamps.judge(u.lane, s.domain, "uniqueness and order", check.Order)()
	for u.ctx.Err() == nil {
		var err error
		if u.puppet, err = u.startPuppet(name); err != nil {
			return err
		}
		open := order{"call": "open", "timeout_ms": 2000, "lease_ms": lease.Milliseconds()}
		if u.succeeded("open", u.puppet.call(nil, open)) {
			var callers group
			for process := 0; process < libraryCallers; process++ {
				process := process
				callers.start(func() { u.callOracle(process) })
			}
			u.takeHolds()
			callers.Wait()
		}
		if err := u.puppet.stop(); err != nil {
			return err
		}
	}
	return nil
}

func (u *libraryUser) perform(op *history.Op, call func() *client.Error) bool {
	op.Domain = u.store.domain.name
	return u.succeeded(string(op.Kind), u.lane.perform(op, call))
}

func (u *libraryUser) callOracle(process int) {
	d := u.store.domain
	var latest int64
	for turn := process; onBeat(u.ctx, u.interval(libraryCallers)); turn++ {
		op := history.Op{Process: process, Kind: history.Ts}
		o := order{"timeline": d.name}
		if turn%8 == 0 && latest != 0 {
			op.Kind, op.Arg = history.Finalize, latest+5
			o["ts"] = [2]int64{int64(d.id), op.Arg}
		} else if turn%3 == 0 {
			op.Kind, op.Arg = history.Next, int64(1+turn%5)
			o["count"] = op.Arg
		}
		o["call"] = op.Kind
		u.perform(&op, func() *client.Error {
			var ts [2]int64
			err := u.puppet.call(&ts, o)
			op.Value = ts[1]
			return err
		})
		latest = op.Value
		u.stamps.add(check.AppendStamps(nil, op)...)
	}
}

func (u *libraryUser) takeHolds() {
	for sleep(u.ctx, time.Millisecond) {
		op := history.Op{Process: libraryCallers, Kind: history.Read}
		acquire := order{"call": "acquire", "collections": u.store.domain.objects(u.store.collections)}
		if u.perform(&op, func() *client.Error {
			var read struct{ Ts [2]int64 }
			err := u.puppet.call(&read, acquire)
			op.Value = read.Ts[1]
			return err
		}) {
			u.keepHold(acquire["id"], op.Value)
		}
	}
}

// A hold is promised for as long as the library says to trust it. If leaving its scope succeeds, it
// is promised to have stood until then.
func (u *libraryUser) keepHold(id any, ticks int64) {
	hold := history.Op{Kind: history.SessionHold, Value: ticks, Start: history.Now()}
	for look := 0; look < looksPerHold && u.ctx.Err() == nil; look++ {
		var trustedMs int64
		asked := history.Now()
		u.succeeded("trusted_ms", u.puppet.call(&trustedMs, order{"call": "trusted_ms", "hold": id}))
		if trustedMs > 0 {
			hold.End = asked + trustedMs*int64(time.Millisecond)
		}
		sleep(u.ctx, lookEvery)
	}
	left := history.Now()
	err := u.puppet.call(nil, order{"call": "release", "hold": id})
	if err != nil && err.Code != history.HoldLost {
		u.succeeded("release", err)
	} else if err != nil && history.Now() < hold.End {
		hold.Error = history.HoldLost
	}
	if err == nil || hold.End > left {
		hold.End = left
	}
	if hold.End > 0 {
		u.store.addHold(hold, u.store.collections[0])
	}
}
