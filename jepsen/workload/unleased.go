package workload

import (
	"fmt"
	"time"

	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// A new leader keeps every since of a domain that has such holders, so they have one to themselves.
func runUnleased(l *lane) {
	l.withStore([]string{"ended", "vanished"}, func(s *store) {
		var holders group
		for i, collection := range s.collections {
			vanishes, h := i == 1, &holder{store: s, collection: collection, random: fork(l.seeds)}
			holders.start(func() {
				// The longer pauses let the domain fall quiet, so that a hold is its first again.
				for sleep(l.ctx, time.Duration(h.random.Intn(pick(h.random, 300, 300, 5000)))*time.Millisecond) {
					h.session = client.NewSession(l.Cluster, 0)
					h.holdWithoutLease(vanishes)
					h.session.Close()
				}
			})
		}
		holders.Wait()
	})
}

// The hold stands until its holder sends `bye`. If the connection is lost first, it stands for the
// grace, which cannot have begun before the latest request that was answered.
func (h *holder) holdWithoutLease(vanishes bool) {
	targets := []string{h.target()}
	method := pick(h.random, "acquire", "read")
	if method == "read" && !h.call(nil, "sql", fmt.Sprintf("BEGIN ACQUIRE READ HOLDS (%s)", h.target()), waiting) {
		return
	}
	var selection client.Selection
	alive := history.Now()
	if !h.call(&selection, method, targets, waiting) {
		return
	}
	hold := history.Op{Kind: history.UnleasedHold, Value: selection.Ts.Ticks, Start: history.Now()}
	for turns := h.random.Intn(6); turns > 0 && h.session.Connected() && h.linger(); turns-- {
		if sent := history.Now(); h.call(nil, "ping") {
			alive = sent
		}
	}
	hold.End = alive + int64(h.store.lane.Grace)
	if vanishes {
		h.session.Disconnect()
	} else if now := history.Now(); h.session.Connected() && now < hold.End {
		hold.End = now
	}
	h.store.addHold(hold, h.collection)
}
