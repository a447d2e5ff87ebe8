package tideline

import "math"

// A floor is the highest that a timeline has given, kept to notice one that goes back, as after a
// restore whose own floor was too low.
type floor struct {
	id      uint32
	naming  uint64 // `seen` counts only while Client.naming is this
	seen    int64
	written int64 // write timestamps rise throughout a domain, whatever the name comes to mean
}

func (l *line) floorNow(c *Client) floor {
	f := l.floor
	if f.naming != c.naming && l.name != "mz_system" {
		f.naming, f.seen = c.naming, math.MinInt64
	}
	return f
}

// call makes a `ts` or a `next`, whose answer is compared with what had arrived before it was sent.
func (l *line) call(c *Client, method string, count int64) *call {
	k := &call{method: method, params: []any{l.name}, options: l.guard.options()}
	if k.waits = method == "next"; k.waits {
		k.params = append(k.params, count)
	}
	var before floor
	k.onSend = func() error {
		// A transaction's first read may put the session on another timeline.
		if l.name == nil && c.inTransaction {
			c.naming++
		}
		before = l.floorNow(c)
		return nil
	}
	k.onReply = func(v value, err error) error {
		if err != nil {
			return err
		}
		first := decodeTimestamp[Any](v)
		last, earlier := first.ticks, before.seen
		if k.waits {
			last, earlier = last+k.params[1].(int64)-1, max(earlier, before.written)
		}
		if v.require(last >= first.ticks); v.err() != nil {
			return v.err()
		}
		if first.id == before.id && (first.ticks < earlier || k.waits && first.ticks == earlier) {
			return fail(ErrWentBack, "the timeline gave %d after %d in time domain %d: stop "+
				"writing, and check whether the cluster's data was lost, or the timeline was "+
				"dropped and created anew", first.ticks, earlier, first.id)
		}
		l.floor = l.floorNow(c)
		if l.floor.id != first.id {
			l.floor = floor{first.id, l.floor.naming, math.MinInt64, math.MinInt64}
		}
		if before.naming == l.floor.naming {
			l.floor.seen = max(l.floor.seen, last)
		}
		if k.waits {
			l.floor.written = max(l.floor.written, last)
		}
		return nil
	}
	return k
}
